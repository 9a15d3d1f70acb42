export interface OutputQuery {
  readonly follow?: boolean
  /** Start this many lines from the end. */
  readonly tail?: number
  /** The output of the init step of this name, in place of the workload's. */
  readonly initStep?: string
  /** The last lines of the task of this name, in place of the workload's. */
  readonly task?: string
  /** Read the instances that last ended, in place of the live ones. */
  readonly previous?: boolean
  /** RFC 3339. Lines at this time count, and those at `until` do not. */
  readonly since?: string
  readonly until?: string
  /** Only lines that this RE2 expression matches. */
  readonly pattern?: string
  /** Refuse the call unless every line has a time. */
  readonly timestamps?: boolean
}

export interface OutputLine {
  readonly instance: string
  /** The call reads other replicas too. */
  readonly merged?: true
  /** `notice` is Runelog speaking, as when a node does not answer. */
  readonly stream: "stdout" | "stderr" | "notice"
  /** RFC 3339. A process writes straight to its file, so its lines have none. */
  readonly time?: string
  readonly text: string
}

/** Comes before an ended instance's output when only the end of that was kept. */
export const TRUNCATED = { stream: "notice", text: "[truncated] Earlier output was not kept." } as const

/** The kinds that have output. */
export const TALKERS = ["services", "instances", "jobs", "jobruns"] as const
export type Talker = (typeof TALKERS)[number]
