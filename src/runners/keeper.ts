import * as Result from "effect/Result"
import type { Backoff } from "../../domain/core/backoff.ts"
import { same } from "../../domain/core/same.ts"
import {
  type Ending,
  type Instance,
  isLive,
  isWanted,
  RESTART_BACKOFF,
  restartsAfter,
  STABLE_AFTER_MS,
  type Whereabouts,
} from "../../domain/instance/model.ts"
import { DEFAULT_STOP_GRACE_SECONDS, drainSecondsOf, mayBeSole } from "../../domain/instance/template.ts"
import type { InstanceHealthStatus } from "../contract/health.ts"
import type { Cancel } from "../ports/time.ts"
import { endingAfter, failedToStart, STOPPED, VANISHED } from "./endings.ts"
import { stageOf } from "./init-steps.ts"
import { InitWorkloads } from "./init-workloads.ts"
import { Inputs } from "./inputs.ts"
import { Monitor } from "./monitor.ts"
import { Pace } from "./pace.ts"
import { Progress } from "./progress.ts"
import { type Report, Reporter } from "./reporter.ts"
import type { Attempt, Fault, Workload } from "./runtime.ts"
import { Startup } from "./startup.ts"
import type { Post, Surroundings } from "./surroundings.ts"

const LEADER_POLL_MS = 500
const RUNTIME_BACKOFF: Backoff = { firstMs: 100, maxMs: 5_000 }
/** One failed call is an engine that restarts. This many deserve a warning. */
const WARN_AT_FAILURES = 5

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
  private preparing: Promise<void> | undefined
  private hasTriedToStart = false
  private hasRun = false
  /** Only an ending that happened on our watch cannot have been reported before. */
  private wasSeenAlive = false
  private wasEndedInView = false
  private isDone = false
  private whereabouts: Whereabouts | undefined
  private upSince = 0
  private monitor: Monitor | undefined
  private withdrawal: "due" | "underway" | "done" = "due"
  private drainedAt: number | undefined
  private localRestarts = 0
  private loss: Loss | undefined
  private reporter: Reporter
  private startup: Startup | undefined
  private readonly progress = new Progress()
  private readonly inputs: Inputs
  private readonly initWorkloads: InitWorkloads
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
    this.reporter = new Reporter(node.submit, node.time, this.progress)
    this.inputs = new Inputs(id, node.vault)
    this.initWorkloads = new InitWorkloads(post.runtime)
    this.calls = new Pace(node.time, RUNTIME_BACKOFF)
    this.restarts = new Pace(node.time, RESTART_BACKOFF)
  }

  get health(): InstanceHealthStatus | undefined {
    return this.monitor?.status
  }

  /** It is meant to run, or that init step of it is, and has no output yet. */
  isYetToStart(initStep?: string): boolean {
    if (!this.instance || !isLive(this.instance) || this.hasStarted) return false
    const stage = initStep && stageOf(initStep)
    return !stage || !(this.progress.of(stage) ?? this.instance.steps?.some((told) => told.stage === stage))
  }

  assign(instance: Instance | undefined): void {
    this.instance = instance
    if (instance) this.wasEndedInView = !isLive(instance)
    if (this.wasEndedInView) this.inputs.drop()
    this.startup?.nudge()
  }

  /** A restored cluster may not have heard what its predecessor did. */
  beginEpoch(): void {
    this.reporter = new Reporter(this.node.submit, this.node.time, this.progress)
  }

  /** The workload may have changed, or that of an init step. */
  doubt(workloadId = this.id): void {
    if (workloadId === this.id) this.mustInspect = true
    else this.initWorkloads.add(workloadId)
    this.startup?.nudge()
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

  /** Like `wake`, once the node starts nothing any more. */
  async settle(): Promise<void> {
    await this.wake()
    await this.preparing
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

  private get holdsWorkloads(): boolean {
    return this.workload !== undefined || this.initWorkloads.mayExist || this.preparation === "underway"
  }

  private get graceMs(): number {
    const { stopWithinSeconds, template } = this.instance ?? {}
    return 1000 * (stopWithinSeconds ?? template?.stopGracePeriodSeconds ?? DEFAULT_STOP_GRACE_SECONDS)
  }

  private nextStep(): Step {
    this.wakeAt = Number.POSITIVE_INFINITY
    const { instance, workload, node } = this
    if (!instance || !isWanted(instance) || node.phase !== "running") this.startup?.halt()
    if (node.phase === "closed") this.monitor?.close()
    if (this.isDone || node.phase === "unconfirmed" || node.phase === "closed") return undefined
    if (instance && isLive(instance) && workload?.state === "running")
      this.monitor ??= this.monitorOf(instance, workload.whereabouts)
    if (this.mustInspect) return this.call(() => this.inspect()) ?? (instance && this.withoutRuntime(instance))
    if (!instance) return this.whenAbsent()
    if (!isLive(instance)) return this.disposal()
    if (instance.stopRequested || node.phase === "draining") return this.whenStopping(instance)
    // Only the view may condemn a running workload: a refusal can come from a cluster that was just restored.
    if (this.reporter.isFinished) return workload?.state === "running" ? undefined : this.disposal()
    if (this.loss) return this.whenLost(instance, this.loss)
    if (workload?.state === "running") return this.whenRunning(instance, workload.whereabouts)
    if (workload) return this.call(() => this.remove())
    return this.hasStarted ? async () => this.lose(VANISHED, false) : this.whenNew(instance)
  }

  private withoutRuntime(instance: Instance): Step {
    if (!isLive(instance)) return undefined
    if (this.loss) return this.lossReport(instance, this.loss)
    // Probes over the network need no engine.
    if (this.workload?.state === "running" && !instance.stopRequested)
      return this.readinessReport(instance, this.workload.whereabouts)
    const isUntouched = !this.hasStarted && !this.hasTriedToStart && !this.holdsWorkloads
    return instance.stopRequested && isUntouched && !mayBeSole(instance.template)
      ? this.report(instance, { ending: STOPPED })
      : undefined
  }

  private whenAbsent(): Step {
    if (!this.node.keepUnknown || this.wasEndedInView)
      return this.holdsWorkloads ? this.disposal() : this.call(() => this.forget())
    return this.node.phase === "draining" ? this.disposal() : undefined
  }

  private whenStopping(instance: Instance): Step {
    if (this.workload?.state === "running" && !this.hasDrained(instance)) return undefined
    if (this.holdsWorkloads) return this.disposal()
    // Reporting the replacements that are placed here during a drain would only bring more of them.
    return instance.stopRequested || this.hasStarted ? this.report(instance, { ending: STOPPED }) : undefined
  }

  /** Requests that were on their way when it was withdrawn get time to arrive and finish. */
  private hasDrained({ stopWithinSeconds, template }: Instance): boolean {
    if (this.node.phase === "draining" || stopWithinSeconds !== undefined || !this.monitor?.wasEverReady) return true
    this.monitor.close()
    if (!this.isWithdrawn()) return false
    this.drainedAt ??= this.node.time.monotonic() + drainSecondsOf(template) * 1000
    return this.reached(this.drainedAt)
  }

  private isWithdrawn(): boolean {
    const { withdraw } = this.node
    if (!withdraw || this.withdrawal !== "due") return this.withdrawal !== "underway"
    this.withdrawal = "underway"
    void withdraw(this.id).then(() => {
      this.withdrawal = "done"
      return this.wake()
    })
    return false
  }

  private whenNew(instance: Instance): Step {
    if (this.preparation === "due") return this.call(async () => this.prepare(instance))
    if (this.preparation === "done") return this.call(() => this.start(instance, 0))
    const imageDigest = instance.imageDigest ? undefined : this.startup?.proposedDigest
    if (imageDigest && !this.reporter.heard(instance).imageDigest) return this.report(instance, { imageDigest })
    return this.progress.isUrgent ? this.report(instance, {}) : undefined
  }

  private whenRunning(instance: Instance, whereabouts: Whereabouts): Step {
    // An unhealthy workload is withdrawn before it is stopped, but not spared for want of a leader.
    if (this.monitor?.fatality)
      return (this.node.view.isCurrent() && this.readinessReport(instance, whereabouts)) || this.disposal()
    // Until the cluster has heard of the start, only their workloads show that the init steps have run.
    const isKnown = this.reporter.heard(instance).whereabouts !== undefined
    return this.readinessReport(instance, whereabouts) ?? (isKnown ? this.initDisposal() : undefined)
  }

  private whenLost(instance: Instance, loss: Loss): Step {
    if (!loss.mayRestart) return this.lossReport(instance, loss)
    const hasLeader = this.node.view.isCurrent()
    if ((!hasLeader || loss.wentUnanswered) && this.reached(this.restarts.dueAt))
      return this.holdsWorkloads ? this.disposal() : this.call(() => this.start(instance, this.localRestarts + 1))
    if (hasLeader) return this.lossReport(instance, loss)
    // Nothing announces the return of a leader.
    this.reached(this.node.time.monotonic() + LEADER_POLL_MS)
    return undefined
  }

  private disposal(): Step {
    if (this.workload) return this.call(this.workload.state === "running" ? () => this.stop() : () => this.remove())
    return this.initDisposal()
  }

  private initDisposal(): Step {
    if (!this.initWorkloads.mayExist || this.preparation === "underway") return undefined
    return this.call(async () => void (await this.succeeds("stops", () => this.initWorkloads.remove(this.graceMs))))
  }

  private readinessReport(instance: Instance, whereabouts: Whereabouts): Step {
    const { ready, unreadiness } = this.monitor?.readiness ?? { ready: false }
    const heard = this.reporter.heard(instance)
    if (heard.ready === ready && same(heard.unreadiness, unreadiness) && same(heard.whereabouts, whereabouts))
      return undefined
    return this.report(instance, { whereabouts, ready, ...(unreadiness && { unreadiness }) })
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
      if (fate === "unknown" && mayBeSole(instance.template)) this.loss.mayRestart = false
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

  /** Runs beside the steps, so that a stop does not wait for a pull or an init step. */
  private prepare(instance: Instance): void {
    const { post, node, inputs, progress } = this
    this.startup ??= new Startup({
      runtime: post.runtime,
      time: node.time,
      starts: node.limits.starts,
      inputs,
      progress,
      instance: () => this.instance ?? instance,
      onInitStep: (workloadId) => this.initWorkloads.add(workloadId),
      onNews: () => {
        post.notify(this.id, "advanced")
        void this.wake()
      },
    })
    this.preparation = "underway"
    this.preparing = this.startup.run().then((prepared) => {
      this.preparation = Result.getOrUndefined(prepared) ? "done" : "due"
      if (Result.isFailure(prepared)) this.suffer(prepared.failure)
      return this.wake()
    })
  }

  private async start(instance: Instance, localRestarts: number): Promise<void> {
    const { time, limits } = this.node
    const supplies = await this.inputs.supply(instance)
    if (Result.isFailure(supplies)) return this.failToStart(supplies.failure)
    await limits.starts(async () => {
      // Much may have happened in the queue.
      if (!this.instance || !isWanted(this.instance) || this.node.phase !== "running" || this.mustInspect) return
      this.hasTriedToStart = true
      const stopwatch = localRestarts === 0 ? this.progress.timeLaunch(time) : undefined
      const launch = { ...supplies.success, localRestarts, onCreated: stopwatch?.created }
      const started = await this.post.runtime.start(this.instance, launch)
      stopwatch?.ended(Result.isFailure(started) ? started.failure : undefined)
      if (Result.isFailure(started)) return this.failToStart(started.failure)
      this.calls.reset()
      this.loss = undefined
      this.monitor = undefined
      this.wasSeenAlive = true
      this.localRestarts = localRestarts
      this.observe(started.success)
    })
  }

  private failToStart(fault: Fault): void {
    if (this.loss) this.restarts.fail()
    this.suffer(fault)
  }

  private async inspect(): Promise<void> {
    this.mustInspect = false
    const found = await this.node.limits.chores(() => this.post.runtime.inspect(this.id))
    if (Result.isFailure(found)) this.suffer(found.failure)
    else this.observe(found.success)
  }

  private async stop(): Promise<void> {
    this.monitor?.close()
    if (!(await this.succeeds("stops", () => this.post.runtime.stop(this.id, this.graceMs)))) return
    if (this.monitor?.fatality) this.observe({ state: "ended", exit: {} })
    await this.remove()
  }

  private async remove(): Promise<void> {
    if (await this.succeeds("chores", () => this.post.runtime.remove(this.id))) this.workload = undefined
  }

  private async forget(): Promise<void> {
    if (!(await this.succeeds("chores", () => this.initWorkloads.forget()))) return
    if (!(await this.succeeds("chores", () => this.post.runtime.forget(this.id)))) return
    this.isDone = this.instance === undefined
    if (this.isDone) this.post.notify(this.id, "done")
  }

  private async succeeds(queue: keyof Surroundings["limits"], call: () => Attempt<void>): Promise<boolean> {
    const outcome = await this.node.limits[queue](call)
    if (Result.isFailure(outcome)) this.suffer(outcome.failure)
    return Result.isSuccess(outcome)
  }

  private observe(workload: Workload | undefined): void {
    const before = this.workload
    this.workload = workload
    if (workload?.state !== "running") this.monitor?.close()
    if (!workload || workload.state === "unstarted") return
    this.hasRun = true
    this.post.notify(this.id, "advanced")
    const now = this.node.time.monotonic()
    if (workload.state === "running") {
      const { whereabouts } = workload
      if (before?.state === "running" && same(before.whereabouts, whereabouts)) return
      this.upSince = now
      this.whereabouts = whereabouts
      this.localRestarts = whereabouts.localRestarts ?? 0
      this.wasSeenAlive = true
      this.loss = undefined
      this.monitor?.close()
      this.monitor = undefined
    } else if (!this.loss) {
      if (before?.state === "running" && now - this.upSince >= STABLE_AFTER_MS) this.restarts.reset()
      this.restarts.fail()
      const ending = this.monitor?.fatality ?? endingAfter(workload.exit)
      const { template = {} } = this.instance ?? {}
      this.lose(ending, restartsAfter(template, ending) && (this.wasSeenAlive || !mayBeSole(template)))
    }
  }

  private monitorOf(instance: Instance, whereabouts: Whereabouts): Monitor {
    const supply = (): ReturnType<Inputs["supply"]> => this.inputs.supply(instance)
    // An adopted workload's secrets are fetched now, since no server may answer when it has to be restarted.
    void supply()
    return new Monitor({
      instance,
      isAdopted: same(instance.whereabouts, whereabouts),
      time: this.node.time,
      ask: (probe) => this.post.runtime.probe({ ...instance, whereabouts }, probe, supply),
      onChange: () => void this.wake(),
    })
  }

  private suffer({ reason, message }: Fault): void {
    if (reason === "Unavailable") {
      this.calls.fail()
      this.doubt()
      if (this.calls.failures === WARN_AT_FAILURES)
        this.node.warn(`Instance ${this.instance?.name ?? this.id} is held up: ${message}`)
    } else if (!this.loss && !this.workload) this.lose(failedToStart(reason, message), false)
  }

  private lose(ending: Ending, mayRestart: boolean): void {
    this.loss = { ending, mayRestart, wentUnanswered: false }
    this.reporter.pace.reset()
  }
}
