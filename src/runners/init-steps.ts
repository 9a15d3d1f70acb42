import * as Result from "effect/Result"
import type { LimitFunction } from "p-limit"
import { type Backoff, delayAfter } from "../../domain/core/backoff.ts"
import { parseDuration } from "../../domain/core/duration.ts"
import type { InitStep } from "../../domain/instance/init-spec.ts"
import type { Instance, Step } from "../../domain/instance/model.ts"
import type { Time } from "../ports/time.ts"
import { endingAfter } from "./endings.ts"
import { CannotStart, must } from "./faults.ts"
import type { Attempt, Exit, Runtime, Supplies, Workload } from "./runtime.ts"
import { workloadIdOf } from "./workload-id.ts"

export const INIT_ATTEMPTS = 3
const RETRY_BACKOFF: Backoff = { firstMs: 1_000, maxMs: 10_000 }
const DEFAULT_TIMEOUT = "15m"
const TIMED_OUT_GRACE_MS = 2_000

export const stageOf = (initStep: string): string => `init:${initStep}`

/** The step as a runtime sees it: an instance of its own, with what it inherits from the service. */
export function workloadFor(instance: Instance, step: InitStep): Instance {
  const { template: parent } = instance
  const { command, args, image, securityContext } = step
  const chosen = <Mount extends { readonly name: string }>(mounts: readonly Mount[] = [], names?: readonly string[]) =>
    mounts.filter(({ name }) => names?.includes(name) ?? true)
  return {
    ...instance,
    id: workloadIdOf(instance.id, step.name),
    imageDigest: image === parent.image ? instance.imageDigest : undefined,
    template: {
      ...(parent.process
        ? { process: { ...parent.process, command, args } }
        : { image, imagePull: parent.imagePull, command, args, securityContext }),
      inputs: parent.inputs,
      pins: parent.pins,
      env: { ...parent.env, ...step.env },
      envFrom: [...(parent.envFrom ?? []), ...(step.envFrom ?? [])],
      secretMounts: chosen(parent.secretMounts, step.secretMounts),
      configmapMounts: chosen(parent.configmapMounts, step.configmapMounts),
      ...(parent.volumes && { volumes: chosen(parent.volumes, step.volumes), mode: parent.mode }),
      resources: step.resources ?? parent.resources,
      ulimits: parent.ulimits,
      networkPolicy: parent.networkPolicy,
      networks: parent.networks,
      restartPolicy: "Never",
    },
  }
}

export interface InitContext {
  readonly runtime: Runtime
  readonly time: Time["Service"]
  readonly starts: LimitFunction
  supply(workload: Instance): Attempt<Supplies>
  note(step: Step): void
  /** These two throw once the start is called off. */
  unlessHalted<Value>(pending: Promise<Value>): Promise<Value>
  /** Until that moment, or until the runtime has news. */
  pauseUntil(moment: number): Promise<void>
}

/** Takes one init step to its end. It goes on from what the runtime holds, so a step never runs twice at once. */
export class InitRun {
  private readonly timeout: string
  private attempt: number
  private startedAt: number | undefined

  constructor(
    private readonly step: InitStep,
    private readonly workload: Instance,
    private readonly context: InitContext,
  ) {
    const told = workload.steps?.find(({ stage }) => stage === stageOf(step.name))
    const { time } = context
    this.timeout = step.timeout && parseDuration(step.timeout) ? step.timeout : DEFAULT_TIMEOUT
    this.attempt = told?.attempt || 1
    this.startedAt = told && time.monotonic() - Math.max(0, time.now() - told.at) - told.durationMs
  }

  /** After a fault of the runtime it can be called again. */
  async finish(): Promise<void> {
    for (;;) {
      const found = await this.inspect()
      if ((!found || found.state === "unstarted") && !(await this.launch(found))) return
      this.note({ status: "Running" })
      const exit = await this.exit()
      if (exit.code === 0) return this.note({ status: "Succeeded", exitCode: 0 })
      const { message = "", exitCode } = endingAfter(exit)
      if (this.step.restartPolicy === "Never" || this.attempt >= INIT_ATTEMPTS)
        throw this.failure({ reason: "NonZeroExit", message, ...(exitCode && { exitCode }) })
      await this.waitToRetry()
      must(await this.context.runtime.remove(this.workload.id))
      this.attempt += 1
    }
  }

  private async inspect(): Promise<Workload | undefined> {
    return must(await this.context.unlessHalted(this.context.runtime.inspect(this.workload.id)))
  }

  /** False if there is no need for it. */
  private async launch(cutShort: Workload | undefined): Promise<boolean> {
    const { workload, step } = this
    const { runtime, starts, supply, unlessHalted } = this.context
    if (cutShort) must(await runtime.remove(workload.id))
    if ((step.runIf?.type ?? "freshVolume") === "freshVolume" && runtime.hasUsedVolumes?.(workload)) {
      this.note({ status: "Skipped", attempt: 0, message: "Its volumes are initialised." })
      return false
    }
    const supplies = this.unlessRefused(await unlessHalted(supply(workload)))
    this.unlessRefused(await unlessHalted(runtime.prepare(workload)))
    const path = this.attempt === 1 ? step.runIf?.path : undefined
    if (path !== undefined && this.unlessRefused(await starts(() => runtime.sees(workload, supplies, path)))) {
      this.note({ status: "Skipped", attempt: 0, message: `${path} exists.` })
      return false
    }
    const started = await starts(async () => {
      await unlessHalted(Promise.resolve())
      return runtime.start(workload, { ...supplies, localRestarts: 0 })
    })
    this.unlessRefused(started)
    return true
  }

  private get deadline(): number {
    this.startedAt ??= this.context.time.monotonic()
    return this.startedAt + (parseDuration(this.timeout) ?? 0)
  }

  private async exit(): Promise<Exit> {
    const { runtime, time, pauseUntil } = this.context
    for (;;) {
      const found = await this.inspect()
      if (found?.state !== "running") return found?.state === "ended" ? found.exit : {}
      if (time.monotonic() >= this.deadline) break
      await pauseUntil(this.deadline)
    }
    must(await runtime.stop(this.workload.id, TIMED_OUT_GRACE_MS))
    throw this.failure({ reason: "Timeout", message: `It did not end within ${this.timeout}.` })
  }

  private async waitToRetry(): Promise<void> {
    const { time, pauseUntil } = this.context
    const dueAt = time.monotonic() + delayAfter(RETRY_BACKOFF, this.attempt + 1)
    while (time.monotonic() < dueAt) await pauseUntil(dueAt)
  }

  private unlessRefused<Value>(result: Awaited<Attempt<Value>>): Value {
    if (Result.isSuccess(result) || result.failure.reason === "Unavailable") return must(result)
    const { reason, message } = result.failure
    throw this.failure({ reason: reason === "ImageUnreachable" ? reason : "RuntimeError", message })
  }

  private failure(outcome: Pick<Step, "reason" | "message" | "exitCode">): CannotStart {
    this.note({ status: "Failed", ...outcome })
    const times = this.attempt > 1 ? ` ${this.attempt} times` : ""
    const message = `The init step ${this.step.name} failed${times}. ${outcome.message}`
    return new CannotStart({ reason: "InitStepFailed", message })
  }

  private note(outcome: Pick<Step, "status"> & Partial<Step>): void {
    const now = this.context.time.monotonic()
    this.startedAt ??= now
    this.context.note({
      stage: stageOf(this.step.name),
      attempt: this.attempt,
      durationMs: now - this.startedAt,
      ...outcome,
    })
  }
}
