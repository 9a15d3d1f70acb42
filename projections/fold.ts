import type { Entry, Event } from "../domain/entry.ts"
import type { Change, State } from "../domain/state.ts"
import { accessReducers } from "./access.ts"
import { appReducers } from "./apps.ts"
import { archiveReducers } from "./archives.ts"
import { clusterReducers } from "./cluster.ts"
import { configReducers } from "./configs.ts"
import { Draft, type Reducers } from "./draft.ts"
import { functionReducers } from "./functions.ts"
import { ingressReducers } from "./ingress.ts"
import { instanceReducers } from "./instances.ts"
import { jobReducers } from "./jobs.ts"
import { keyringReducers } from "./keyring.ts"
import { namespaceReducers } from "./namespaces.ts"
import { networkReducers } from "./network.ts"
import { nodeReducers } from "./nodes.ts"
import { observeReducers } from "./observe.ts"
import { packageReducers } from "./packages.ts"
import { recordReceipt } from "./receipts.ts"
import { registryReducers } from "./registries.ts"
import { releaseReducers } from "./releases.ts"
import { rotationReducers } from "./rotation.ts"
import { serviceReducers } from "./services.ts"
import { sessionReducers } from "./sessions.ts"
import { stackReducers } from "./stacks.ts"
import { volumeReducers } from "./volumes.ts"

const REDUCERS: Reducers<Event> = {
  ...clusterReducers,
  ...accessReducers,
  ...namespaceReducers,
  ...nodeReducers,
  ...configReducers,
  ...rotationReducers,
  ...functionReducers,
  ...keyringReducers,
  ...observeReducers,
  ...registryReducers,
  ...packageReducers,
  ...volumeReducers,
  ...archiveReducers,
  ...releaseReducers,
  ...appReducers,
  ...serviceReducers,
  ...jobReducers,
  ...instanceReducers,
  ...networkReducers,
  ...ingressReducers,
  ...sessionReducers,
  ...stackReducers,
}

export const EVENT_TYPES = Object.keys(REDUCERS) as readonly Event["type"][]

export interface Folded {
  readonly state: State
  readonly changes: readonly Change[]
}

export function reduce(draft: Draft, events: readonly Event[]): void {
  for (const event of events) (REDUCERS[event.type] as (draft: Draft, event: Event) => void)(draft, event)
}

export function foldInto(draft: Draft, entry: Entry): void {
  draft.advanceTo(entry)
  reduce(draft, entry.events)
  recordReceipt(draft, entry)
}

/** The state after some entries, and the rows that they changed, in order. */
export function fold(state: State, entries: Iterable<Entry>): Folded {
  const draft = new Draft(state)
  for (const entry of entries) foldInto(draft, entry)
  return { state: draft.state, changes: draft.changes }
}
