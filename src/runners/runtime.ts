import type * as Result from "effect/Result"
import type { Mount } from "../../domain/config/reference-spec.ts"
import type { Instance, Whereabouts } from "../../domain/instance/model.ts"
import type { Probe } from "../../domain/instance/probe-spec.ts"
import type { NodeFacts } from "../../domain/node/model.ts"
import type { VolumeMount } from "../../domain/volume/mount-spec.ts"
import type { OutputLine, OutputQuery } from "../contract/output.ts"
import type { Cancel } from "../ports/time.ts"
import type { Execution, Invocation, Stray } from "./sessions/execution.ts"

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
  readonly reason: "Unavailable" | "LaunchFailed" | "ImageUnreachable" | "ConfigMissing" | "InitStepFailed"
  readonly message: string
}

export type Attempt<Value> = Promise<Result.Result<Value, Fault>>

export type Line = Omit<OutputLine, "instance">

/** Why each feature cannot be used, with the remedy. */
export type Lacks = NodeFacts["unavailable"]

export interface Bind extends Pick<VolumeMount, "noCopy" | "propagation"> {
  readonly source: string
  readonly target: string
  readonly isWritable?: boolean
  readonly isFile?: boolean
  /** The source is a volume of this Docker volume driver. */
  readonly plugin?: { readonly Name: string; readonly Options: Record<string, string> }
}

/** What a workload gets from its template, secrets and configmaps, in the clear. */
export interface Supplies {
  readonly env: Readonly<Record<string, string>>
  readonly mounts: readonly (Omit<Mount, "name" | "source" | "items"> & {
    readonly files: readonly { readonly path: string; readonly bytes: Uint8Array }[]
  })[]
  readonly volumes?: readonly Bind[]
}

export interface Launch extends Supplies {
  /** The workload's whereabouts carry it from then on, unless it is zero. */
  readonly localRestarts: number
  /** All is in place, and only the start itself is left. */
  readonly onCreated?: () => void
}

export interface Image {
  /** What a tag turned out to mean. An image that was built on the node has none. */
  readonly digest?: string
  readonly wasPulled: boolean
  /** Where it came from, in a sentence. */
  readonly account: string
}

/** What a probe saw, without anything that the workload wrote. */
export interface Observation {
  readonly success: boolean
  readonly message: string
}

/** Counters at one moment. `hostCpuMs` is the time that all of the host's processors have had. */
export interface Reading {
  readonly cpuMs: number
  readonly hostCpuMs: number
  readonly memUsedBytes: number
  readonly memLimitBytes: number
}

/** Notices say only where to look. The truth is read with `inspect`, so a late or repeated one does no harm. */
export interface RuntimeWatcher {
  /** At first and after every gap, with each instance that has a workload or files. */
  available(instanceIds: readonly string[], lacks?: Lacks): void
  unavailable(causeAndRemedy: string): void
  changed(instanceId: string): void
}

/**
 * Runs one node's workloads of one kind. No call rejects, and calls that change one instance never overlap. An init
 * step comes as an instance of its own.
 */
export interface Runtime {
  /** Called once, before anything else. Cancelling leaves every workload running. */
  watch(watcher: RuntimeWatcher): Cancel
  /** Does ahead of `start` what may take minutes, such as a pull. Nobody has to wait for it. */
  prepare(instance: Instance): Attempt<Image | undefined>
  /** How far that has come, in a sentence. */
  progressOf?(instance: Instance): string | undefined
  /** The paths at which its image declares volumes. */
  declaredVolumes?(instance: Instance): Attempt<readonly string[]>
  /** Whether any volume of an init step has been initialised for its owner, or holds a snapshot's data. */
  hasUsedVolumes?(instance: Instance): boolean
  /** Whether the path would exist for a workload that is yet to start. */
  sees(instance: Instance, supplies: Supplies, path: string): Attempt<boolean>
  start(instance: Instance, launch: Launch): Attempt<Workload>
  /** Answers within the probe's timeout. It may overlap any other call. */
  probe(instance: Instance, probe: Probe, supply: () => Attempt<Supplies>): Attempt<Observation>
  inspect(instanceId: string): Attempt<Workload | undefined>
  /** Sends its stop signal, kills it after `graceMs`, and answers once nothing of it runs. */
  stop(instanceId: string, graceMs: number): Attempt<void>
  /** Freezes or thaws a workload, if it runs. It may overlap any other call. */
  setPaused(instanceId: string, isPaused: boolean): Attempt<void>
  /** Replaces the files of its mounts, and then sends SIGHUP to its main process. It may overlap any other call. */
  reload(instanceId: string, mounts: Supplies["mounts"]): Attempt<void>
  /** Removes a workload that does not run, and keeps the end of its output. */
  remove(instanceId: string): Attempt<void>
  /** Deletes what `remove` kept. */
  forget(instanceId: string): Attempt<void>
  /** Gives up what instances share, now that there are none. */
  release(): Attempt<void>
  /** Runs a user's command as the workload runs. It may overlap any other call. */
  attach(instance: Instance, invocation: Invocation, supply: () => Attempt<Supplies>): Attempt<Execution>
  /** An earlier start of this task, if that still runs. */
  findStray(instance: Instance, invocation: Invocation): Attempt<Stray | undefined>
  /** Of those that run. */
  meter(instanceIds: readonly string[]): Attempt<ReadonlyMap<string, Reading>>
  /** Following ends with the workload. Unlike the calls above, it throws when reading fails. */
  output(instanceId: string, query: OutputQuery, signal: AbortSignal): AsyncIterable<readonly Line[]>
}
