import { setMaxListeners } from "node:events"
import { dueInstant, nextInstant, type Recurrence } from "../../../domain/core/recurrence.ts"
import type { Ending, Step } from "../../../domain/instance/model.ts"
import { isRequired, recurrenceOfTask, type Task } from "../../../domain/instance/task-spec.ts"
import { DEFAULT_READY_TIMEOUT_SECONDS, runtimeOf } from "../../../domain/instance/template.ts"
import { pause } from "../../ports/time.ts"
import { fitForLog } from "../endings.ts"
import type { Readiness } from "../monitor.ts"
import type { Progress } from "../progress.ts"
import type { Line } from "../runtime.ts"
import { Waiters } from "../waiters.ts"
import { type Outcome, Performer, type Venue } from "./performer.ts"

const STARTUP_ATTEMPTS = 3
const RETRY_SECONDS = 1
/** The wall clock may be set during a long wait. */
const CLOCK_CHECK_MS = 60_000

export interface TasksOptions extends Venue {
  /** The cluster knows this run already, so the start-up tasks that it has heard of have been done. */
  readonly isAdopted: boolean
  readonly progress: Progress
  readonly onChange: () => void
}

const stageOf = ({ name }: Task): string => `task:${name}`
const isPowerOfTwo = (count: number): boolean => Number.isInteger(Math.log2(count))

/** Runs the tasks of one run of a workload. Only a change in how a task fares becomes a step, and so reaches the log. */
export class Tasks {
  /** Set once a required task has run out of attempts. */
  fatality: Ending | undefined
  private readonly performers: ReadonlyMap<Task, Performer>
  private readonly told = new Map<string, Step>()
  private readonly succeeded = new Set<string>()
  private readonly waiters = new Waiters()
  private readonly closing = new AbortController()
  private readonly startedAt: number
  private isOverdue = false
  private farewell: Promise<void> | undefined

  constructor(private readonly options: TasksOptions) {
    const { instance, isAdopted, time } = options
    const { tasks = [], readyTimeoutSeconds = DEFAULT_READY_TIMEOUT_SECONDS } = instance.template
    // Every task may be waiting on it at once.
    setMaxListeners(0, this.closing.signal)
    this.startedAt = (isAdopted ? instance.startedAt : undefined) ?? time.now()
    this.performers = new Map(tasks.map((task) => [task, new Performer(task, options)]))
    for (const step of (isAdopted && instance.steps) || []) this.told.set(step.stage, step)
    for (const task of tasks) if (this.told.get(stageOf(task))?.status === "Succeeded") this.succeeded.add(task.name)
    for (const [task, performer] of this.performers) if (!task.onShutdown) void this.keep(task, performer)
    void pause(time, this.startedAt + readyTimeoutSeconds * 1000 - time.now(), this.closing.signal).then(
      (hasPassed) => {
        this.isOverdue = hasPassed
        if (hasPassed) options.onChange()
      },
    )
  }

  /** What the probes say holds only once every required task has succeeded. */
  gate(readiness: Readiness): Readiness {
    const awaited = [...this.performers.keys()].find((task) => isRequired(task) && !this.succeeded.has(task.name))
    if (!awaited) return readiness
    const unreadiness = { message: `The task ${awaited.name} has not succeeded.`, overdue: true }
    return this.isOverdue ? { ready: false, unreadiness } : { ready: false }
  }

  outputOf(name: string, tail = Number.POSITIVE_INFINITY): readonly Line[] {
    const lines = [...this.performers].find(([task]) => task.name === name)?.[1].transcript.lines ?? []
    return lines.slice(Math.max(0, lines.length - tail))
  }

  /** Nothing more is begun. What runs goes on, as the workload does when rune stops. */
  close(): void {
    this.closing.abort()
  }

  /** Ends those that run, but for the shutdown tasks. */
  async cutShort(isSpared = (_: Task) => false): Promise<void> {
    this.close()
    const others = [...this.performers].filter(([task]) => !task.onShutdown)
    for (const [task] of others) {
      const step = this.told.get(stageOf(task))
      if (step?.status === "Running")
        this.tell(task, { ...step, status: "Skipped", message: "Its instance ended first." })
    }
    await Promise.all(others.map(([task, performer]) => isSpared(task) || performer.kill()))
  }

