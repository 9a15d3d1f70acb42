import { randomBytes, timingSafeEqual } from "node:crypto"
import { createReadStream, existsSync } from "node:fs"
import { createServer, type IncomingMessage } from "node:http"
import pLimit from "p-limit"
import { messageOf } from "../contract/thrown.ts"
import { writeAtomically } from "../ports/files.ts"
import { startTimeOf } from "../ports/process-table.ts"
import { Edge } from "./edge.ts"
import { listenOn } from "./openings.ts"
import { edgeIn } from "./process.ts"
import { decode, encode, type Line, PROTOCOL, type ProcessRecord, RECORD_FILE, TABLE_FILE } from "./protocol.ts"

// The edge process. It runs in its own folder, and takes orders on a loopback port from whoever can read its record.

const SAVE_AFTER_MS = 500
const CHECK_EVERY_MS = 1_000
const SWEEP_EVERY_MS = 30_000

const log = (message: string): void => console.error(`${new Date().toISOString()} ${message}`)

const edge = new Edge()
const token = randomBytes(24).toString("base64url")
const inTurn = pLimit(1)
const savingInTurn = pLimit(1)
let isSaveDue = false

function save(): Promise<void> {
  isSaveDue = false
  return writeAtomically(TABLE_FILE, encode(edge.table), 0o600).catch((error) =>
    log(`Cannot save: ${messageOf(error)}`),
  )
}

function apply(lines: readonly Line[]): Promise<unknown> {
  if (lines.length > 0 && !isSaveDue) {
    isSaveDue = true
    setTimeout(() => savingInTurn(save), SAVE_AFTER_MS)
  }
  return inTurn(() => edge.apply(lines))
}

function isFromRune({ headers: { authorization = "" } }: IncomingMessage): boolean {
  const [given, own] = [Buffer.from(authorization), Buffer.from(token)]
  return given.length === own.length && timingSafeEqual(given, own)
}

async function obey(request: IncomingMessage): Promise<unknown> {
  if (request.method === "GET") return edge.counters
  const lines = await decode(request)
  if (!request.complete) throw new Error("The update was cut off.")
  return apply(lines)
}

const control = createServer({ keepAliveTimeout: 60_000 }, (request, response) => {
  if (!isFromRune(request)) return void response.writeHead(401).end()
  obey(request).then(
    (result) => response.end(JSON.stringify(result)),
    (error) => response.writeHead(500).end(messageOf(error)),
  )
})

// One connection's fault must not end every other.
process.on("uncaughtException", (error) => log(error.stack ?? error.message))
// It was started with a channel if it is to end with `rune dev`, however that ends.
process.on("disconnect", () => process.exit())

try {
  const { port } = await listenOn(control, { host: "127.0.0.1", port: 0 })
  // A damaged table is as good as none: `rune` sends the whole of it.
  if (existsSync(TABLE_FILE)) await apply(await decode(createReadStream(TABLE_FILE)).catch(() => []))
  const record: ProcessRecord = {
    pid: process.pid,
    startTime: startTimeOf(process.pid) ?? "",
    protocol: PROTOCOL,
    port,
    token,
  }
  await writeAtomically(RECORD_FILE, JSON.stringify(record), 0o600)
  setInterval(() => edge.sweep(), SWEEP_EVERY_MS)
  // With its node's data deleted, nobody could ever stop it. Nor could they if another has taken its place.
  setInterval(
    () => (!existsSync(RECORD_FILE) || (edgeIn(".") ?? record).pid !== process.pid) && process.exit(),
    CHECK_EVERY_MS,
  )
} catch (error) {
  log(`Cannot start: ${messageOf(error)}`)
  process.exit(1)
}
