import * as Result from "effect/Result"
import { type Backoff, delayAfter } from "../../domain/core/backoff.ts"
import { isoTime } from "../../domain/core/envelope.ts"
import { type Ending, type Instance, probationMsOf, type Unreadiness } from "../../domain/instance/model.ts"
import type { Probe } from "../../domain/instance/probe-spec.ts"
import { DEFAULT_READY_TIMEOUT_SECONDS } from "../../domain/instance/template.ts"
import type { CheckType, HealthCheckResult, InstanceHealthStatus } from "../contract/health.ts"
import type { Cancel, Time } from "../ports/time.ts"
import { fitForLog } from "./endings.ts"
import type { Attempt, Observation } from "./runtime.ts"

/** Until an instance is first ready it is asked often, so that a rollout does not wait out an interval. */
const WARMING_UP: Backoff = { firstMs: 100, maxMs: 1_000 }
/** Most programs refuse connections for a moment. Only a longer wait is worth an entry in the log. */
export const EXPLAIN_AFTER_MS = 5_000
const RESULTS_KEPT = 5

export interface Readiness {
  readonly ready: boolean
  readonly unreadiness?: Unreadiness
}

export interface MonitorOptions {
  readonly instance: Instance
  /** The cluster knows this run already, and what it believes holds until a probe says otherwise. */
  readonly isAdopted: boolean
  readonly time: Time["Service"]
  /** A fault is no verdict: it is not the workload's doing that the engine is down. */
  readonly ask: (probe: Probe) => Attempt<Observation>
  readonly onChange: () => void
}

/** Judges one run of a workload by its probes. Its verdicts change only at transitions, whatever the probes say. */
export class Monitor {
  readiness: Readiness
  /** Set once the liveness probe has given up on it. */
  fatality: Ending | undefined
  wasEverReady: boolean
  private readonly results: Record<CheckType, HealthCheckResult[]> = { liveness: [], readiness: [] }
  private readonly timers = new Set<Cancel>()
  private readonly startedAt: number
  private isClosed = false

  constructor(private readonly options: MonitorOptions) {
    const { instance, isAdopted, time } = options
    const { ready, unreadiness, readyAt, startedAt = time.now(), template } = instance
    const { liveness, readiness } = template.health ?? {}
    this.readiness = isAdopted ? { ready, ...(unreadiness && { unreadiness }) } : { ready: false }
    this.wasEverReady = ready || readyAt !== undefined
    this.startedAt = time.monotonic() - (isAdopted ? Math.max(0, time.now() - startedAt) : 0)
    if (liveness) this.watchLiveness(liveness)
    if (readiness) this.watchReadiness(readiness)
    else if (!this.readiness.ready) this.atAge(probationMsOf(instance), () => this.conclude({ ready: true }))
  }

  get status(): InstanceHealthStatus {
    const checks = Object.values(this.results)
      .flat()
      .sort((a, b) => a.checkTime.localeCompare(b.checkTime))
    const { id: instanceId } = this.options.instance
    const lastChecked = checks.at(-1)?.checkTime
    return { instanceId, liveness: !this.fatality, readiness: this.readiness.ready, lastChecked, checks }
  }

  close(): void {
    this.isClosed = true
    for (const cancel of this.timers) cancel()
  }

  private watchLiveness(probe: Probe): void {
    this.repeat("liveness", probe, ({ success, message }, inARow) => {
      if (!success && inARow >= probe.failureThreshold) {
        const times = inARow === 1 ? "" : ` ${inARow} times in a row`
        const account = fitForLog(`The liveness probe failed${times}: ${message}.`)
        this.fatality = { status: "Failed", reason: "Unhealthy", message: account }
        this.close()
        this.conclude({ ready: false, unreadiness: { message: account, overdue: false } })
      }
      return probe.intervalSeconds * 1000
    })
  }

  private watchReadiness(probe: Probe): void {
    const { readyTimeoutSeconds = DEFAULT_READY_TIMEOUT_SECONDS } = this.options.instance.template
    const explainAt = this.startedAt + probe.initialDelaySeconds * 1000 + EXPLAIN_AFTER_MS
    this.atAge(readyTimeoutSeconds * 1000, () => {
      if (!this.wasEverReady && !this.readiness.unreadiness?.overdue) this.explain(true)
    })
    this.repeat("readiness", probe, ({ success }, inARow) => {
      const { ready, unreadiness } = this.readiness
      const isWarmingUp = !ready && !unreadiness?.overdue && !(this.wasEverReady && unreadiness)
      if (success) {
        if (!ready && inARow >= probe.successThreshold) this.conclude({ ready: true })
      } else if (ready ? inARow >= probe.failureThreshold : !unreadiness && this.options.time.monotonic() >= explainAt)
        this.explain(false)
      return isWarmingUp && !success ? delayAfter(WARMING_UP, inARow + 1) : probe.intervalSeconds * 1000
    })
  }

  private explain(overdue: boolean): void {
    const failure = this.results.readiness.findLast(({ success }) => !success)
    const message = failure ? `The readiness probe failed: ${failure.message}.` : "The readiness probe has not passed."
    this.conclude({ ready: false, unreadiness: { message: fitForLog(message), overdue } })
  }

  private conclude(readiness: Readiness): void {
    this.readiness = readiness
    this.wasEverReady ||= readiness.ready
    this.options.onChange()
  }

  /** `judge` hears how often in a row the probe has said the same, and answers how long to wait. */
  private repeat(checkType: CheckType, probe: Probe, judge: (seen: Observation, inARow: number) => number): void {
    const { time, ask, instance } = this.options
    const results = this.results[checkType]
    let inARow = 0
    const check = async (): Promise<void> => {
      const askedAt = time.monotonic()
      const answer = await ask(probe)
      if (this.isClosed) return
      if (Result.isFailure(answer)) return this.after(probe.intervalSeconds * 1000, check)
      const seen = answer.success
      inARow = results.at(-1)?.success === seen.success ? inARow + 1 : 1
      const duration = `${Math.round(time.monotonic() - askedAt)}ms`
      results.push({ ...seen, duration, checkTime: isoTime(time.now()), instanceId: instance.id, checkType })
      if (results.length > RESULTS_KEPT) results.shift()
      this.after(judge(seen, inARow), check)
    }
    this.atAge(probe.initialDelaySeconds * 1000, check)
  }

  private atAge(ageMs: number, task: () => unknown): void {
    this.after(Math.max(0, this.startedAt + ageMs - this.options.time.monotonic()), task)
  }

  private after(delayMs: number, task: () => unknown): void {
    if (this.isClosed) return
    const cancel = this.options.time.after(delayMs, () => {
      this.timers.delete(cancel)
      task()
    })
    this.timers.add(cancel)
  }
}
