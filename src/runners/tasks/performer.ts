import * as Result from "effect/Result"
import type { Instance, Step } from "../../../domain/instance/model.ts"
import type { Task } from "../../../domain/instance/task-spec.ts"
import { runtimeOf } from "../../../domain/instance/template.ts"
import { pause, type Time } from "../../ports/time.ts"
import { endingAfter, exitWithStatus } from "../endings.ts"
import { type Argv, readingsOf } from "../launch.ts"
import type { Attempt, Runtime, Supplies } from "../runtime.ts"
import { type Invocation, type Stray, TASK_VARIABLE } from "../sessions/execution.ts"
import { Transcript } from "./transcript.ts"

const POLL_MS = 1_000
const SHUTDOWN_TIMEOUT_SECONDS = 10

export interface Venue {
  readonly instance: Instance
  readonly runtime: Runtime
  readonly time: Time["Service"]
  readonly supply: () => Attempt<Supplies>
}

export type Outcome = Pick<Step, "status" | "reason" | "message" | "exitCode">

const trouble = (message: string): Outcome => ({ status: "Failed", reason: "RuntimeError", message })

function invocationOf({ name, script, command = "", args = [], user, workingDir }: Task): Invocation {
  const argv: Argv = script ? ["sh", "-ec", script, name] : [...(readingsOf(command)[0] ?? [command]), ...args]
  return { argv, env: { [TASK_VARIABLE]: name }, user, workdir: workingDir }
}

/** Makes the attempts at one task, never two at once: not even after a restart of rune, or of the engine. */
export class Performer {
  readonly transcript: Transcript
  private readonly invocation: Invocation
  private running: Stray | undefined
  private mayHaveStray = true
  private wasKilled = false

  constructor(
    private readonly task: Task,
    private readonly venue: Venue,
  ) {
    this.transcript = new Transcript(venue.time)
    this.invocation = invocationOf(task)
  }

  private get timeoutSeconds(): number | undefined {
    return this.task.timeoutSeconds ?? (this.task.onShutdown ? SHUTDOWN_TIMEOUT_SECONDS : undefined)
  }

  /** Waits for an attempt that we lost sight of. Its outcome cannot be known. */
  async outlastStray(closed: AbortSignal): Promise<void> {
    const { runtime, instance, time } = this.venue
    const deadline = time.monotonic() + 1000 * (this.timeoutSeconds ?? Infinity)
    while (this.mayHaveStray && !closed.aborted) {
      const found = await runtime.findStray(instance, this.invocation)
      this.running = Result.getOrUndefined(found)
      this.mayHaveStray = Result.isFailure(found) || this.running !== undefined
      if (time.monotonic() >= deadline && Result.isFailure(found)) return
      if (time.monotonic() >= deadline) await this.running?.kill().catch(() => {})
      if (this.mayHaveStray) await pause(time, POLL_MS, closed)
    }
  }

  /** There is no outcome if it could not be begun before `closed`. */
  async attempt(closed: AbortSignal): Promise<Outcome | undefined> {
    const { runtime, instance, supply, time } = this.venue
    await this.outlastStray(closed)
    if (closed.aborted) return undefined
    if (this.mayHaveStray) return trouble("Its runtime does not answer.")
    this.mayHaveStray = true
    const attached = await runtime.attach(instance, this.invocation, supply)
    if (Result.isFailure(attached)) return trouble(attached.failure.message)
    const execution = attached.success
    const kill = (): Promise<void> => execution.kill().catch(() => {})
    this.running = execution
    if (this.wasKilled) void kill()
    execution.stdin.end()
    this.transcript.listenTo(execution.stdout, "stdout")
    this.transcript.listenTo(execution.stderr, "stderr")
    const ended = new AbortController()
    const isLate = this.timeoutSeconds ? pause(time, this.timeoutSeconds * 1000, ended.signal) : undefined
    void isLate?.then((hasPassed) => (hasPassed ? kill() : undefined))
    const code = await execution.exited.catch(() => undefined)
    ended.abort()
    this.running = undefined
    if (code === undefined) return trouble("Its node lost sight of it.")
    this.mayHaveStray = false
    // A container ends what is left in it when it stops. Nothing would end what a process's task leaves behind.
    if (runtimeOf(instance.template) === "process") await kill()
    if (await isLate)
      return { status: "Failed", reason: "Timeout", message: `It did not end within ${this.timeoutSeconds} s.` }
    if (code === 0) return { status: "Succeeded", exitCode: 0 }
    return {
      status: "Failed",
      reason: "NonZeroExit",
      message: endingAfter(exitWithStatus(code)).message,
      exitCode: code,
    }
  }

  /** Ends the attempt that is under way or being begun. */
  async kill(): Promise<void> {
    this.wasKilled = true
    await this.running?.kill().catch(() => {})
  }
}
