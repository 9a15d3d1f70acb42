import * as Result from "effect/Result"
import { same } from "../../domain/core/same.ts"
import { type Ending, type Instance, isLive, isWanted, type Whereabouts } from "../../domain/instance/model.ts"
import { DEFAULT_STOP_GRACE_SECONDS, mayBeSole } from "../../domain/instance/template.ts"
import { Alarm } from "./alarm.ts"
import { Career, type Loss } from "./career.ts"
import { Custody } from "./custody.ts"
import { endingAfter, failedToStart, STOPPED, VANISHED } from "./endings.ts"
import { stageOf } from "./init-steps.ts"
import { Inputs } from "./inputs.ts"
import { Progress } from "./progress.ts"
import { type Report, Reporter } from "./reporter.ts"
import type { Fault, Workload } from "./runtime.ts"
import { Startup } from "./startup.ts"
import { Stint } from "./stint.ts"
import type { Post, Surroundings } from "./surroundings.ts"

const LEADER_POLL_MS = 500
/** One failed call is an engine that restarts. This many deserve a warning. */
const WARN_AT_FAILURES = 5

type Step = (() => Promise<void>) | undefined

/**
 * Brings one instance's workload in line with the view, and the cluster in line with the workload. It takes one step
 * at a time and chooses each from the present facts alone, so news may arrive at any moment.
 */
export class Keeper {
  instance: Instance | undefined
  /** The present run of the workload, or the last. */
  stint: Stint | undefined
  private preparation: "due" | "underway" | "done" = "due"
  private preparing: Promise<void> | undefined
  private hasTriedToStart = false
  private wasEndedInView = false
  private isDone = false
  private reporter: Reporter
  private startup: Startup | undefined
  private readonly progress = new Progress()
  private readonly inputs: Inputs
  private readonly custody: Custody
  private readonly career: Career
  private readonly alarm: Alarm
  private working: Promise<void> | undefined

  constructor(
    readonly id: string,
    readonly post: Post,
    private readonly node: Surroundings,
  ) {
    this.reporter = new Reporter(node.submit, node.time, this.progress)
    this.inputs = new Inputs(id, node.vault)
    this.custody = new Custody(id, post.runtime, node, (fault) => this.suffer(fault))
    this.career = new Career(node.time)
    this.alarm = new Alarm(node.time)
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
    if (workloadId === this.id) this.custody.mustInspect = true
    else this.custody.initWorkloads.add(workloadId)
    this.startup?.nudge()
  }

  /** Cuts short the waits between retries. */
  hurry(): void {
    this.custody.calls.reset()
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
    for (let step = this.nextStep(); step; step = this.nextStep()) await step()
    this.working = undefined
    this.alarm.set(() => void this.wake())
  }

  private get hasStarted(): boolean {
    return this.career.hasRun || this.instance?.whereabouts !== undefined
  }

  private get holdsWorkloads(): boolean {
    return this.custody.workload !== undefined || this.custody.initWorkloads.mayExist || this.preparation === "underway"
  }

  private get graceMs(): number {
    const { stopWithinSeconds, template } = this.instance ?? {}
    return 1000 * (stopWithinSeconds ?? template?.stopGracePeriodSeconds ?? DEFAULT_STOP_GRACE_SECONDS)
  }

  private nextStep(): Step {
    this.alarm.clear()
    const { instance, node } = this
    const { workload } = this.custody
    if (!instance || !isWanted(instance) || node.phase !== "running") this.startup?.halt()
    if (node.phase === "closed") this.stint?.close()
    if (this.isDone || node.phase === "unconfirmed" || node.phase === "closed") return undefined
    if (instance && isLive(instance) && workload?.state === "running")
      this.stint ??= this.stintOf(instance, workload.whereabouts)
    if (this.custody.mustInspect)
      return (
        this.call(() => this.custody.inspect((found) => this.observe(found))) ??
        (instance && this.withoutRuntime(instance))
      )
    if (!instance) return this.whenAbsent()
    if (!isLive(instance)) return this.disposal()
    if (instance.stopRequested || node.phase === "draining") return this.whenStopping(instance)
    // Only the view may condemn a running workload: a refusal can come from a cluster that was just restored.
    if (this.reporter.isFinished) return workload?.state === "running" ? undefined : this.disposal()
    if (this.career.loss) return this.whenLost(instance, this.career.loss)
    if (workload?.state === "running") return this.whenRunning(instance, workload.whereabouts)
    if (workload) return this.call(() => this.custody.remove())
    return this.hasStarted ? async () => this.lose(VANISHED) : this.whenNew(instance)
  }

  private withoutRuntime(instance: Instance): Step {
    if (!isLive(instance)) return undefined
    if (this.career.loss) return this.report(instance, this.career.reportOf(this.career.loss))
    const { workload } = this.custody
    // Probes over the network need no engine.
    if (workload?.state === "running" && !instance.stopRequested)
      return this.readinessReport(instance, workload.whereabouts)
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
    if (this.custody.isRunning && this.stint?.hasDrained(instance, this.alarm) === false) return undefined
    if (this.holdsWorkloads) return this.disposal()
    // Reporting the replacements that are placed here during a drain would only bring more of them.
    return instance.stopRequested || this.hasStarted ? this.report(instance, { ending: STOPPED }) : undefined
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
    if (this.stint?.fatality)
      return (this.node.view.isCurrent() && this.readinessReport(instance, whereabouts)) || this.disposal()
    // Until the cluster has heard of the start, only their workloads show that the init steps have run.
    const isKnown = this.reporter.heard(instance).whereabouts !== undefined
    return this.readinessReport(instance, whereabouts) ?? (isKnown ? this.initDisposal() : undefined)
  }

