import * as Result from "effect/Result"
import type { LimitFunction } from "p-limit"
import type { Instance, Step } from "../../domain/instance/model.ts"
import type { Time } from "../ports/time.ts"
import { attempt, must } from "./faults.ts"
import { type InitContext, InitRun, stageOf, workloadFor } from "./init-steps.ts"
import type { Inputs } from "./inputs.ts"
import type { Progress } from "./progress.ts"
import type { Attempt, Image, Runtime } from "./runtime.ts"
import { Waiters } from "./waiters.ts"

/** The only moments at which a slow pull is reported. */
const PULL_NEWS_AT_MS = [1_000, 10_000, 60_000]

export interface StartupOptions {
  readonly runtime: Runtime
  readonly time: Time["Service"]
  readonly starts: LimitFunction
  readonly inputs: Inputs
  readonly progress: Progress
  /** As the view has it now. */
  readonly instance: () => Instance
  /** An init step may have a workload from now on. */
  readonly onInitStep: (workloadId: string) => void
  readonly onNews: () => void
}

/** All that comes before an instance's own workload: its inputs, its image, and its init steps. */
export class Startup {
  /** What the image's tag means here, while the rollout has no digest yet. */
  proposedDigest: string | undefined
  private readonly initRuns = new Map<string, InitRun>()
  private readonly waiters = new Waiters()
  private isHalted = false
  private hasNews = false

  constructor(private readonly options: StartupOptions) {}

  /** After a fault of the runtime it can be called again. It gives false if it was halted. */
  async run(): Attempt<boolean> {
    this.isHalted = false
    const outcome = await attempt(async () => {
      must(await this.unlessHalted(this.options.inputs.supply(this.options.instance())))
      await this.fetchImage()
      await this.runInitSteps()
      return true
    })
    this.proposedDigest = undefined
    return this.isHalted ? Result.succeed(false) : outcome
  }

  /** `run` then answers as soon as no call that changes a workload is under way. */
  halt(): void {
    this.isHalted = true
    this.waiters.check()
  }

  /** The view or a workload may have changed. */
  nudge(): void {
    this.hasNews = true
    this.waiters.check()
  }

  private async fetchImage(): Promise<void> {
    const { instance, onNews } = this.options
    const startedAt = this.options.time.monotonic()
    const pinned = instance().imageDigest
    const digest = (await this.pull(startedAt))?.digest
    if (digest === undefined || pinned !== undefined) return
    this.proposedDigest = digest
    onNews()
    await this.until(() => instance().imageDigest !== undefined)
    this.proposedDigest = undefined
    // Another node was first, and saw the tag elsewhere.
    if (instance().imageDigest !== digest) await this.pull(startedAt)
  }

  private async pull(startedAt: number): Promise<Image | undefined> {
    const { runtime, time, instance } = this.options
    const note = (outcome: Pick<Step, "status"> & Partial<Step>): void =>
      this.note({ stage: "pull", attempt: 1, durationMs: time.monotonic() - startedAt, ...outcome })
    const tell = (): void => {
      const message = runtime.progressOf?.(instance())
      if (message) note({ status: "Running", message })
    }
    const timers = PULL_NEWS_AT_MS.map((delayMs) => time.after(delayMs, tell))
    const prepared = await this.unlessHalted(runtime.prepare(instance())).finally(() => {
      for (const cancel of timers) cancel()
    })
    if (Result.isFailure(prepared) && prepared.failure.reason === "ImageUnreachable")
      note({ status: "Failed", reason: "ImageUnreachable", message: prepared.failure.message })
    const image = must(prepared)
    if (image) note({ status: image.wasPulled ? "Succeeded" : "Skipped", message: image.account })
    return image
  }

  private async runInitSteps(): Promise<void> {
    const { instance, progress, onInitStep } = this.options
    for (const step of instance().template.initSteps ?? []) {
      const stage = stageOf(step.name)
      const { status } = progress.of(stage) ?? instance().steps?.find((told) => told.stage === stage) ?? {}
      if (status === "Succeeded" || status === "Skipped") continue
      const workload = workloadFor(instance(), step)
      const run = this.initRuns.get(stage) ?? new InitRun(step, workload, this.initContext())
      this.initRuns.set(stage, run)
      onInitStep(workload.id)
      await run.finish()
    }
  }

  private initContext(): InitContext {
    const { runtime, time, starts, inputs } = this.options
    return {
      runtime,
      time,
      starts,
      supply: (workload) => inputs.supply(workload),
      note: (step) => this.note(step),
      unlessHalted: (pending) => this.unlessHalted(pending),
      pauseUntil: async (moment) => {
        const cancel = time.after(Math.ceil(moment - time.monotonic()), () => this.nudge())
        await this.until(() => this.hasNews).finally(cancel)
        this.hasNews = false
      },
    }
  }

  private note(step: Step): void {
    const { progress, onNews } = this.options
    const earlier = progress.of(step.stage)
    const isRepeat =
      earlier?.status === step.status && earlier.attempt === step.attempt && earlier.message === step.message
    if (isRepeat) return
    progress.note(step)
    onNews()
  }

  private async until(holds: () => boolean): Promise<void> {
    await this.waiters.until(() => this.isHalted || holds())
    if (this.isHalted) throw new Error("The start was called off.")
  }

  private async unlessHalted<Value>(pending: Promise<Value>): Promise<Value> {
    let isSettled = false
    void pending.then(() => {
      isSettled = true
      this.waiters.check()
    })
    await this.until(() => isSettled)
    return pending
  }
}
