import * as Iterable from "effect/Iterable"
import { resolveInputs } from "../config/inputs.ts"
import { isDeleting, keyOf, type Ref } from "../core/envelope.ts"
import { same } from "../core/same.ts"
import type { Tagged } from "../decider.ts"
import { phraseForEnding } from "../history/sentence.ts"
import { CreateInstances, ForgetInstances, StopInstances } from "../instance/decide.ts"
import { hasFallen, type Instance, isLive, isWanted } from "../instance/model.ts"
import { isDraining } from "../node/model.ts"
import { type Intent, type Planner, SLICE_ROWS } from "../planner.ts"
import { type Change, rowOf, type State } from "../state.ts"
import { FinalizeFunction, RefreshFunction, ScheduleFunctionReview } from "./decide.ts"
import { AbandonFunctionRuns, ForgetFunctionRuns, StartFunctionRun } from "./decide-runs.ts"
import { millisecondsOf } from "./function-spec.ts"
import type { FunctionRun, StoredFunction } from "./model.ts"

/** A node reports a timeout itself. This much later, the run is given up without it. */
const OVERDUE_MS = 30_000
/** How long runs wait for a node that can take their instance. */
const PLACEMENT_PATIENCE_MS = 15_000
/** While others work, an instance that could not start holds further tries back for this long. */
const RETRY_AFTER_MS = 10_000
/** Ended runs go in batches, once they are both past this many and old enough for their callers to have read them. */
const RUNS_KEPT = 100
const RUNS_KEPT_MS = 60_000
const FORGET_AT_LEAST = 20

const first = <Item>(items: Iterable<Item>, count: number): Item[] => [...Iterable.take(items, count)]
const namesOf = (runs: readonly FunctionRun[]): string[] => runs.map(({ name }) => name)
const idsOf = (instances: readonly Instance[]): string[] => instances.map(({ id }) => id)

/** It fell before it was ever of use, so the next would too. */
const isDud = (instance: Instance): boolean =>
  hasFallen(instance) && instance.startedAt === undefined && instance.ending?.reason !== "NodeLost"

/** One look at one function. Each step gives commands, whose changes bring the planner back for the next. */
class Review {
  private readonly ref: Ref
  private readonly owner: Ref & { readonly kind: "function" }
  private readonly instances: readonly Instance[]
  private readonly running: readonly FunctionRun[]
  private readonly waiting: number
  private nextAt = Number.POSITIVE_INFINITY

  constructor(
    private readonly state: State,
    private readonly row: StoredFunction,
    private readonly now: number,
  ) {
    this.ref = { namespace: row.namespace, name: row.name }
    this.owner = { kind: "function", ...this.ref }
    this.instances = state.instances.within("owner", row.id)
    this.running = this.runs("Running", SLICE_ROWS)
    this.waiting = state.functionRuns.count("status", `${row.id} Pending`)
  }

  intents(cause: number): Intent[] {
    const caused = (commands: readonly Tagged[]): Intent[] => commands.map((command) => ({ command, cause }))
    const urgent = isDeleting(this.row) ? this.windUp() : [...this.giveUpRunning(), ...this.refresh()]
    if (urgent.length > 0) return caused(urgent)
    const work = isDeleting(this.row) ? [] : [...this.serve(cause), ...caused(this.forget())]
    return [...work, ...caused(this.schedule())]
  }

  private runs(status: "Pending" | "Running" | "Ended", count: number): FunctionRun[] {
    return first(this.state.functionRuns.sorted("status", `${this.row.id} ${status} `), count)
  }

  /** If that time is still to come, the function is reviewed then. */
  private reached(time: number): boolean {
    if (time > this.now) this.nextAt = Math.min(this.nextAt, time)
    return time <= this.now
  }

  private abandon(runs: readonly FunctionRun[], message: string, status: "Failed" | "TimedOut" = "Failed"): Tagged[] {
    return runs.length > 0 ? [AbandonFunctionRuns.make({ ...this.ref, runs: namesOf(runs), status, message })] : []
  }