  private whenLost(instance: Instance, loss: Loss): Step {
    if (!loss.mayRestart) return this.report(instance, this.career.reportOf(loss))
    const hasLeader = this.node.view.isCurrent()
    if ((!hasLeader || loss.wentUnanswered) && this.alarm.reached(this.career.restarts.dueAt))
      return this.holdsWorkloads
        ? this.disposal()
        : this.call(() => this.start(instance, this.career.localRestarts + 1))
    if (hasLeader) return this.report(instance, this.career.reportOf(loss))
    // Nothing announces the return of a leader.
    this.alarm.reached(this.node.time.monotonic() + LEADER_POLL_MS)
    return undefined
  }

  private disposal(): Step {
    if (this.custody.workload)
      return this.call(this.custody.isRunning ? () => this.stop() : () => this.custody.remove())
    return this.initDisposal()
  }

  private initDisposal(): Step {
    if (!this.custody.initWorkloads.mayExist || this.preparation === "underway") return undefined
    return this.call(() => this.custody.removeInitWorkloads(this.graceMs))
  }

  private readinessReport(instance: Instance, whereabouts: Whereabouts): Step {
    const { ready, unreadiness } = this.stint?.readiness ?? { ready: false }
    const heard = this.reporter.heard(instance)
    const isKnown =
      heard.ready === ready && same(heard.unreadiness, unreadiness) && same(heard.whereabouts, whereabouts)
    if (isKnown && !this.progress.isUrgent) return undefined
    return this.report(instance, { whereabouts, ready, ...(unreadiness && { unreadiness }) })
  }

  private report(instance: Instance, report: Report): Step {
    if (this.reporter.isFinished || !this.alarm.reached(this.reporter.pace.dueAt)) return undefined
    return async () => {
      const fate = await this.reporter.send(instance, report)
      if (!report.ending || !this.career.loss) return
      this.career.loss.wentUnanswered = fate !== undefined
      // The report may have freed the slot, and a successor may be running.
      if (fate === "unknown" && mayBeSole(instance.template)) this.career.loss.mayRestart = false
    }
  }

  private call(step: () => Promise<void>): Step {
    return this.post.isAvailable && this.alarm.reached(this.custody.calls.dueAt) ? step : undefined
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
      onInitStep: (workloadId) => this.custody.initWorkloads.add(workloadId),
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
      if (!this.instance || !isWanted(this.instance) || this.node.phase !== "running" || this.custody.mustInspect)
        return
      this.hasTriedToStart = true
      const stopwatch = localRestarts === 0 ? this.progress.timeLaunch(time) : undefined
      const launch = { ...supplies.success, localRestarts, onCreated: stopwatch?.created }
      const started = await this.post.runtime.start(this.instance, launch)
      stopwatch?.ended(Result.isFailure(started) ? started.failure : undefined)
      if (Result.isFailure(started)) return this.failToStart(started.failure)
      this.custody.calls.reset()
      this.stint = undefined
      this.career.started(localRestarts)
      this.observe(started.success)
    })
  }

  private failToStart(fault: Fault): void {
    if (this.career.loss) this.career.restarts.fail()
    this.suffer(fault)
  }

  private async stop(): Promise<void> {
    const { stint, custody } = this
    stint?.close()
    const seconds = this.instance?.stopWithinSeconds
    if (stint?.tasks) await stint.tasks.shutDown(seconds && seconds * 1000)
    if (!(await custody.stop(this.graceMs))) return
    if (stint?.fatality) this.observe({ state: "ended", exit: {} })
    await custody.remove()
  }

  private async forget(): Promise<void> {
    if (!(await this.custody.forget())) return
    this.isDone = this.instance === undefined
    if (this.isDone) this.post.notify(this.id, "done")
  }

  private observe(workload: Workload | undefined): void {
    const { custody, career } = this
    const before = custody.workload
    custody.workload = workload
    if (!custody.isRunning) this.stint?.end()
    if (!workload || workload.state === "unstarted") return
    career.hasRun = true
    this.post.notify(this.id, "advanced")
    if (workload.state === "running") {
      if (before?.state === "running" && same(before.whereabouts, workload.whereabouts)) return
      career.runs(workload.whereabouts)
      this.stint?.close()
      this.stint = undefined
    } else if (!career.loss) {
      const ending = this.stint?.fatality ?? endingAfter(workload.exit)
      career.ended(ending, this.instance?.template ?? {}, before?.state === "running")
      this.reporter.pace.reset()
    }
  }

  private stintOf(instance: Instance, whereabouts: Whereabouts): Stint {
    const { node, post, inputs, progress } = this
    const onChange = (): void => void this.wake()
    return new Stint(instance, whereabouts, { node, runtime: post.runtime, inputs, progress, onChange })
  }

  private suffer({ reason, message }: Fault): void {
    if (reason === "Unavailable") {
      this.custody.calls.fail()
      this.doubt()
      if (this.custody.calls.failures === WARN_AT_FAILURES)
        this.node.warn(`Instance ${this.instance?.name ?? this.id} is held up: ${message}`)
    } else if (!this.career.loss && !this.custody.workload) this.lose(failedToStart(reason, message))
  }

  private lose(ending: Ending): void {
    this.career.endedForGood(ending)
    this.reporter.pace.reset()
  }
}
