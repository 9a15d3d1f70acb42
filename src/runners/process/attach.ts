import { once } from "node:events"
import { PassThrough, type Readable, type Writable } from "node:stream"
import { join } from "shlex"
import type { TerminalSize } from "../../../domain/session/model.ts"
import { startTimeOf } from "../../contract/process-table.ts"
import { exitOf } from "../endings.ts"
import { launchFailed } from "../faults.ts"
import type { Argv } from "../launch.ts"
import { type Execution, type Invocation, type Stray, taskMarkOf } from "../sessions/execution.ts"
import { signalGroup } from "./group.ts"
import { runOnce } from "./once.ts"
import { errorsOf, type Spawning, spawnLeader } from "./spawn.ts"
import { killFamily, processTable, readProc } from "./table.ts"
import { tool } from "./tools.ts"

const RESIZE_TIMEOUT_MS = 10_000

/** How a command runs as the instance: with its user, environment, directory and confinement. */
export type Prepare = (
  argv: Argv,
  more?: Pick<Invocation, "env" | "workdir">,
) => Promise<Pick<Spawning, "program" | "sandbox">>

/** `env` gives the usual status and words for a command that cannot be run. */
const directly = (argv: Argv): Argv => [tool("env"), "--", ...argv]

const resizing = ({ rows, columns }: TerminalSize): string[] => ["rows", String(rows), "cols", String(columns)]

/** `script` hands its command to $SHELL. The first byte of output says that the terminal is set up. */
function onTerminal(argv: Argv, size: TerminalSize): Argv {
  const line = `${join([tool("stty"), ...resizing(size)])}; printf .; exec ${join([...argv])}`
  return directly(["SHELL=/bin/sh", tool("script"), "--quiet", "--return", "--command", line, "/dev/null"])
}

/** A command is the leader of a session, which what it leaves behind in the background is not. */
export async function findStrayProcess(instanceId: string, invocation: Invocation): Promise<Stray | undefined> {
  const marks = [`RUNE_INSTANCE_ID=${instanceId}`, taskMarkOf(invocation)]
  for (const { pid } of (await processTable()).filter(({ pid, session }) => pid === session)) {
    const variables = (await readProc(pid, "environ")).split("\0")
    if (marks.every((mark) => variables.includes(mark))) return { kill: () => killFamily(pid) }
  }
  return undefined
}

export async function attachToProcess(prepare: Prepare, invocation: Invocation): Promise<Execution> {
  const { argv, terminal } = invocation
  const spawning = await prepare(terminal ? onTerminal(argv, terminal) : directly(argv), invocation)
  // Piped at once, since Node throws away what nobody is reading when a child exits.
  const [stdout, stderr] = [new PassThrough(), new PassThrough()]
  const { child, pid, exited } = await spawnLeader({ ...spawning, output: "pipe" }, (child, pid) => {
    ;(child.stdout as Readable).pipe(stdout)
    errorsOf(child).pipe(stderr)
    return { child, pid, exited: once(child, "close").then(([code, signal]) => exitOf(code, signal).code ?? 0) }
  })
  const isRunning = (): boolean => child.exitCode === null && child.signalCode === null

  async function kill(): Promise<void> {
    // Once the leader has gone, a process with its pid is a stranger.
    if (isRunning() || startTimeOf(pid) === undefined) await killFamily(pid)
    for (const pipe of child.stdio) pipe?.destroy()
    stdout.end()
    stderr.end()
  }

  if (terminal) {
    await once(stdout, "readable")
    if (String(stdout.read(1)) !== ".") {
      await kill()
      throw launchFailed("No terminal can be made for the process with util-linux's `script`. Use --no-tty.")
    }
  }
  const leader = terminal ? (await processTable()).find(({ parent }) => parent === pid)?.pid : pid

  return {
    stdin: (child.stdin as Writable).on("error", () => {}),
    stdout,
    stderr,
    exited,
    kill,
    signal: async (name) => void (leader && isRunning() && signalGroup(leader, name)),
    async resize(size) {
      const stty: Argv = [tool("stty"), "-F", `/proc/${leader}/fd/0`, ...resizing(size)]
      if (leader && isRunning()) await runOnce(await prepare(stty), RESIZE_TIMEOUT_MS)
    },
  }
}
