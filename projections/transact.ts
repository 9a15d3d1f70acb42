import * as Result from "effect/Result"
import type { Mutable } from "effect/Types"
import { denial, remoteDenial } from "../domain/access/rights.ts"
import { lapse, lockout } from "../domain/access/validity.ts"
import { prematurity } from "../domain/cluster/upgrade.ts"
import { DECIDERS, senderOf } from "../domain/commands.ts"
import { type Actor, kindOfActor } from "../domain/core/actor.ts"
import { isDeleting, type Target } from "../domain/core/envelope.ts"
import type { Refusal } from "../domain/core/refusal.ts"
import type { Circumstances, Tagged } from "../domain/decider.ts"
import type { Entry, Event } from "../domain/entry.ts"
import { kindNamed } from "../domain/kinds.ts"
import { repeatOf } from "../domain/receipt/decide.ts"
import type { Impact, Once, Outcome } from "../domain/receipt/model.ts"
import type { State } from "../domain/state.ts"
import { Draft } from "./draft.ts"
import { type Folded, reduce } from "./fold.ts"
import { recordReceipt } from "./receipts.ts"

/** A command on its way to the leader. */
export interface Submission {
  readonly actor: Actor
  /** The token that the actor called with. It must still be good when the command is decided. */
  readonly tokenId?: string
  /** It came from another machine, to a cluster that is administered only from its servers. */
  readonly isBarredFromAdmin?: boolean
  readonly command: Tagged
  /** The sender's own id for the entry. */
  readonly id?: string
  readonly cause?: number
  readonly once?: Once
  /** Decide, but keep nothing. */
  readonly dryRun?: boolean
}

export type Surroundings = Omit<Circumstances, "actor" | "tokenId" | "prior">

export interface Transaction extends Folded {
  readonly outcome: Outcome
  /** Absent for a dry run or a repeat, which leave the state as it was. */
  readonly entry?: Entry
}

const DENIALS: readonly Refusal["reason"][] = ["Forbidden", "Unauthenticated"]

interface Work {
  readonly draft: Draft
  readonly circumstances: Circumstances
  readonly isBarredFromAdmin: boolean | undefined
  readonly events: Event[]
  readonly impacts: Impact[]
}

function impactOn(target: Target, work: Work, events: readonly Event[]): void {
  const kind = kindNamed(target.kind)
  const existed = kind?.find(work.draft.state, target) !== undefined
  reduce(work.draft, events)
  const row = kind?.find(work.draft.state, target)
  const change = !row || isDeleting(row) ? "deleted" : existed ? "updated" : "created"
  work.impacts.push({ action: events.length === 0 ? "unchanged" : change, generation: row?.generation ?? 0, ...target })
}

/** Checks rights, decides and folds one command, after the commands that it needs first. */
function run(command: Tagged, work: Work): Refusal | undefined {
  const { draft, circumstances } = work
  const decider = DECIDERS.get(command.type)
  const kind = kindOfActor(circumstances.actor)
  const sender = kind === "service" ? "user" : kind
  if (!decider || senderOf(decider) !== sender)
    return { reason: "Forbidden", message: `${circumstances.actor} may not send ${command.type}.` }
  const needed = typeof decider.from === "function" ? decider.from(draft.state, command, circumstances.actor) : []
  const denied = denial(draft.state, circumstances.actor, needed) ?? (work.isBarredFromAdmin && remoteDenial(needed))
  if (denied) return denied
  const actor = decider.onBehalfOf?.(draft.state, command)
  for (const first of decider.before?.(draft.state, command) ?? []) {
    const refusal = run(first, actor ? { ...work, circumstances: { ...circumstances, actor } } : work)
    if (refusal) return refusal
  }
  const decision = decider.decide(draft.state, command, circumstances)
  if (Result.isFailure(decision)) return decision.failure
  for (const event of decision.success) work.events.push(event)
  const target = sender === "user" ? decider.target?.(command, draft.state) : undefined
  if (target) impactOn(target, work, decision.success)
  else reduce(draft, decision.success)
  return undefined
}

/** A fault in one decider must not take the server down, nor leave half an entry. */
function attempt(command: Tagged, work: Work): Refusal | undefined {
  try {
    return run(command, work)
  } catch (error) {
    const kind = error instanceof Error ? error.name : "error"
    return { reason: "Internal", message: `Deciding ${command.type} threw a ${kind}. Please report this.` }
  }
}

/** Decides a command, with all that it expands to, as one entry: all of it or nothing. */
export function transact(state: State, submission: Submission, surroundings: Surroundings): Transaction {
  const { actor, tokenId, command, cause, once } = submission
  const moment = { index: state.index + 1, time: Math.max(state.time, surroundings.now) }
  const repeated = once && repeatOf(state, actor, once, moment.time)
  if (repeated) return { state, changes: [], outcome: repeated }

  const begin = (): Draft => {
    const draft = new Draft(state)
    draft.advanceTo(moment)
    return draft
  }
  const circumstances = { actor, tokenId, prior: state, ...surroundings, now: moment.time }
  let work: Work = {
    draft: begin(),
    circumstances,
    isBarredFromAdmin: submission.isBarredFromAdmin,
    events: [],
    impacts: [],
  }
  let refusal = lapse(state, tokenId, moment.time) ?? attempt(command, work) ?? lockout(state, work.draft.state)
  refusal ??= prematurity(work.draft.state, work.events)
  const instead = refusal && DECIDERS.get(command.type)?.otherwise?.(command, refusal)
  if (instead) {
    work = { ...work, draft: begin(), events: [...instead], impacts: [] }
    reduce(work.draft, instead)
    refusal = undefined
  }
  const impacts = refusal ? [] : work.impacts
  const outcomeAt = (index: number): Outcome => (refusal ? { index, refusal } : { index, impacts })
  if (submission.dryRun) return { state, changes: [], outcome: outcomeAt(state.index) }

  const entry: Mutable<Entry> = {
    index: moment.index,
    time: moment.time,
    id: submission.id ?? surroundings.newId(),
    actor,
    command: { type: command.type, ...DECIDERS.get(command.type)?.target?.(command, state) },
    outcome: !refusal ? "success" : DENIALS.includes(refusal.reason) ? "denied" : "error",
    events: refusal ? [] : work.events,
  }
  if (cause !== undefined) entry.cause = cause
  if (refusal) entry.refusal = refusal
  // A dead token stays dead, and the same command may come again with a good one.
  if (once && refusal?.reason !== "Unauthenticated") entry.receipt = { once, impacts }
  const draft = refusal ? begin() : work.draft
  recordReceipt(draft, entry)
  return { state: draft.state, changes: draft.changes, outcome: outcomeAt(moment.index), entry }
}
