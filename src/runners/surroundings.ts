import type { LimitFunction } from "p-limit"
import type { NodeView } from "../ports/node-view.ts"
import type { Submit } from "../ports/submit.ts"
import type { Time } from "../ports/time.ts"
import type { Vault } from "../ports/vault.ts"
import type { Runtime } from "./runtime.ts"

/** What all of a node's keepers share. */
export interface Surroundings {
  readonly view: NodeView["Service"]
  readonly submit: Submit["Service"]
  readonly time: Time["Service"]
  readonly vault: Vault["Service"]
  /** Apart, so that a crash is not noticed late behind fifty starts, nor a start held up by slow stops. */
  readonly limits: Readonly<Record<"starts" | "stops" | "chores", LimitFunction>>
  /** Resolves once no node sends new traffic to an instance that has been asked to stop. */
  readonly withdraw?: (instanceId: string) => Promise<void>
  readonly warn: (message: string) => void
  phase: "unconfirmed" | "running" | "draining" | "closed"
  keepUnknown: boolean
}

/** One runtime, as its keepers see it. */
export interface Post {
  readonly runtime: Runtime
  isAvailable: boolean
  /** The instance has come a step further, or nothing is left of it to keep. */
  notify(instanceId: string, news: "advanced" | "done"): void
}
