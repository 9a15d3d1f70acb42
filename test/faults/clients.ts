// Runs on the clients' host: calls the servers until its input ends, then prints the history as JSON.
import { randomInt } from "node:crypto"
import { setTimeout as sleep } from "node:timers/promises"
import { connect } from "../../src/client/index.ts"
import { directTo } from "../support/direct.ts"
import type { Operation } from "./checker.ts"

const REGISTERS = ["register-a", "register-b", "register-c"]
const BARE_CLIENTS_PER_SERVER = 2
const LIBRARY_CLIENTS = 3
const PATIENCE_MS = 4_000
const PAUSE_MS = 20

const [config, ...servers] = process.argv.slice(2)
const history: Operation[] = []
let clock = 0
let isOver = false

const readingOf = ({ description, metadata }) => ({ fate: "ok", value: description, generation: metadata.generation })
const failureOf = ({ status, fate }) => ({
  fate: status === 409 && fate !== "unknown" ? "conflict" : (fate ?? "unknown"),
})

/** Stays with one server whatever happens to it, so that a deposed leader keeps being asked. */
async function bareClient(server) {
  const { call } = await directTo(server, config)
  const send = (name, options, success) =>
    call(`/v1/namespaces/${name}`, { ...options, signal: AbortSignal.timeout(PATIENCE_MS) }).then(
      (answer) => (answer.status < 300 ? success(answer) : failureOf(answer.body)),
      ({ code }) => ({ fate: code === "ECONNREFUSED" ? "not-applied" : "unknown" }),
    )
  return {
    read: (name) => send(name, {}, ({ body }) => readingOf(body)),
    write: (name, description, ifGeneration) =>
      send(
        name,
        { method: "PUT", body: { description }, headers: ifGeneration ? { "if-match": ifGeneration } : {} },
        ({ headers }) => ({ fate: "ok", generation: Number(JSON.parse(headers.etag)) }),
      ),
  }
}

/** Retries across servers, so its writes test that a repeat takes effect once. */
async function libraryClient() {
  const client = await connect({ config, servers, timeoutMs: PATIENCE_MS })
  const failed = ({ problem }) => failureOf(problem)
  return {
    read: (name) => client.get("namespaces", name).then(readingOf, failed),
    write: (name, description, ifGeneration) =>
      client
        .apply("namespaces", { name, description }, { ifGeneration })
        .then(({ impacts }) => ({ fate: "ok", generation: impacts.at(-1).generation }), failed),
  }
}

async function work(client) {
  const seen = new Map()
  while (!isOver) {
    const register = REGISTERS[randomInt(REGISTERS.length)]
    const start = ++clock
    const intent = [
      { kind: "read" },
      { kind: "write", value: `v${start}` },
      { kind: "write", value: `v${start}`, ifGeneration: seen.get(register) },
    ][randomInt(3)]
    const outcome = await client[intent.kind](register, intent.value, intent.ifGeneration)
    history.push({ register, ...intent, ...outcome, start, end: ++clock })
    if (outcome.fate === "ok") seen.set(register, outcome.generation)
    await sleep(randomInt(outcome.fate === "ok" || outcome.fate === "conflict" ? PAUSE_MS : 10 * PAUSE_MS))
  }
}

process.stdin.resume().on("end", () => {
  isOver = true
})
const clients = await Promise.all([
  ...servers.flatMap((server) => Array.from({ length: BARE_CLIENTS_PER_SERVER }, () => bareClient(server))),
  ...Array.from({ length: LIBRARY_CLIENTS }, libraryClient),
])
await Promise.all(clients.map(work))
process.stdout.write(JSON.stringify(history))
