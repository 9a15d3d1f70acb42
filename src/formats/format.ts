import type { Ref } from "../../domain/core/envelope.ts"
import type { Manifest, ReleaseSource } from "../../domain/release/model.ts"
import type { Reading, ReadOptions } from "./cast-file.ts"
import type { Fault } from "./fault.ts"
import type { Values } from "./values.ts"

/** Where the cluster is. */
export interface Site {
  /** Its nodes are all on this machine, and so see its files. */
  readonly isHere: boolean
  /** An image that was built on one engine can be enough. */
  readonly hasOneEngine: boolean
}

/** What a caster says besides the paths. */
export interface Inputs extends ReadOptions {
  readonly release?: string
  /** Each `-f`, and each `--set`. */
  readonly values?: readonly string[]
  readonly set?: readonly string[]
  /** For a Compose project. */
  readonly profile?: readonly string[]
  readonly envFile?: readonly string[]
  readonly registry?: string
  readonly binds?: "host" | "upload"
  /** Without it, the cluster is on this machine. */
  readonly site?: () => Promise<Site>
  readonly mode?: "apply" | "dry-run" | "render"
  /** Takes the values that were given, once the release is known, and answers those to use. It may refuse them. */
  readonly recall?: (release: Ref, given: Values) => Promise<Values>
}

export interface ReleaseFacts extends Ref {
  readonly source: ReleaseSource
  readonly manifest?: Manifest
  /** Those that the caster gave. They are stored sealed, and the next cast may not omit them unawares. */
  readonly values: Values
  /** Tar files that its templates mount, to be uploaded first. */
  readonly archives?: readonly Uint8Array[]
}

export interface Compiled extends Reading {
  /** Absent for loose resources. */
  readonly release?: ReleaseFacts
  /** For the caster to read, before the plan. */
  readonly notes?: readonly string[]
  readonly warnings?: readonly Fault[]
}

/** A way of writing down what to cast. `compile` may throw `Faulty` in place of listing its faults. */
export interface Format {
  claims(paths: readonly string[]): Promise<boolean> | boolean
  compile(paths: readonly string[], inputs: Inputs): Promise<Compiled>
}
