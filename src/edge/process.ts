import { spawn } from "node:child_process"
import { hash } from "node:crypto"
import { closeSync, mkdirSync, openSync, readFileSync, rmSync } from "node:fs"
import { request } from "node:http"
import { join } from "node:path"
import { json } from "node:stream/consumers"
import { pipeline } from "node:stream/promises"
import { setTimeout as sleep } from "node:timers/promises"
import { fileURLToPath } from "node:url"
import * as Result from "effect/Result"
import { isAlive } from "../contract/process-table.ts"
import { VERSION } from "../contract/version.ts"
import { demotionIn } from "./demotion.ts"
import {
  encode,
  type Line,
  type ProcessRecord,
  RECORD_FILE,
  SUCCESSION_PATH,
  type Successor,
  TABLE_FILE,
} from "./protocol.ts"

const POLL_MS = 10
const CALL_TIMEOUT_MS = 20_000

/** The build puts it beside the binary. */
const PROGRAM = fileURLToPath(new URL("./edge.js", import.meta.url))

/** Node 24 would let short-lived objects take hundreds of megabytes. */
const FLAGS = ["--max-semi-space-size=16"]

export const edgeFolderOf = (dataDir: string): string => join(dataDir, "edge")

/** Beside the folder: `rune` writes it as root, so it must not be where the process could put a link in its place. */
export const logFileOf = (folder: string): string => `${folder}.log`

let edition: string | undefined

/** Tells the process that this `rune` would start from any other. */
export function ownEdition(): string {
  edition ??= `${VERSION}-${hash("sha256", readFileSync(PROGRAM)).slice(0, 12)}-node${process.versions.node}`
  return edition
}

const ownCommand = (): Successor["command"] => [process.execPath, ...FLAGS, PROGRAM, ownEdition()]

/** The edge process last started in this folder, by any `rune`, if it still runs. */
export function edgeIn(folder: string): ProcessRecord | undefined {
  const read = (): ProcessRecord => JSON.parse(readFileSync(join(folder, RECORD_FILE), "utf8"))
  const record = Result.getOrUndefined(Result.try(read))
  return record?.startTime && isAlive(record) ? record : undefined
}

/** Resolves once it serves its table. One that is `tethered` ends when this process does. */
export async function launch(
  folder: string,
  tethered: boolean,
  warn: (message: string) => void,
): Promise<ProcessRecord> {
  mkdirSync(folder, { recursive: true, mode: 0o700 })
  const [program = "", ...args] = [...(await demotionIn(folder, PROGRAM, warn)), ...ownCommand()]
  const log = openSync(logFileOf(folder), "a", 0o600)
  // The environment may hold the cluster key.
  const child = spawn(program, args, {
    cwd: folder,
    env: {},
    detached: true,
    stdio: ["ignore", log, log, tethered ? "ipc" : "ignore"],
  })
  closeSync(log)
  child.on("error", () => {}).unref()
  while (child.pid !== undefined && child.exitCode === null && child.signalCode === null) {
    const record = edgeIn(folder)
    if (record?.pid === child.pid) return record
    await sleep(POLL_MS)
  }
  throw new Error(`it did not start; see ${logFileOf(folder)}`)
}

/** It holds nothing that a clean exit would save. */
export async function terminate(folder: string): Promise<void> {
  const record = edgeIn(folder)
  if (record) Result.try(() => process.kill(record.pid, "SIGKILL"))
  while (record && isAlive(record)) await sleep(POLL_MS)
  rmSync(join(folder, RECORD_FILE), { force: true })
}

/** Ends it for good: no later `rune` starts one from its table. */
export async function dismiss(folder: string): Promise<void> {
  await terminate(folder)
  rmSync(join(folder, TABLE_FILE), { force: true })
}

/** Has it hand over to the process that this `rune` would start, and gives that one's record. */
export const replace = (record: ProcessRecord): Promise<ProcessRecord> =>
  send(record, SUCCESSION_PATH, [JSON.stringify({ command: ownCommand() } satisfies Successor)])

/** Sends an update and gives the status or, with no lines at all, gives the counters. */
export const call = <Reply>(record: ProcessRecord, lines?: readonly Line[]): Promise<Reply> =>
  send(record, "/", lines && encode(lines))

function send<Reply>(
  { port, token }: ProcessRecord,
  path: string,
  body?: Iterable<string> | AsyncIterable<Uint8Array>,
): Promise<Reply> {
  return new Promise((resolve, reject) => {
    const signal = AbortSignal.timeout(CALL_TIMEOUT_MS)
    const options = {
      host: "127.0.0.1",
      port,
      path,
      method: body ? "POST" : "GET",
      headers: { authorization: token },
      signal,
    }
    const sent = request(options, (response) => {
      if (response.statusCode === 200) return resolve(json(response) as Promise<Reply>)
      reject(new Error(`it answered ${response.resume().statusCode}`))
    })
    pipeline(body ?? [], sent.on("error", reject)).catch(reject)
  })
}