  private stop(instances: readonly Instance[]): Tagged[] {
    return instances.length > 0 ? [StopInstances.make({ ...this.owner, ids: idsOf(instances) })] : []
  }

  private windUp(): Tagged[] {
    const open = [...this.running, ...this.runs("Pending", SLICE_ROWS)]
    if (open.length > 0) return this.abandon(open, "The function was deleted.")
    if (this.instances.some(isLive)) return this.stop(this.instances.filter(isWanted))
    const runs = namesOf(this.runs("Ended", SLICE_ROWS))
    return [runs.length > 0 ? ForgetFunctionRuns.make({ ...this.ref, runs }) : FinalizeFunction.make(this.ref)]
  }

  /** A run is never tried again, since it may have had its effect. */
  private giveUpRunning(): Tagged[] {
    return this.running.flatMap((run) => {
      const instance = this.state.instances.get(run.instanceId ?? "")
      if (!instance || instance.ending)
        return this.abandon([run], `Its instance ${phraseForEnding(instance?.ending ?? { status: "Stopped" })}.`)
      return this.reached((run.startedAt ?? 0) + run.timeoutMs + OVERDUE_MS)
        ? this.abandon([run], "Its node did not report on it in time.", "TimedOut")
        : []
    })
  }

  private refresh(): Tagged[] {
    const { namespace, template, missing } = this.row
    if (this.waiting === 0) return []
    const present = resolveInputs(this.state, namespace, template)
    if (present.missing !== missing || !same(present.template.inputs, template.inputs))
      return [RefreshFunction.make(this.ref)]
    return missing ? this.abandon(this.runs("Pending", SLICE_ROWS), missing) : []
  }

  private isFit({ generation, nodeId }: Instance): boolean {
    const node = this.state.nodes.get(nodeId ?? "")
    const isNodeFit = nodeId === undefined || (node?.condition === "Ready" && !isDraining(node))
    return generation === this.row.templateGeneration && isNodeFit
  }

  private idleSince({ id, startedAt = 0 }: Instance): number {
    return first(this.state.functionRuns.sorted("endedOn", `${id} `), 1)[0]?.endedAt ?? startedAt
  }

  private serve(cause: number): Intent[] {
    const wanted = this.instances.filter(isWanted)
    const busy = new Set(this.running.map(({ instanceId }) => instanceId))
    const free = wanted.filter(({ id }) => !busy.has(id))
    const fit = free.filter((instance) => this.isFit(instance))
    // Always the same ones first, so that the others come to be idle when the load falls.
    const warm = fit.filter(({ whereabouts }) => whereabouts).sort((a, b) => a.ordinal - b.ordinal)
    const cold = fit.filter(({ whereabouts }) => !whereabouts)
    const room = Math.max(0, this.row.spec.maxInstances - busy.size)
    const starts = this.runs("Pending", Math.min(warm.length, room)).map(
      ({ namespace, name, revision }, at): Intent => {
        const { id: instanceId, nodeId = "" } = warm[at] as Instance
        return { command: StartFunctionRun.make({ namespace, name, instanceId, nodeId }), cause: revision }
      },
    )
    const unserved = this.waiting - starts.length
    const idleMs = millisecondsOf(this.row.spec.idleTimeout)
    const surplus = [
      ...free.filter((instance) => !fit.includes(instance)),
      ...warm.slice(starts.length).filter((instance) => this.reached(this.idleSince(instance) + idleMs)),
      ...(unserved === 0 ? cold.filter(({ unplaceable }) => unplaceable) : []),
    ]
    const hasWorker = busy.size + starts.length > 0
    const growth = unserved > 0 ? this.grow(Math.min(unserved, room - starts.length), cold, hasWorker) : []
    return [...starts, ...[...this.stop(surplus), ...growth].map((command) => ({ command, cause }))]
  }

