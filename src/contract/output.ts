export interface OutputQuery {
  readonly follow?: boolean
  /** Start this many lines from the end. */
  readonly tail?: number
  /** The output of the init step of this name, in place of the workload's. */
  readonly initStep?: string
}

export interface OutputLine {
  readonly instance: string
  /** `notice` is Runelog speaking, as when a node does not answer. */
  readonly stream: "stdout" | "stderr" | "notice"
  /** RFC 3339. A process writes straight to its file, so its lines have none. */
  readonly time?: string
  readonly text: string
}
