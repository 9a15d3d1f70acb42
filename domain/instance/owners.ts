import { type Envelope, keyOf, type Owner, type Target } from "../core/envelope.ts"
import type { Labels } from "../core/fields.ts"
import type { Revision } from "../service/model.ts"
import type { State } from "../state.ts"
import type { InstanceEvent } from "./model.ts"

/** A resource that instances are made from. */
export interface OwnerRow extends Envelope {
  readonly labels: Labels
}

export const OWNER_TABLES = {
  service: "services",
  function: "functions",
  job: "jobs",
} as const satisfies Record<Owner["kind"], keyof State>

export const findOwner = (state: State, target: Target & Pick<Owner, "kind">): OwnerRow | undefined =>
  state[OWNER_TABLES[target.kind]].get(keyOf(target))

/** The owner of an instance, or of one that is being made. */
export const ownerRowOf = (
  state: State,
  { namespace, owner }: { readonly namespace: string; readonly owner: Owner },
): OwnerRow | undefined => findOwner(state, { kind: owner.kind, namespace, name: owner.name })

/** What a new instance is made from. A job keeps that in each run, and any other owner in its own row. */
export function revisionFor(state: State, birth: InstanceEvent & { type: "InstanceCreated" }): Revision | undefined {
  const { namespace, owner, run = "", fallback } = birth
  if (owner.kind === "job") return state.jobRuns.get(keyOf({ namespace, name: run }))
  const key = keyOf({ namespace, name: owner.name })
  return fallback ? state.services.get(key)?.fallback : state[OWNER_TABLES[owner.kind]].get(key)
}