  /** Brings the instances that are on their way up to `needed`, or fails the runs that none will come for. */
  private grow(needed: number, cold: readonly Instance[], hasWorker: boolean): Tagged[] {
    const dud = this.instances.findLast((one) => isDud(one) && one.generation === this.row.templateGeneration)
    if (!hasWorker) {
      const pending = this.runs("Pending", SLICE_ROWS)
      const doomed = pending.filter(({ revision }) => revision < (dud?.revision ?? 0))
      if (dud?.ending && doomed.length > 0) return this.abandon(doomed, `Its instance ${phraseForEnding(dud.ending)}.`)
      const [stuck] = cold.every(({ unplaceable }) => unplaceable) ? cold : []
      if (stuck && this.reached(stuck.createdAt + PLACEMENT_PATIENCE_MS))
        return this.abandon(pending, `No node can run it. ${stuck.unplaceable}`)
    } else if (dud) return []
    const taken = new Set(this.instances.filter(isWanted).map(({ ordinal }) => ordinal))
    const ordinals = Iterable.filter(Iterable.range(0), (ordinal) => !taken.has(ordinal))
    const vacancies = first(ordinals, needed - cold.length).map((ordinal) => ({ ordinal }))
    return needed > cold.length ? [CreateInstances.make({ ...this.owner, vacancies })] : []
  }

  private forget(): Tagged[] {
    const ended = this.instances.filter(
      (one) => !isLive(one) && (!isDud(one) || this.reached((one.endedAt ?? 0) + RETRY_AFTER_MS)),
    )
    const excess = this.state.functionRuns.count("status", `${this.row.id} Ended`) - RUNS_KEPT
    const batch = excess < FORGET_AT_LEAST ? [] : this.runs("Ended", FORGET_AT_LEAST)
    const isRipe = batch.length > 0 && this.reached((batch.at(-1)?.endedAt ?? 0) + RUNS_KEPT_MS)
    const old = isRipe ? this.runs("Ended", Math.min(excess, SLICE_ROWS)) : []
    const runs = namesOf(old.filter(({ endedAt = 0 }) => endedAt + RUNS_KEPT_MS <= this.now))
    return [
      ...(ended.length > 0 ? [ForgetInstances.make({ ...this.owner, ids: idsOf(ended) })] : []),
      ...(runs.length > 0 ? [ForgetFunctionRuns.make({ ...this.ref, runs })] : []),
    ]
  }

  /** A review that comes too early does no harm, so under a steady load it is seldom moved. */
  private schedule(): Tagged[] {
    const scheduled = this.state.functionReviews.get(keyOf(this.ref))?.at ?? Number.POSITIVE_INFINITY
    if (scheduled > this.now && scheduled <= this.nextAt) return []
    return [ScheduleFunctionReview.make({ ...this.ref, ...(Number.isFinite(this.nextAt) && { at: this.nextAt }) })]
  }
}

function functionsTouchedBy(state: State, change: Change): string[] {
  const ownerKeys = ({ namespace, owner }: Instance | FunctionRun): string[] =>
    owner.kind === "function" ? [keyOf({ namespace, name: owner.name })] : []
  switch (change.kind) {
    case "instances":
      return ownerKeys(rowOf(change))
    case "functionRuns":
      return ownerKeys(rowOf(change))
    case "nodes":
      return state.functions.size > 0 ? state.instances.within("node", change.id).flatMap(ownerKeys) : []
    default:
      return [change.id]
  }
}

/** Gives waiting runs to warm instances, starts instances for the rest, and stops those that have been idle. */
export const functionPlanner: Planner = {
  name: "functions",
  watches: ["functions", "functionRuns", "functionReviews", "instances", "nodes"],
  plan(state, changes, _, now) {
    const causes = new Map<string, number | undefined>()
    let wakeAt: number | undefined
    for (const review of state.functionReviews.sorted("due")) {
      wakeAt = review.at
      if (wakeAt > now || causes.size === SLICE_ROWS) break
      causes.set(keyOf(review), undefined)
      wakeAt = undefined
    }
    for (const change of changes) for (const key of functionsTouchedBy(state, change)) causes.set(key, change.index)
    const intents = [...causes].flatMap(([key, cause]) => {
      const row = state.functions.get(key)
      return row ? new Review(state, row, now).intents(cause ?? row.revision) : []
    })
    return { intents, wakeAt }
  },
}
