import * as Result from "effect/Result"
import { holds, right } from "../domain/access/rights.ts"
import { type Piece, piecesOf } from "../domain/cast/cast.ts"
import { adopteesOf, castableKind } from "../domain/cast/ownership.ts"
import { DECIDERS } from "../domain/commands.ts"
import type { Actor } from "../domain/core/actor.ts"
import { keyOf, type Target } from "../domain/core/envelope.ts"
import type { Refusal } from "../domain/core/refusal.ts"
import { titleOf } from "../domain/core/title.ts"
import type { Event } from "../domain/entry.ts"
import { fieldChanges } from "../domain/history/fields.ts"
import type { FieldChange } from "../domain/history/model.ts"
import { withoutBoxes } from "../domain/keyring/model.ts"
import type { Impact } from "../domain/receipt/model.ts"
import { type Leftover, type Specs, type Step, targetIn } from "../domain/release/model.ts"
import type { State } from "../domain/state.ts"
import { Draft } from "./draft.ts"
import { reduce } from "./fold.ts"
import { specOf } from "./history/diff.ts"
import { type Submission, type Surroundings, transact } from "./transact.ts"

const ACTION_OF = { created: "create", updated: "update", unchanged: "unchanged", deleted: "prune" } as const

/** Sealed values are compared before they are masked. */
const maskedChanges = (before: unknown, after: unknown): FieldChange[] => withoutBoxes(fieldChanges(before, after))

function changesTo(target: Target, from: State, to: State): FieldChange[] {
  const kind = castableKind(target.kind)
  const [before, after] = [from, to].map((state) => {
    const row = kind?.find(state, target)
    return kind && row && { ...specOf(kind, state, target), ...kind.sealed?.(row) }
  })
  return before && after ? maskedChanges(before, after) : []
}

const leaving = ({ kept, ...target }: Leftover): Step =>
  kept === undefined
    ? { ...target, action: "prune", fields: [] }
    : { ...target, action: "keep", fields: [], reason: kept }

function adoptionsIn(state: State, event: Event): [title: string, reason: string][] {
  if (event.type !== "ReleaseRevised") return []
  return adopteesOf(state, event, piecesOf(event.specs)).map(({ target, from }) => [
    titleOf(target),
    from ? `It belongs to release ${keyOf(from)}.` : "It belongs to no release.",
  ])
}

/** What a command would do, found by deciding it and keeping nothing. */
export function planOf(
  state: State,
  submission: Submission,
  surroundings: Surroundings,
): Result.Result<Step[], Refusal> {
  const { state: next, outcome, entry } = transact(state, submission, surroundings)
  if (outcome.refusal) return Result.fail(outcome.refusal)
  const events = entry?.events ?? []
  const adoptions = new Map(events.flatMap((event) => adoptionsIn(state, event)))
  const stepFor = (impact: Impact): Step => {
    const reason = adoptions.get(titleOf(impact))
    const fields = impact.action === "updated" ? changesTo(impact, state, next) : []
    return { ...targetIn(impact), action: reason ? "adopt" : ACTION_OF[impact.action], fields, reason }
  }
  return Result.succeed([
    ...outcome.impacts.filter(({ kind }) => kind !== "release").map(stepFor),
    ...events.flatMap((event) => ("leftovers" in event ? event.leftovers.map(leaving) : [])),
  ])
}

/** What applying the specs again would change. It takes no right to change them. */
export function driftOf(state: State, actor: Actor, specs: Specs, surroundings: Surroundings): Step[] {
  const draft = new Draft(state)
  return piecesOf(specs).flatMap(({ kind, target, spec }): Step[] => {
    if (!specOf(kind, state, target)) return [{ ...target, action: "create", fields: [] }]
    const command = { type: kind.cast.command, spec }
    const decision = DECIDERS.get(command.type)?.decide(draft.state, command, { ...surroundings, actor, prior: state })
    if (decision && Result.isFailure(decision))
      return [{ ...target, action: "update", fields: [], reason: decision.failure.message }]
    reduce(draft, decision?.success ?? [])
    const fields = changesTo(target, state, draft.state)
    return fields.length > 0 ? [{ ...target, action: "update", fields }] : []
  })
}

/** How two stored revisions differ. */
export function differenceBetween(from: Specs, to: Specs): Step[] {
  const byTitle = (specs: Specs): Map<string, Piece> =>
    new Map(piecesOf(specs).map((one) => [titleOf(one.target), one]))
  const [before, after] = [byTitle(from), byTitle(to)]
  return [...new Map([...after, ...before])].flatMap(([title, { target }]): Step[] => {
    const [left, right] = [before.get(title), after.get(title)]
    if (!left || !right) return [{ ...target, action: left ? "prune" : "create", fields: [] }]
    const fields = maskedChanges(left.spec, right.spec)
    return fields.length > 0 ? [{ ...target, action: "update", fields }] : []
  })
}

/** The fields of a resource are for those who may read it. */
export const visibleTo = (state: State, actor: Actor, steps: readonly Step[]): Step[] =>
  steps.map((step) =>
    holds(state, actor, right("get", castableKind(step.kind)?.plural ?? "*", step.namespace))
      ? step
      : { ...step, fields: [] },
  )
