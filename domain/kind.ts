import type * as Schema from "effect/Schema"
import type { Envelope, Ref, Target } from "./core/envelope.ts"
import type { Tagged } from "./decider.ts"
import type { Event } from "./entry.ts"
import type { Seal } from "./keyring/model.ts"
import type { State, TableName } from "./state.ts"

/** Whether a resource has come to what its spec asks. A release waits for all to be ready, and fails with the first. */
export interface Health {
  readonly status: "ready" | "waiting" | "failed"
  readonly message?: string
}

export const READY: Health = { status: "ready" }

/** From the status that users see. */
export const healthFrom = (
  { status, statusReason, statusMessage }: Record<"status", string> & { statusReason?: string; statusMessage?: string },
  wanted: string,
): Health => ({
  status: status === wanted ? "ready" : status === "Failed" ? "failed" : "waiting",
  message: [statusReason, statusMessage].filter(Boolean).join(": "),
})

/** All that routes, rights, cast files and `get`, `describe` and `delete` need to know about a kind of resource. */
export interface Kind<Row extends Envelope = Envelope, View = unknown> {
  readonly name: string
  /** Its name in routes, rights and cast files. */
  readonly plural: string
  readonly aliases: readonly string[]
  readonly namespaced: boolean
  readonly table: TableName
  /** For a kind that is some of the rows of another's table. The history knows them as that other kind. */
  includes?(row: Row): boolean
  find(state: State, ref: Ref): Row | undefined
  /** Rows in name order, of one namespace or of all when it is empty, beginning at `from`. */
  list(state: State, namespace: string, from?: Ref): Iterable<Row>
  /** The row as users see it, with Rune's field names. */
  view(state: State, row: Row): View
  /** Ended rows are listed only on request. */
  hasEnded?(row: Row): boolean
  /** A castable kind has a spec, and a command that takes `{ spec, ifGeneration? }`. */
  readonly cast?: { readonly spec: Schema.Struct<Schema.Struct.Fields>; readonly command: Tagged["type"] }
  /** The command that returns a resource to an earlier row, for a kind whose view lacks part of its spec. */
  revert?(earlier: Row): Tagged
  /** Other resources whose instances its view reads. A past state is rebuilt for them too. */
  relatives?(row: Row): readonly Target[]
  /** Without it, a resource is ready as soon as it exists. */
  health?(state: State, row: Row): Health
  /** Why deleting it would lose data, if it would. A release then keeps it unless told otherwise. */
  precious?(state: State, row: Row): string | undefined
  /** A spec with a box for each text that the log must not hold. Admission calls it on every spec, so keep it cheap. */
  seal?(spec: object, seal: Seal, current?: Row): object
  /** The fields of its spec that its view leaves out, sealed. A plan shows which of them change. */
  sealed?(row: Row): object
  /** A release records the digest that it ran, and a rollback pins that again. */
  readonly image?: {
    /** Nothing unless the row has run the image that this spec names. */
    digestOf(state: State, row: Row, spec: object): string | undefined
    pin(state: State, row: Row, digest: string): readonly Event[]
  }
  /** The same for its packages. Their `pin` stands in for the image's, since both take one rollout. */
  readonly packages?: {
    digestsOf(row: Row, spec: object): string | undefined
    pin(state: State, row: Row, imageDigest: string | undefined, packageDigests: string): readonly Event[]
  }
  /** What follows when a rollback has given it a spec that was once deployed. */
  restored?(row: Row): readonly Event[]
  /** The command that takes `{ namespace?, name }` and deletes it. */
  readonly deletion: Tagged["type"]
}

export const prefixOf = (namespace: string): string => (namespace === "" ? "" : `${namespace}/`)
