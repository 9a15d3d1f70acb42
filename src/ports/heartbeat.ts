import * as Schema from "effect/Schema"
import type { Method } from "./link.ts"

export const HEARTBEAT_EVERY_MS = 1_000

export const Beat = Schema.Struct({
  /** The sender's wall clock. */
  time: Schema.Finite,
  /** A node that cannot get its assignments is as good as silent. */
  current: Schema.Boolean,
  /** From a server: how far it has applied, and the hash of its state there. */
  applied: Schema.optionalKey(Schema.Struct({ index: Schema.Int, stateHash: Schema.String })),
})
export type Beat = typeof Beat.Type

/** Every node sends it to every server, so that no node needs to know the leader. */
export const Heartbeat: Method<Beat, void> = { name: "heartbeat", callers: "nodes" }
