import { execFile } from "node:child_process"
import { fileURLToPath } from "node:url"
import { promisify } from "node:util"
import { request } from "undici"
import { percentile } from "./figures.ts"

/** Stands for a serial number, in a path or a body. */
export const SERIAL = "@".repeat(12)

export const serialText = (serial: number): string => String(serial).padStart(SERIAL.length, "0")

export interface Call {
  readonly method: string
  readonly path: string
  readonly body?: string
  readonly headers?: Record<string, string>
}

export interface Run {
  readonly count: number
  readonly seconds: number
  readonly p50Ms: number
  readonly p99Ms: number
}

export const rateOf = ({ count, seconds }: Run): number => count / seconds

let lastSerial = 0

/** Sets aside numbers that no other write will use, and gives the first. */
export function freshSerials(count = 1): number {
  lastSerial += count
  return lastSerial - count + 1
}

/** Makes one call, which must succeed, and gives its answer. */
export async function send(url: string, { method, path, body, headers }: Call, serial = 0, signal?: AbortSignal) {
  const filled = (text?: string) => text?.replaceAll(SERIAL, serialText(serial))
  const response = await request(url + filled(path), { method, headers, body: filled(body), signal })
  const text = await response.body.text()
  if (response.statusCode >= 300) throw new Error(`${method} ${url}${path}: ${response.statusCode} ${text}`)
  return text === "" ? undefined : JSON.parse(text)
}

/** Keeps calls in flight until it has made `count` or `seconds` have passed. */
export async function drive(
  inFlight: number,
  { count = Number.POSITIVE_INFINITY, seconds = Number.POSITIVE_INFINITY },
  call: (turn: number) => Promise<unknown>,
): Promise<Run> {
  const latenciesMs: number[] = []
  const startedAt = performance.now()
  let turns = 0
  async function work(): Promise<void> {
    for (let sentAt = startedAt; turns < count && sentAt - startedAt < 1000 * seconds; sentAt = performance.now()) {
      await call(turns++)
      latenciesMs.push(performance.now() - sentAt)
    }
  }
  await Promise.all(Array.from({ length: inFlight }, work))
  const [p50Ms, p99Ms] = [0.5, 0.99].map((share) => percentile(latenciesMs, share))
  return { count: turns, seconds: (performance.now() - startedAt) / 1000, p50Ms, p99Ms }
}

const SCRIPT = fileURLToPath(new URL("load.lua", import.meta.url))
const SERIALS_PER_RUN = 100_000_000

/** HTTP load from `wrk`, since Node's own client would take a quarter of the cores that the servers need. */
export async function wrk(
  url: string,
  { method, path, body = "", headers = {} }: Call,
  { clients, seconds, cycle = SERIALS_PER_RUN, first = freshSerials(cycle) },
): Promise<Run> {
  const flags = ["-t1", `-c${clients}`, `-d${seconds}`, "--timeout", "30", "-s", SCRIPT]
  const args = [method, path, body, first, cycle, ...Object.entries(headers).flat()].map(String)
  const { stdout } = await promisify(execFile)("wrk", [...flags, url, "--", ...args])
  const { failures, ...run } = JSON.parse(stdout.slice(stdout.indexOf("{")))
  if (failures > 0 || run.count === 0) throw new Error(`${failures} of ${run.count} calls to ${url} failed.`)
  return run
}
