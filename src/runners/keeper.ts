import * as Result from "effect/Result"
import type { LimitFunction } from "p-limit"
import type { Backoff } from "../../domain/core/backoff.ts"
import { same } from "../../domain/core/same.ts"
import {
  type Ending,
  type Instance,
  isLive,
  isWanted,
  RESTART_BACKOFF,
  STABLE_AFTER_MS,
  type Whereabouts,
} from "../../domain/instance/model.ts"
import type { NodeView } from "../ports/node-view.ts"
import type { Submit } from "../ports/submit.ts"
import type { Cancel, Time } from "../ports/time.ts"
import { endingAfter, failedToStart, STOPPED, VANISHED } from "./endings.ts"
import { Pace } from "./pace.ts"
import { type Report, Reporter } from "./reporter.ts"
import type { Fault, Runtime, Workload } from "./runtime.ts"

export const READY_AFTER_MS = 500
export const STOP_GRACE_MS = 10_000
const LEADER_POLL_MS = 500
const RUNTIME_BACKOFF: Backoff = { firstMs: 100, maxMs: 5_000 }

/** What all of a node's keepers share. */
export interface Surroundings {
  readonly view: NodeView["Service"]
  readonly submit: Submit["Service"]
  readonly time: Time["Service"]
  /** Apart, so that a crash is not noticed late behind fifty starts, nor a start held up by slow stops. */
  readonly limits: Readonly<Record<"starts" | "stops" | "chores", LimitFunction>>
  phase: "unconfirmed" | "running" | "draining" | "closed"
  keepUnknown: boolean
}

/** One runtime, as its keepers see it. */
export interface Post {
  readonly runtime: Runtime
  isAvailable: boolean
  /** The keeper's workload has started, or it has nothing left to keep. */
  notify(keeper: Keeper, news: "started" | "done"): void
}

/** How a run ended, until the cluster has heard of it or a restart in place has made it moot. */
interface Loss {
  readonly ending: Ending
  mayRestart: boolean
  wentUnanswered: boolean
}

type Step = (() => Promise<void>) | undefined

/**
 * Brings one instance's workload in line with the view, and the cluster in line with the workload. It takes one step
 * at a time and chooses each from the present facts alone, so news may arrive at any moment.
 */
export class Keeper {
  instance: Instance | undefined
  private workload: Workload | undefined
  private mustInspect = true
  private preparation: "due" | "underway" | "done" = "due"
  private hasTriedToStart = false
  private hasRun = false
  /** Only an ending that happened on our watch cannot have been reported before. */
  private wasSeenAlive = false
  private wasEndedInView = false
  private isDone = false
  private whereabouts: Whereabouts | undefined
  private upSince = 0
  private localRestarts = 0
  private loss: Loss | undefined
  private reporter: Reporter
  private readonly calls: Pace
  private readonly restarts: Pace
  private working: Promise<void> | undefined
  private wakeAt = Number.POSITIVE_INFINITY
  private cancelAlarm: Cancel | undefined

  constructor(
    readonly id: string,
    readonly post: Post,
    private readonly node: Surroundings,
  ) {
    this.reporter = new Reporter(node.submit, node.time)
    this.calls = new Pace(node.time, RUNTIME_BACKOFF)
    this.restarts = new Pace(node.time, RESTART_BACKOFF)
  }

  /** It is meant to run, and has no output yet. */
  get isYetToStart(): boolean {
    return this.instance !== undefined && isLive(this.instance) && !this.hasStarted
  }

  assign(instance: Instance | undefined): void {
    this.instance = instance
    if (instance) this.wasEndedInView = !isLive(instance)
  }

  /** A restored cluster may not have heard what its predecessor did. */
  beginEpoch(): void {
    this.reporter = new Reporter(this.node.submit, this.node.time)
  }

  /** The workload may have changed. */
  doubt(): void {
    this.mustInspect = true
  }

  /** Cuts short the waits between retries. */
  hurry(): void {
    this.calls.reset()
    this.reporter.pace.reset()
  }

  /** Resolves when there is nothing to do but wait. */
  wake(): Promise<void> {
    this.working ??= Promise.resolve().then(() => this.work())
    return this.working
  }

