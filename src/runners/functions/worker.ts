import { randomBytes } from "node:crypto"
import * as Result from "effect/Result"
import { MAX_LOG_BYTES, MAX_OUTPUT_BYTES } from "../../../domain/function/model.ts"
import type { Instance } from "../../../domain/instance/model.ts"
import type { Program } from "../../../domain/instance/template.ts"
import type { RunOutcome } from "../../ports/functions.ts"
import { fitForLog } from "../endings.ts"
import { must } from "../faults.ts"
import type { Runtime } from "../runtime.ts"
import type { Execution } from "../sessions/execution.ts"
import { BOOTSTRAPS } from "./bootstraps.ts"

const KILLED = 137
const NOT_FOUND = 127

/** Bytes are held as Latin-1 text, so that lengths count bytes and no character is cut between chunks. */
const decoded = (held: string): string => Buffer.from(held, "latin1").toString()

const isJson = (text: string): boolean => Result.isSuccess(Result.try(() => JSON.parse(text)))

/** The worker cannot go on, for a reason that is fit for the log. */
export class Broken extends Error {}

const tooLarge = (): Broken => new Broken("Its output is over the limit of 1 MiB.")

/** The interpreter in one instance, which loads the code once and then takes one run after another. */
export class Worker {
  private readonly mark = randomBytes(16).toString("hex")
  private execution: Execution | undefined
  private chunks: AsyncIterator<Buffer> | undefined
  private printed = ""
  /** It may also die between two runs, of something that the first left going. */
  private isAlive = false

  constructor(
    private readonly runtime: Runtime,
    private readonly instance: Instance,
    private readonly program: Program,
  ) {}

  /** What the present run has printed. */
  get logs(): string {
    return decoded(this.printed.slice(-MAX_LOG_BYTES))
  }

  async run(name: string, payload: string): Promise<RunOutcome> {
    this.printed = ""
    if (!this.isAlive) {
      const [status, error] = await this.start()
      if (status !== 0) return this.failure("The code could not be loaded.", error, true)
    }
    const [status, body] = await this.exchange(name, payload)
    const isShell = this.program.language === "shell"
    if (status !== 0)
      return isShell
        ? this.failure(`The script exited with code ${status}.`)
        : this.failure("The handler failed.", body)
    const output = isJson(body) ? body.trim() : JSON.stringify(body.replace(/\n$/, ""))
    if (Buffer.byteLength(output) > MAX_OUTPUT_BYTES) throw tooLarge()
    return { report: { status: "Succeeded" }, result: { output, logs: this.logs } }
  }

  /** If that fails, it ends with its instance. */
  kill(): void {
    this.execution?.kill().catch(() => {})
  }

  /** The interpreter ends with its input, or else with its instance. */
  close(): void {
    this.execution?.stdin.destroy()
    this.execution?.stdout.destroy()
  }

  private failure(message: string, error = "", spoilsInstance = false): RunOutcome {
    const result = { logs: this.logs, error: error.slice(0, MAX_LOG_BYTES) }
    return { report: { status: "Failed", message, spoilsInstance }, result }
  }

  private async start(): Promise<[status: number, body: string]> {
    const { language, handler = "", code } = this.program
    // On one stream, a run's log is sure to come before its answer.
    const argv = ["sh", "-c", 'exec "$@" 2>&1', "sh", ...BOOTSTRAPS[language], this.mark, handler] as const
    const inherited = async (): Promise<Result.Result<{ env: Record<string, string>; mounts: [] }>> =>
      Result.succeed({ env: {}, mounts: [] })
    this.execution = must(await this.runtime.attach(this.instance, { argv }, inherited))
    this.isAlive = true
    void this.execution.exited
      .catch(() => {})
      .finally(() => {
        this.isAlive = false
      })
    this.execution.stderr.resume()
    this.chunks = this.execution.stdout[Symbol.asyncIterator]()
    return this.exchange("load", code)
  }

  private async exchange(name: string, text: string): Promise<[status: number, body: string]> {
    this.execution?.stdin.write(`${Buffer.byteLength(text)} ${name}\n${text}`)
    const [opening, closing] = [`\n${this.mark} `, `\n${this.mark}\n`]
    while (!this.printed.includes(opening)) this.printed = this.printed.slice(-MAX_LOG_BYTES) + (await this.next())
    const at = this.printed.indexOf(opening)
    let answer = this.printed.slice(at + opening.length)
    this.printed = this.printed.slice(0, at)
    while (!answer.includes(closing)) {
      if (answer.length > MAX_OUTPUT_BYTES + 2 * closing.length) throw tooLarge()
      answer += await this.next()
    }
    return [Number.parseInt(answer, 10), decoded(answer.slice(answer.indexOf("\n") + 1, answer.indexOf(closing)))]
  }

  private async next(): Promise<string> {
    const chunk = await this.chunks?.next()
    if (chunk && !chunk.done) return chunk.value.toString("latin1")
    const code = await this.execution?.exited
    const { language } = this.program
    if (code === KILLED) throw new Broken("It was killed, most likely for going over its memory limit.")
    const hint =
      code === NOT_FOUND ? ` Does the image ${this.instance.template.image} have ${BOOTSTRAPS[language][0]}?` : ""
    throw new Broken(fitForLog(`Its process exited with code ${code}.${hint}`))
  }
}
