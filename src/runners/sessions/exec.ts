import type { ServerHttp2Stream } from "node:http2"
import * as Schema from "effect/Schema"
import pLimit from "p-limit"
import { type ExecSpec, TerminalSize } from "../../../domain/session/model.ts"
import { EXEC_PATHS, EXIT_HEADER, SIGNALS } from "../../contract/session.ts"
import { must } from "../faults.ts"
import type { Argv } from "../launch.ts"
import type { Attempt } from "../runtime.ts"
import { accept, answer, type StreamHandler } from "./answer.ts"
import type { Execution, Invocation } from "./execution.ts"

const SHELL: Argv = ["/bin/sh", "-c", "command -v bash >/dev/null && exec bash; exec /bin/sh"]
const END_OF_INPUT = "\u0004"

const isSize = Schema.is(TerminalSize)

/** Runs one command. When the session is `over` before the command, the command is killed. */
export function serveExec(
  attach: (invocation: Invocation) => Attempt<Execution>,
  spec: ExecSpec,
  over: AbortSignal,
): StreamHandler {
  const { command, ...settings } = spec
  const inTurn = pLimit(1)
  let started: Promise<Execution> | undefined

  async function launch(): Promise<Execution> {
    const [executable, ...args] = command
    const argv: Argv = executable === undefined ? SHELL : [executable, ...args]
    const execution = must(await attach({ ...settings, argv }))
    // Nobody is left to tell of a failure.
    const kill = (): void => void execution.kill().catch(() => {})
    if (over.aborted) kill()
    over.addEventListener("abort", kill)
    execution.exited.then(() => over.removeEventListener("abort", kill), kill)
    return execution
  }

  async function start(stream: ServerHttp2Stream): Promise<void> {
    if (started) throw new Error("A session runs its command once.")
    started = launch()
    const { stdin, stdout } = await started
    if (!accept(stream)) return
    stdout.pipe(stream)
    // A terminal has no half-close, only a key that means the same.
    if (spec.terminal) stream.on("end", () => stdin.write(END_OF_INPUT))
    // A command need not read all of its input.
    stream.pipe(stdin, { end: !spec.terminal }).on("error", () => stream.resume())
  }

  return async (stream, target) => {
    const { pathname, searchParams } = new URL(target, "http://instance")
    if (pathname === EXEC_PATHS.start) return start(stream)
    const execution = await started
    if (!execution) throw new Error("The command has not been started.")
    const signal = SIGNALS.find((name) => name === searchParams.get("name"))
    const size = { rows: Number(searchParams.get("rows")), columns: Number(searchParams.get("columns")) }
    if (pathname === EXEC_PATHS.stderr) return void (accept(stream) && execution.stderr.pipe(stream))
    if (pathname === EXEC_PATHS.wait) return answer(stream, { [EXIT_HEADER]: await execution.exited })
    if (pathname === EXEC_PATHS.signal && signal) await execution.signal(signal)
    else if (pathname === EXEC_PATHS.resize && spec.terminal && isSize(size)) await inTurn(execution.resize, size)
    else throw new Error("The session takes no such request.")
    answer(stream)
  }
}
