import { randomUUID } from "node:crypto"
import { once } from "node:events"
import { type Duplex, PassThrough } from "node:stream"
import type Docker from "dockerode"
import * as Result from "effect/Result"
import { same } from "../../../domain/core/same.ts"
import type { TerminalSize } from "../../../domain/session/model.ts"
import type { Signal } from "../../contract/session.ts"
import { sleep, type Time } from "../../ports/time.ts"
import { killFamily, readProc } from "../process/table.ts"
import { type Execution, type Invocation, type Stray, taskMarkOf } from "../sessions/execution.ts"
import { inTime, tolerate } from "./engine.ts"
import { type Frame, framesIn, STDERR, STDOUT } from "./frames.ts"

const POLL_MS = 20
const STALL_POLL_MS = 250
const MAX_LAST_WORDS_BYTES = 8 * 1024 * 1024

const SIGNAL_MARKED = 'cd /proc; for pid in [0-9]*; do grep -qs "$1" $pid/environ && kill -s "$2" $pid; done'

/**
 * The engine has no call that signals an exec. Root on the engine's own host does it directly. Anyone else needs a
 * shell in the container, which finds the command by a mark in its environment.
 */
async function signalExec(container: Docker.Container, exec: Docker.Exec, mark: string, name: Signal): Promise<void> {
  const { Pid, Running, ContainerID } = await exec.inspect(inTime())
  if (!Running) return
  const isHere = (await readProc(Pid, "cgroup")).includes(ContainerID)
  if (isHere && Result.isSuccess(Result.try(() => process.kill(-Pid, 0))))
    return name === "SIGKILL" ? killFamily(Pid) : void process.kill(-Pid, name)
  const Cmd = ["/bin/sh", "-c", SIGNAL_MARKED, "sh", mark, name.replace("SIG", "")]
  await (await container.exec({ Cmd, ...inTime() })).start({ Detach: true, ...inTime() })
}

/** The engine lists a container's execs with their commands, but not with their environments. */
export async function findStrayExec(
  docker: Docker,
  container: Docker.Container,
  invocation: Invocation,
): Promise<Stray | undefined> {
  for (const id of (await container.inspect(inTime())).ExecIDs ?? []) {
    const exec = docker.getExec(id)
    // One that has ended since may be gone.
    const { Running, ProcessConfig } = (await exec.inspect(inTime()).catch(tolerate(404))) ?? {}
    if (Running && same([ProcessConfig?.entrypoint, ...(ProcessConfig?.arguments ?? [])], invocation.argv))
      return { kill: () => signalExec(container, exec, taskMarkOf(invocation), "SIGKILL") }
  }
  return undefined
}

async function* asOneChannel(chunks: AsyncIterable<Buffer>): AsyncIterable<readonly Frame[]> {
  for await (const bytes of chunks) yield [{ channel: STDOUT, bytes }]
}

export async function attachToContainer(
  container: Docker.Container,
  { argv, env = {}, workdir, terminal, user }: Invocation,
  time: Time["Service"],
): Promise<Execution> {
  const mark = `RUNE_SESSION_ID=${randomUUID()}`
  const screen = { Tty: terminal !== undefined, ConsoleSize: terminal && [terminal.rows, terminal.columns] }
  const exec = await container.exec({
    Cmd: [...argv],
    Env: [...Object.entries(env).map(([name, value]) => `${name}=${value}`), mark],
    WorkingDir: workdir,
    User: user,
    AttachStdin: true,
    AttachStdout: true,
    AttachStderr: true,
    ...screen,
    ...inTime(),
  } as Docker.ExecCreateOptions)
  const socket: Duplex = await exec.start({ hijack: true, stdin: true, Tty: screen.Tty })
  socket.on("error", () => {})
  const [stdout, stderr] = [new PassThrough(), new PassThrough()]
  const inspect = (): Promise<Docker.ExecInspectInfo> => exec.inspect(inTime())
  let hasEnded = false

  /** The engine drops the unread output of an ended command, or stalls the container's other execs, so we read ahead. */
  async function waitForRoom(output: PassThrough): Promise<void> {
    const isFull = (): boolean => (hasEnded ? output.writableLength > MAX_LAST_WORDS_BYTES : output.writableNeedDrain)
    while (isFull() && !output.destroyed)
      await once(output, "drain", { signal: AbortSignal.timeout(STALL_POLL_MS) }).catch(async () => {
        // A newer engine does not answer during those seconds.
        hasEnded = await exec.inspect(inTime(2 * STALL_POLL_MS)).then(
          ({ ExitCode }) => ExitCode !== null,
          () => true,
        )
      })
  }

  async function relay(): Promise<number> {
    try {
      for await (const frames of terminal ? asOneChannel(socket) : framesIn(socket))
        for (const { channel, bytes } of frames) {
          const output = channel === STDERR ? stderr : stdout
          if (!output.write(bytes)) await waitForRoom(output)
        }
    } finally {
      stdout.end()
      stderr.end()
    }
    for (let pauseMs = POLL_MS; ; pauseMs = STALL_POLL_MS) {
      const { ExitCode } = await inspect()
      if (ExitCode !== null) return ExitCode
      await sleep(time, pauseMs)
    }
  }

  const exited = relay()
  exited.catch(() => {})
  const resize = async ({ rows, columns }: TerminalSize): Promise<void> =>
    void (await exec.resize({ h: rows, w: columns, ...inTime() }))
  // The engine answers before the command has started, and one that ends at once cannot be resized.
  for (let state = await inspect(); !state.Pid && state.ExitCode === null; state = await inspect())
    await sleep(time, POLL_MS)
  if (terminal) await resize(terminal).catch(() => {})

  return {
    stdin: socket,
    stdout,
    stderr,
    exited,
    resize,
    signal: (name) => signalExec(container, exec, mark, name),
    kill: () => signalExec(container, exec, mark, "SIGKILL"),
  }
}
