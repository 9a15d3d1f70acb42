import { constants, performServerHandshake } from "node:http2"
import { Duplex, PassThrough, Readable } from "node:stream"
import * as Result from "effect/Result"
import type { Instance, Whereabouts } from "../../../domain/instance/model.ts"
import { type RuntimeName, runtimeOf } from "../../../domain/instance/template.ts"
import { type Problem, problem } from "../../contract/problem.ts"
import {
  HTTP2_OPTIONS,
  MAX_SESSIONS_PER_NODE,
  SESSION_WINDOW_BYTES,
  STREAM_WINDOW_BYTES,
} from "../../contract/session.ts"
import { messageOf } from "../../contract/thrown.ts"
import type { Link } from "../../ports/link.ts"
import { HoldSession, type SessionGrant } from "../../ports/session.ts"
import { type Cancel, sleep, type Time } from "../../ports/time.ts"
import type { Vault } from "../../ports/vault.ts"
import { attempt } from "../faults.ts"
import { Inputs } from "../inputs.ts"
import type { Attempt, Runtime } from "../runtime.ts"
import { decline } from "./answer.ts"
import { serveExec } from "./exec.ts"
import type { Execution, Invocation } from "./execution.ts"
import { serveForward } from "./forward.ts"

const CHECK_EVERY_MS = 1_000

interface SessionHost {
  readonly link: Link["Service"]
  readonly time: Time["Service"]
  readonly vault: Vault["Service"]
  readonly runtimes: Readonly<Record<RuntimeName, Runtime>>
}

async function locate(runtime: Runtime, { id, name }: Instance): Promise<Whereabouts> {
  const workload = await runtime.inspect(id)
  if (Result.isFailure(workload)) throw new Error(`Instance ${name} cannot be reached: ${workload.failure.message}.`)
  if (workload.success?.state !== "running") throw new Error(`Instance ${name} has stopped.`)
  return workload.success.whereabouts
}

/** Speaks HTTP/2 with the client, and gives the bytes to send it. The session lasts no longer than its workload. */
function hold(
  { time, vault }: SessionHost,
  runtime: Runtime,
  grant: SessionGrant,
  input: AsyncIterable<Uint8Array>,
  left: AbortSignal,
): Readable {
  const { instance } = grant
  const over = new AbortController()
  const whereabouts = (): Promise<Whereabouts> => locate(runtime, instance)
  const attach = (invocation: Invocation): Attempt<Execution> =>
    runtime.attach(instance, invocation, () => new Inputs(instance.id, vault).supply(instance))
  const handle =
    "exec" in grant ? serveExec(attach, grant.exec, over.signal) : serveForward(instance, grant.ports, whereabouts)

  // Room to gather many frames into one message between the nodes.
  const output = new PassThrough({ signal: left, highWaterMark: STREAM_WINDOW_BYTES })
  const wire = Duplex.from({ readable: Readable.from(input, { objectMode: false }), writable: output })
  const session = performServerHandshake(wire, HTTP2_OPTIONS)
  session
    .on("error", () => {})
    .on("connect", () => session.destroyed || session.setLocalWindowSize(SESSION_WINDOW_BYTES))
  session.on("stream", (stream, headers) => {
    stream.on("error", () => {})
    handle(stream, headers[":path"] ?? headers[":authority"] ?? "").catch((error) => decline(stream, messageOf(error)))
  })
  output.on("close", () => {
    over.abort()
    session.destroy()
  })

  async function outlive(): Promise<void> {
    while (!over.signal.aborted) {
      await whereabouts()
      await sleep(time, CHECK_EVERY_MS)
    }
  }
  outlive().catch((error) => {
    // The client is left to close, so that it can read the command's last words.
    if (!session.destroyed) session.goaway(constants.NGHTTP2_NO_ERROR, 0, Buffer.from(messageOf(error)))
    over.abort()
  })
  return output
}

export function serveSessions(node: SessionHost): Cancel {
  let open = 0
  return node.link.provide(HoldSession, async function* (grant, _, left, input): AsyncIterable<Uint8Array | Problem> {
    if (open >= MAX_SESSIONS_PER_NODE)
      return yield problem("Exhausted", `The node is at its limit of ${MAX_SESSIONS_PER_NODE} sessions.`)
    open += 1
    try {
      const runtime = node.runtimes[runtimeOf(grant.instance.template)]
      const found = await attempt(() => locate(runtime, grant.instance))
      if (Result.isFailure(found)) return yield problem("Conflict", found.failure.message)
      yield new Uint8Array()
      yield* hold(node, runtime, grant, input, left)
    } finally {
      open -= 1
    }
  })
}