  /** Runs the shutdown tasks, once, one after another. */
  shutDown(withinMs = Number.POSITIVE_INFINITY): Promise<void> {
    // One that may be a container's daemon is left for them to stop, or else ends with the container.
    const isDaemon = ({ required }: Task): boolean =>
      required === false && runtimeOf(this.options.instance.template) === "container"
    this.farewell ??= this.cutShort(isDaemon).then(() => this.runShutdownTasks(withinMs))
    return this.farewell
  }

  private async runShutdownTasks(withinMs: number): Promise<void> {
    const left = new Map([...this.performers].filter(([task]) => task.onShutdown))
    const over = new AbortController()
    if (withinMs === 0) over.abort()
    void pause(this.options.time, withinMs, over.signal).then(() => {
      over.abort()
      for (const performer of left.values()) void performer.kill()
    })
    const next = (): [Task, Performer] | undefined => [...left].find(([task]) => this.mayBegin(task))
    for (let turn = next(); turn && !over.signal.aborted; turn = next()) {
      await this.perform(...turn, over.signal)
      if (!over.signal.aborted) left.delete(turn[0])
    }
    const message = over.signal.aborted ? "There was no time for it." : "A task that it depends on has not succeeded."
    for (const task of left.keys()) this.tell(task, { status: "Skipped", attempt: 0, durationMs: 0, message })
    over.abort()
  }

  private mayBegin({ dependsOn = [] }: Task): boolean {
    return dependsOn.every((name) => this.succeeded.has(name))
  }

  private async keep(task: Task, performer: Performer): Promise<void> {
    const { signal } = this.closing
    const recurrence = recurrenceOfTask(task)
    if (!recurrence && this.succeeded.has(task.name)) return
    await this.waiters.until(() => this.mayBegin(task), signal)
    if (!recurrence) return this.perform(task, performer, signal)
    await performer.outlastStray(signal)
    while (await this.reachNext(recurrence)) await this.perform(task, performer, signal)
  }

  /** Instants that passed while the task ran are skipped. An interval counts from the workload's start. */
  private async reachNext(recurrence: Recurrence): Promise<boolean> {
    const { time } = this.options
    const last = dueInstant(recurrence, this.startedAt, time.now()) ?? this.startedAt
    const next = nextInstant(recurrence, last) ?? Number.POSITIVE_INFINITY
    const { signal } = this.closing
    while (time.now() < next && !signal.aborted) await pause(time, Math.min(CLOCK_CHECK_MS, next - time.now()), signal)
    return !signal.aborted
  }

  private async perform(task: Task, performer: Performer, closed: AbortSignal): Promise<void> {
    const { time } = this.options
    const { onStartup, maxAttempts = onStartup ? STARTUP_ATTEMPTS : 1, retryBackoffSeconds = RETRY_SECONDS } = task
    const begunAt = time.monotonic()
    const stepOf = (attempt: number, outcome: Outcome): Omit<Step, "stage"> => ({
      ...outcome,
      attempt,
      durationMs: time.monotonic() - begunAt,
    })
    if (onStartup && !closed.aborted) this.tell(task, stepOf(1, { status: "Running" }))
    for (let attempt = 1; !closed.aborted; attempt++) {
      const outcome = await performer.attempt(closed)
      if (!outcome || closed.aborted) return
      if (outcome.status === "Succeeded" || attempt === maxAttempts)
        return this.conclude(task, stepOf(attempt, outcome))
      if (onStartup && isPowerOfTwo(attempt))
        this.tell(task, stepOf(attempt + 1, { status: "Running", message: outcome.message }))
      await pause(time, retryBackoffSeconds * 1000, closed)
    }
  }

  private conclude(task: Task, step: Omit<Step, "stage">): void {
    if (step.status === "Succeeded") this.succeeded.add(task.name)
    else if (isRequired(task)) {
      const times = step.attempt > 1 ? ` ${step.attempt} times` : ""
      const message = fitForLog(`The task ${task.name} failed${times}. ${step.message}`)
      this.fatality ??= { status: "Failed", reason: "TaskFailed", message }
    }
    if (this.told.get(stageOf(task))?.status !== step.status) this.tell(task, step)
    this.waiters.check()
  }

  private tell(task: Task, news: Omit<Step, "stage">): void {
    const { status, attempt, durationMs, reason, message, exitCode } = news
    const step = {
      stage: stageOf(task),
      status,
      attempt,
      durationMs,
      message,
      ...(reason && { reason }),
      ...(exitCode !== undefined && { exitCode }),
    }
    this.told.set(step.stage, step)
    this.options.progress.note(step, true)
    this.options.onChange()
  }
}
