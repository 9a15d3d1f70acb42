import type { State } from "../../../domain/state.ts"
import type { Replica } from "../../ports/replica.ts"
import type { Time } from "../../ports/time.ts"
import type { Search } from "../search.ts"
import type { Opener } from "./message.ts"

export const ACTOR = "system:alerts"

/** What the alerts' cluster runner works with. */
export interface Office {
  readonly replica: Replica["Service"]
  readonly time: Time["Service"]
  readonly search: Search
  readonly openerFor: (state: State) => Opener
  readonly warn: (message: string) => void
}
