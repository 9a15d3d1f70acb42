import { constants } from "node:os"
import { finished } from "node:stream/promises"
import type { TerminalSize } from "../../../domain/session/model.ts"
import type { Exec } from "../../client/index.ts"
import { Failure, misuse } from "../failure.ts"
import { clientFor, type SessionOptions } from "../session.ts"
import { parseWorkload } from "../targets.ts"

const TIMED_OUT = 124
const SIGNALLED = 128
const PASSED_ON = ["SIGINT", "SIGTERM", "SIGQUIT", "SIGUSR2"] as const

interface Options extends SessionOptions {
  readonly instance?: string
  readonly workdir?: string
  readonly env?: readonly string[]
  readonly tty?: boolean
  readonly timeout?: number
}

const { stdin, stdout, stderr } = process

const terminalSize = (): TerminalSize => ({ rows: stdout.rows || 24, columns: stdout.columns || 80 })

function variableOf(pair: string): [string, string] {
  const [name = "", value = process.env[name]] = pair.split(/=(.*)/s)
  if (value === undefined) throw misuse("--env takes NAME=VALUE, or the name of a variable that is set here.")
  return [name, value]
}

/** Rejects when the user leaves: by the timeout, by the same signal twice, or by closing the output. */
function departure(session: Exec, timeoutMs: number | undefined): Promise<never> {
  return new Promise((_, reject) => {
    const leaveBy = (signal: NodeJS.Signals): void => reject(new Failure("", SIGNALLED + constants.signals[signal]))
    if (timeoutMs !== undefined)
      setTimeout(
        () => reject(new Failure("The command timed out, and is killed.", TIMED_OUT)),
        Math.min(timeoutMs, 2 ** 31 - 1),
      )
    for (const signal of PASSED_ON)
      process.once(signal, () => {
        session.signal(signal).catch(() => {})
        process.once(signal, () => leaveBy(signal))
      })
    for (const output of [stdout, stderr]) output.on("error", () => leaveBy("SIGPIPE"))
  })
}

async function statusOf(session: Exec): Promise<number> {
  stdin.pipe(session.stdin)
  session.stdout.pipe(stdout)
  session.stderr.pipe(stderr)
  await Promise.all([finished(session.stdout), finished(session.stderr)])
  return session.exited
}

export async function exec(target: string, command: readonly string[], options: Options): Promise<void> {
  const { instance, workdir, tty = stdin.isTTY && stdout.isTTY } = options
  const { kind, name } = parseWorkload(target)
  const env = Object.fromEntries([
    ...(tty ? [["TERM", process.env.TERM || "xterm"]] : []),
    ...(options.env ?? []).map(variableOf),
  ])
  const client = await clientFor(options)
  const session = await client.exec(name, {
    kind,
    instance,
    command,
    workdir,
    env,
    terminal: tty ? terminalSize() : undefined,
  })
  const isRaw = tty && stdin.isTTY
  if (isRaw) stdin.setRawMode(true)
  if (tty) stdout.on("resize", () => session.resize(terminalSize()).catch(() => {}))
  try {
    // Even a success ends this way, since an open input would keep the program alive.
    throw new Failure("", await Promise.race([statusOf(session), departure(session, options.timeout)]))
  } finally {
    if (isRaw) stdin.setRawMode(false)
    session.close()
  }
}