  private async work(): Promise<void> {
    this.cancelAlarm?.()
    for (let step = this.nextStep(); step; step = this.nextStep()) await step()
    this.working = undefined
    const { time } = this.node
    if (Number.isFinite(this.wakeAt))
      this.cancelAlarm = time.after(Math.ceil(this.wakeAt - time.monotonic()), () => void this.wake())
  }

  private get hasStarted(): boolean {
    return this.hasRun || this.instance?.whereabouts !== undefined
  }

  private nextStep(): Step {
    this.wakeAt = Number.POSITIVE_INFINITY
    const { instance, workload, node } = this
    if (this.isDone || node.phase === "unconfirmed" || node.phase === "closed") return undefined
    if (this.mustInspect) return this.call(() => this.inspect()) ?? (instance && this.withoutRuntime(instance))
    if (!instance) return this.whenAbsent()
    if (!isLive(instance)) return this.disposal()
    if (instance.stopRequested || node.phase === "draining") return this.whenStopping(instance)
    // Only the view may condemn a running workload: a refusal can come from a cluster that was just restored.
    if (this.reporter.isFinished) return workload?.state === "running" ? undefined : this.disposal()
    if (this.loss) return this.whenLost(instance, this.loss)
    if (workload?.state === "running") return this.whenRunning(instance, workload.whereabouts)
    if (workload) return this.disposal()
    return this.hasStarted ? async () => this.lose(VANISHED, false) : this.whenNew(instance)
  }

  private withoutRuntime(instance: Instance): Step {
    if (!isLive(instance)) return undefined
    if (this.loss) return this.lossReport(instance, this.loss)
    const isUntouched = !this.hasStarted && !this.hasTriedToStart && !instance.template.atMostOne
    return instance.stopRequested && isUntouched ? this.report(instance, { ending: STOPPED }) : undefined
  }

  private whenAbsent(): Step {
    if (!this.node.keepUnknown || this.wasEndedInView) return this.disposal() ?? this.call(() => this.forget())
    return this.node.phase === "draining" ? this.disposal() : undefined
  }

  private whenStopping(instance: Instance): Step {
    if (this.workload) return this.disposal()
    // Reporting the replacements that are placed here during a drain would only bring more of them.
    return instance.stopRequested || this.hasStarted ? this.report(instance, { ending: STOPPED }) : undefined
  }

  private whenNew(instance: Instance): Step {
    if (this.preparation === "underway") return undefined
    return this.call(this.preparation === "due" ? async () => void this.prepare(instance) : () => this.start(0))
  }

  private whenRunning(instance: Instance, whereabouts: Whereabouts): Step {
    const ready = this.reached(this.upSince + READY_AFTER_MS)
    const heard = this.reporter.heard(instance)
    if (heard.ready === ready && same(heard.whereabouts, whereabouts)) return undefined
    return this.report(instance, { whereabouts, ready })
  }

  private whenLost(instance: Instance, loss: Loss): Step {
    if (!loss.mayRestart) return this.lossReport(instance, loss)
    const hasLeader = this.node.view.isCurrent()
    if ((!hasLeader || loss.wentUnanswered) && this.reached(this.restarts.dueAt))
      return this.disposal() ?? this.call(() => this.start(this.localRestarts + 1))
    if (hasLeader) return this.lossReport(instance, loss)
    // Nothing announces the return of a leader.
    this.reached(this.node.time.monotonic() + LEADER_POLL_MS)
    return undefined
  }

  private disposal(): Step {
    if (!this.workload) return undefined
    return this.call(this.workload.state === "running" ? () => this.stop() : () => this.remove())
  }

  private lossReport(instance: Instance, loss: Loss): Step {
    const { whereabouts, localRestarts } = this
    const restarted = whereabouts && localRestarts > 0 ? { whereabouts: { ...whereabouts, localRestarts } } : {}
    return this.report(instance, { ...restarted, ending: loss.ending })
  }

