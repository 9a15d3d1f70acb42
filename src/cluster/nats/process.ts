import { spawn } from "node:child_process"
import {
  appendFileSync,
  closeSync,
  createReadStream,
  openSync,
  readFileSync,
  rmSync,
  statSync,
  writeFileSync,
} from "node:fs"
import { join } from "node:path"
import { text } from "node:stream/consumers"
import * as Effect from "effect/Effect"
import * as Result from "effect/Result"
import { isAlive, type ProcessId, startTimeOf } from "../../contract/process-table.ts"
import { messageOf } from "../../contract/thrown.ts"
import { NodeError } from "../../ports/node-error.ts"
import type { Identity } from "../identity/identity.ts"
import { CONFIG_FILE } from "./config.ts"
import { checkPortIsFree, isListening } from "./host.ts"

export const LOG_FILE = "nats.log"
const PID_FILE = "pid"
const START_TIME_FILE = "start-time"
const POLL_MS = 20
const START_TIMEOUT_MS = 20_000
const RELOAD_TIMEOUT_MS = 5000
const STOP_TIMEOUT_MS = 3000

export const inFolder = <A>(folder: string, act: () => A | Promise<A>): Effect.Effect<A, NodeError> =>
  Effect.tryPromise({
    try: async () => act(),
    catch: (error) =>
      new NodeError({
        message: `Cannot run NATS in ${folder}: ${messageOf(error)}. Check the folder's owner and free space.`,
      }),
  })

/** Whether `probe` came true in time. It counts attempts, so a pause of this process does not use up the time. */
const within = Effect.fnUntraced(function* (timeoutMs: number, probe: Effect.Effect<boolean>) {
  for (let waitedMs = 0; waitedMs < timeoutMs; waitedMs += POLL_MS) {
    if (yield* probe) return true
    yield* Effect.sleep(POLL_MS)
  }
  return false
})

const signal = (nats: ProcessId, name: NodeJS.Signals): void =>
  void Result.try(() => isAlive(nats) && process.kill(nats.pid, name))

/** Gives a reader of what NATS logs from now on. */
const followLog = (folder: string): Effect.Effect<Effect.Effect<string>, NodeError> =>
  inFolder(folder, () => {
    const path = join(folder, LOG_FILE)
    appendFileSync(path, "", { mode: 0o600 })
    const start = statSync(path).size
    return Effect.promise(() => text(createReadStream(path, { start })).catch(() => ""))
  })

/** The NATS server last started in this folder, by any process, if it still runs. */
export const runningIn = (folder: string): ProcessId | undefined => {
  const read = (file: string): string => readFileSync(join(folder, file), "utf8").trim()
  const nats = Result.getOrUndefined(
    Result.try(() => ({ pid: Number(read(PID_FILE)), startTime: read(START_TIME_FILE) })),
  )
  return nats && nats.pid > 1 && isAlive(nats) ? nats : undefined
}

const launch = (program: string, folder: string): ProcessId | undefined => {
  const log = openSync(join(folder, LOG_FILE), "a", 0o600)
  const child = spawn(program, ["--config", join(folder, CONFIG_FILE)], {
    cwd: folder,
    detached: true,
    stdio: ["ignore", log, log],
  })
  closeSync(log)
  child.on("error", () => {}).unref()
  const { pid } = child
  const startTime = pid && startTimeOf(pid)
  if (!pid || !startTime) return undefined
  try {
    // At once, because a server that nobody recorded would hold the ports for good.
    writeFileSync(join(folder, START_TIME_FILE), `${startTime}\n`)
    writeFileSync(join(folder, PID_FILE), `${pid}\n`)
  } catch (error) {
    child.kill("SIGKILL")
    throw error
  }
  return { pid, startTime }
}

export const stop = Effect.fnUntraced(function* (folder: string): Effect.fn.Return<void> {
  const nats = runningIn(folder)
  if (nats) {
    const gone = within(
      STOP_TIMEOUT_MS,
      Effect.sync(() => !isAlive(nats)),
    )
    signal(nats, "SIGTERM")
    if (!(yield* gone)) signal(nats, "SIGKILL")
    if (!(yield* gone)) return
  }
  Result.try(() => rmSync(join(folder, PID_FILE)))
})

export const start = Effect.fnUntraced(function* (
  program: string,
  folder: string,
  { address, ports }: Identity,
): Effect.fn.Return<ProcessId, NodeError> {
  yield* checkPortIsFree(address, ports.nats)
  yield* checkPortIsFree(address, ports.route)
  const output = yield* followLog(folder)
  const nats = yield* inFolder(folder, () => launch(program, folder))
  if (nats) {
    // The route port opens last.
    const settled = Effect.map(isListening(address, ports.route), (listening) => listening || !isAlive(nats))
    if ((yield* within(START_TIMEOUT_MS, settled)) && isAlive(nats)) return nats
  }
  yield* stop(folder)
  const lastLine = (yield* output).trim().split("\n").at(-1) || "it printed nothing"
  const message = `${program} did not start: ${lastLine}. Version 2.9 or later is needed; see ${join(folder, LOG_FILE)}.`
  return yield* new NodeError({ message })
})

/** Whether the server took its new files. It refuses a changed address, and says so only in its log. */
export const reload = Effect.fnUntraced(function* (
  folder: string,
  nats: ProcessId,
): Effect.fn.Return<boolean, NodeError> {
  const output = yield* followLog(folder)
  signal(nats, "SIGHUP")
  const verdict = /(Reloaded|Failed to reload) server configuration/
  yield* within(
    RELOAD_TIMEOUT_MS,
    Effect.map(output, (lines) => verdict.test(lines) || !isAlive(nats)),
  )
  return verdict.exec(yield* output)?.[1] === "Reloaded"
})
