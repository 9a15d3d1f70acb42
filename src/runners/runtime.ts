import type * as Result from "effect/Result"
import type { Instance, Whereabouts } from "../../domain/instance/model.ts"
import type { OutputLine, OutputQuery } from "../contract/output.ts"
import type { Cancel } from "../ports/time.ts"

export interface Exit {
  /** 128 plus the signal's number, if one ended it. Absent when nobody was there to collect it. */
  readonly code?: number
  readonly signal?: string
  readonly outOfMemory?: boolean
}

/** What a runtime holds for an instance. */
export type Workload =
  /** A start was cut short. */
  | { readonly state: "unstarted" }
  | { readonly state: "running"; readonly whereabouts: Whereabouts }
  /** Nothing of it still runs or holds a port. */
  | { readonly state: "ended"; readonly exit: Exit }

export interface Fault {
  /** After `Unavailable` the call may or may not have taken effect. The others leave nothing behind. */
  readonly reason: "Unavailable" | "LaunchFailed" | "ImageUnreachable"
  readonly message: string
}

export type Attempt<Value> = Promise<Result.Result<Value, Fault>>

export type Line = Omit<OutputLine, "instance">

/** Notices say only where to look. The truth is read with `inspect`, so a late or repeated one does no harm. */
export interface RuntimeWatcher {
  /** At first and after every gap, with each instance that has a workload or files. */
  available(instanceIds: readonly string[]): void
  unavailable(causeAndRemedy: string): void
  changed(instanceId: string): void
}

/** Runs one node's workloads of one kind. No call rejects, and calls that change one instance never overlap. */
export interface Runtime {
  /** Called once, before anything else. Cancelling leaves every workload running. */
  watch(watcher: RuntimeWatcher): Cancel
  /** Does ahead of `start` what may take minutes, such as a pull. Nobody has to wait for it. */
  prepare(instance: Instance): Attempt<void>
  /** The workload's whereabouts carry `localRestarts` from then on, unless it is zero. */
  start(instance: Instance, localRestarts: number): Attempt<Workload>
  inspect(instanceId: string): Attempt<Workload | undefined>
  /** Asks it to end, kills it after `graceMs`, and answers once nothing of it runs. */
  stop(instanceId: string, graceMs: number): Attempt<void>
  /** Removes a workload that does not run, and keeps the end of its output. */
  remove(instanceId: string): Attempt<void>
  /** Deletes what `remove` kept. */
  forget(instanceId: string): Attempt<void>
  /** Gives up what instances share, now that there are none. */
  release(): Attempt<void>
  /** Following ends with the workload. Unlike the calls above, it throws when reading fails. */
  output(instanceId: string, query: OutputQuery, signal: AbortSignal): AsyncIterable<readonly Line[]>
}