  private report(instance: Instance, report: Report): Step {
    if (this.reporter.isFinished || !this.reached(this.reporter.pace.dueAt)) return undefined
    return async () => {
      const fate = await this.reporter.send(instance, report)
      if (!report.ending || !this.loss) return
      this.loss.wentUnanswered = fate !== undefined
      // The report may have freed the slot, and a successor may be running.
      if (fate === "unknown" && instance.template.atMostOne) this.loss.mayRestart = false
    }
  }

  private call(step: () => Promise<void>): Step {
    return this.post.isAvailable && this.reached(this.calls.dueAt) ? step : undefined
  }

  /** If that time is still to come, the keeper wakes then. */
  private reached(moment: number): boolean {
    if (moment <= this.node.time.monotonic()) return true
    this.wakeAt = Math.min(this.wakeAt, moment)
    return false
  }

  /** Runs beside the steps, so that a stop does not wait for a pull. */
  private async prepare(instance: Instance): Promise<void> {
    this.preparation = "underway"
    const prepared = await this.post.runtime.prepare(instance)
    this.preparation = Result.isSuccess(prepared) ? "done" : "due"
    if (Result.isFailure(prepared)) this.suffer(prepared.failure)
    await this.wake()
  }

  private start(localRestarts: number): Promise<void> {
    return this.node.limits.starts(async () => {
      const { instance } = this
      // Much may have happened in the queue.
      if (!instance || !isWanted(instance) || this.node.phase !== "running" || this.mustInspect) return
      this.hasTriedToStart = true
      const started = await this.post.runtime.start(instance, localRestarts)
      if (Result.isFailure(started)) {
        if (this.loss) this.restarts.fail()
        return this.suffer(started.failure)
      }
      this.calls.reset()
      this.loss = undefined
      this.wasSeenAlive = true
      this.localRestarts = localRestarts
      this.observe(started.success)
    })
  }

  private async inspect(): Promise<void> {
    this.mustInspect = false
    const found = await this.node.limits.chores(() => this.post.runtime.inspect(this.id))
    if (Result.isFailure(found)) this.suffer(found.failure)
    else this.observe(found.success)
  }

  private async stop(): Promise<void> {
    const stopped = await this.node.limits.stops(() => this.post.runtime.stop(this.id, STOP_GRACE_MS))
    if (Result.isFailure(stopped)) this.suffer(stopped.failure)
    else await this.remove()
  }

  private async remove(): Promise<void> {
    const removed = await this.node.limits.chores(() => this.post.runtime.remove(this.id))
    if (Result.isFailure(removed)) this.suffer(removed.failure)
    else this.workload = undefined
  }

  private async forget(): Promise<void> {
    const forgotten = await this.node.limits.chores(() => this.post.runtime.forget(this.id))
    if (Result.isFailure(forgotten)) return this.suffer(forgotten.failure)
    this.isDone = this.instance === undefined
    if (this.isDone) this.post.notify(this, "done")
  }

  private observe(workload: Workload | undefined): void {
    const before = this.workload
    this.workload = workload
    if (!workload || workload.state === "unstarted") return
    this.hasRun = true
    this.post.notify(this, "started")
    const now = this.node.time.monotonic()
    if (workload.state === "running") {
      const { whereabouts } = workload
      if (before?.state === "running" && same(before.whereabouts, whereabouts)) return
      const wasReady = this.instance?.ready && same(this.instance.whereabouts, whereabouts)
      this.upSince = wasReady ? now - READY_AFTER_MS : now
      this.whereabouts = whereabouts
      this.localRestarts = whereabouts.localRestarts ?? 0
      this.wasSeenAlive = true
      this.loss = undefined
    } else if (!this.loss) {
      if (before?.state === "running" && now - this.upSince >= STABLE_AFTER_MS) this.restarts.reset()
      this.restarts.fail()
      this.lose(endingAfter(workload.exit), this.wasSeenAlive || !this.instance?.template.atMostOne)
    }
  }

  private suffer({ reason, message }: Fault): void {
    if (reason === "Unavailable") {
      this.calls.fail()
      this.doubt()
    } else if (!this.loss && !this.workload) this.lose(failedToStart(reason, message), false)
  }

  private lose(ending: Ending, mayRestart: boolean): void {
    this.loss = { ending, mayRestart, wentUnanswered: false }
    this.reporter.pace.reset()
  }
}
