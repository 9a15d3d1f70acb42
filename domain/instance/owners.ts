import { type Envelope, keyOf, type Owner, type Target } from "../core/envelope.ts"
import type { Labels } from "../core/fields.ts"
import type { Revision } from "../service/model.ts"
import type { State } from "../state.ts"

/** A resource that instances are made from. */
export interface OwnerRow extends Envelope, Revision {
  readonly labels: Labels
  readonly fallback?: Revision
}

export const OWNER_TABLES = {
  service: "services",
  function: "functions",
} as const satisfies Record<Owner["kind"], keyof State>

export const findOwner = (state: State, target: Target & Pick<Owner, "kind">): OwnerRow | undefined =>
  state[OWNER_TABLES[target.kind]].get(keyOf(target))

/** The owner of an instance, or of one that is being made. */
export const ownerRowOf = (
  state: State,
  { namespace, owner }: { readonly namespace: string; readonly owner: Owner },
): OwnerRow | undefined => findOwner(state, { kind: owner.kind, namespace, name: owner.name })
