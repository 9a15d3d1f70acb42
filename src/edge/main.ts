import { randomBytes, timingSafeEqual } from "node:crypto"
import { createReadStream, existsSync } from "node:fs"
import { createServer, type IncomingMessage } from "node:http"
import { json } from "node:stream/consumers"
import pLimit from "p-limit"
import { startTimeOf } from "../contract/process-table.ts"
import { messageOf } from "../contract/thrown.ts"
import { writeAtomically } from "../ports/files.ts"
import { Edge } from "./edge.ts"
import { type Inherit, listenOn } from "./openings.ts"
import { edgeIn } from "./process.ts"
import {
  decode,
  encode,
  type Line,
  PROTOCOL,
  type ProcessRecord,
  RECORD_FILE,
  SUCCESSION_PATH,
  type Successor,
  TABLE_FILE,
} from "./protocol.ts"
import { handOver, inherit, SUCCESSOR_FLAG } from "./succession.ts"

// The edge process. It runs in its own folder, and takes orders on a loopback port from whoever can read its record.

const SAVE_AFTER_MS = 500
const CHECK_EVERY_MS = 1_000
const SWEEP_EVERY_MS = 30_000

/** A replaced process outlasts its DNS queries, and waits at most so long for its connections to end. */
const MIN_DRAIN_MS = 5_000
const MAX_DRAIN_MS = 60 * 60_000

const log = (message: string): void => console.error(`${new Date().toISOString()} ${message}`)

const [edition = "", flag] = process.argv.slice(2)
const edge = new Edge()
const token = randomBytes(24).toString("base64url")
const inTurn = pLimit(1)
const savingInTurn = pLimit(1)
let isSaveDue = false
let replacedAt: number | undefined

async function save(): Promise<void> {
  isSaveDue = false
  if (replacedAt !== undefined) return
  return writeAtomically(TABLE_FILE, encode(edge.table), 0o600).catch((error) =>
    log(`Cannot save: ${messageOf(error)}`),
  )
}

/** One order at a time, and none once another process has taken over. */
const whileInCharge = <Value>(act: () => Promise<Value>): Promise<Value> =>
  inTurn(() => (replacedAt === undefined ? act() : Promise.reject(new Error("It has been replaced."))))

function apply(lines: readonly Line[], from?: Inherit): Promise<unknown> {
  if (lines.length > 0 && !isSaveDue) {
    isSaveDue = true
    setTimeout(() => savingInTurn(save), SAVE_AFTER_MS)
  }
  return whileInCharge(() => edge.apply(lines, from))
}

const giveWayTo = (successor: Successor): Promise<ProcessRecord> =>
  whileInCharge(async () => {
    const record = await handOver(edge, successor)
    replacedAt = performance.now()
    await edge.retire()
    return record
  })

/** With its node's data deleted, nobody could ever stop it. Nor could they if another has taken its place unasked. */
function isOver(): boolean {
  if (!existsSync(RECORD_FILE)) return true
  if (replacedAt === undefined) return inTurn.activeCount === 0 && (edgeIn(".")?.pid ?? process.pid) !== process.pid
  return performance.now() - replacedAt > (edge.counters.openConnections > 0 ? MAX_DRAIN_MS : MIN_DRAIN_MS)
}

function isFromRune({ headers: { authorization = "" } }: IncomingMessage): boolean {
  const [given, own] = [Buffer.from(authorization), Buffer.from(token)]
  return given.length === own.length && timingSafeEqual(given, own)
}

async function obey(request: IncomingMessage): Promise<unknown> {
  if (request.method === "GET") return edge.counters
  if (request.url === SUCCESSION_PATH) return giveWayTo((await json(request)) as Successor)
  const lines = await decode(request)
  if (!request.complete) throw new Error("The update was cut off.")
  return apply(lines)
}

const control = createServer({ keepAliveTimeout: 60_000 }, (request, response) => {
  if (!isFromRune(request)) return void response.writeHead(401).end()
  obey(request).then(
    (result) => response.end(JSON.stringify(result)),
    (error) => {
      log(`Cannot obey: ${messageOf(error)}`)
      response.writeHead(500).end()
    },
  )
})

// One connection's fault must not end every other.
process.on("uncaughtException", (error) => log(error.stack ?? error.message))
// It has a channel if it is to end with `rune dev`, however that ends, and while it takes over from another.
process.on("disconnect", () => process.exit())

try {
  const { port } = await listenOn(control, { host: "127.0.0.1", port: 0 })
  if (flag === SUCCESSOR_FLAG) await apply(await decode(process.stdin), inherit)
  // A damaged table is as good as none: `rune` sends the whole of it.
  else if (existsSync(TABLE_FILE)) await apply(await decode(createReadStream(TABLE_FILE)).catch(() => []))
  const record: ProcessRecord = {
    pid: process.pid,
    startTime: startTimeOf(process.pid) ?? "",
    protocol: PROTOCOL,
    edition,
    port,
    token,
  }
  await writeAtomically(RECORD_FILE, JSON.stringify(record), 0o600)
  setInterval(() => edge.sweep(), SWEEP_EVERY_MS)
  setInterval(() => isOver() && process.exit(), CHECK_EVERY_MS)
  if (flag === SUCCESSOR_FLAG) process.removeAllListeners("disconnect").disconnect()
} catch (error) {
  log(`Cannot start: ${messageOf(error)}`)
  process.exit(1)
}
