import { spawn } from "node:child_process"
import { closeSync, mkdirSync, openSync, readFileSync, rmSync } from "node:fs"
import { request } from "node:http"
import { join } from "node:path"
import { json } from "node:stream/consumers"
import { pipeline } from "node:stream/promises"
import { setTimeout as sleep } from "node:timers/promises"
import { fileURLToPath } from "node:url"
import * as Result from "effect/Result"
import { isAlive } from "../ports/process-table.ts"
import { encode, type Line, LOG_FILE, type ProcessRecord, RECORD_FILE } from "./protocol.ts"

const POLL_MS = 10
const CALL_TIMEOUT_MS = 20_000

/** The build puts it beside the binary. */
const PROGRAM = new URL("./edge.js", import.meta.url)

/** Node 24 would let short-lived objects take hundreds of megabytes. */
const FLAGS = ["--max-semi-space-size=16"]

export const edgeFolderOf = (dataDir: string): string => join(dataDir, "edge")

/** The edge process last started in this folder, by any `rune`, if it still runs. */
export function edgeIn(folder: string): ProcessRecord | undefined {
  const read = (): ProcessRecord => JSON.parse(readFileSync(join(folder, RECORD_FILE), "utf8"))
  const record = Result.getOrUndefined(Result.try(read))
  return record && isAlive(record) ? record : undefined
}

/** Resolves once it serves its table. One that is `tethered` ends when this process does. */
export async function launch(folder: string, tethered: boolean): Promise<ProcessRecord> {
  mkdirSync(folder, { recursive: true, mode: 0o700 })
  const log = openSync(join(folder, LOG_FILE), "a", 0o600)
  // The environment may hold the cluster key.
  const child = spawn(process.execPath, [...FLAGS, fileURLToPath(PROGRAM)], {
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
  throw new Error(`it did not start; see ${join(folder, LOG_FILE)}`)
}

/** It holds nothing that a clean exit would save. */
export async function terminate(folder: string): Promise<void> {
  const record = edgeIn(folder)
  if (record) Result.try(() => process.kill(record.pid, "SIGKILL"))
  while (record && isAlive(record)) await sleep(POLL_MS)
  rmSync(join(folder, RECORD_FILE), { force: true })
}

/** Sends an update and gives the status or, with no lines at all, gives the counters. */
export function call<Reply>({ port, token }: ProcessRecord, lines?: readonly Line[]): Promise<Reply> {
  return new Promise((resolve, reject) => {
    const signal = AbortSignal.timeout(CALL_TIMEOUT_MS)
    const options = {
      host: "127.0.0.1",
      port,
      method: lines ? "POST" : "GET",
      headers: { authorization: token },
      signal,
    }
    const sent = request(options, (response) => {
      if (response.statusCode === 200) return resolve(json(response) as Promise<Reply>)
      reject(new Error(`it answered ${response.resume().statusCode}`))
    })
    pipeline(encode(lines ?? []), sent.on("error", reject)).catch(reject)
  })
}
