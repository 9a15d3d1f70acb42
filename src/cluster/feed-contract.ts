import type { Tagged } from "../../domain/decider.ts"
import type { Instance } from "../../domain/instance/model.ts"
import type { Pooled } from "../../domain/instance/template-pool.ts"
import type { NodeViewUpdate } from "../../domain/node/assignments.ts"
import type { TopicUpdate } from "../../domain/node/topic.ts"
import type { Outcome } from "../../domain/receipt/model.ts"
import type { Roster } from "../contract/join.ts"
import type { Method } from "../ports/link.ts"
import type { Unanswered } from "../ports/submit.ts"

export interface FeedCursor {
  readonly epoch: string
  readonly index: number
}

export interface FeedItem extends Omit<NodeViewUpdate, "instances"> {
  readonly instances: readonly Pooled<Instance>[]
  readonly topics: readonly (TopicUpdate & { readonly name: string })[]
  /** In the first item, and whenever they change. */
  readonly servers?: Roster
}

/** A node's own view, from where it left off. It is always the caller's: a node cannot name another. */
export const Feed: Method<FeedCursor | null, FeedItem> = { name: "feed", callers: "nodes" }

/** A command in the caller's name. */
export const Report: Method<Tagged, Outcome | Unanswered> = { name: "report", callers: "nodes" }
