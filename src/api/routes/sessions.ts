import { PassThrough } from "node:stream"
import * as Effect from "effect/Effect"
import * as Result from "effect/Result"
import { commandDecoder } from "../../../domain/commands.ts"
import { findInstance } from "../../../domain/instance/decide.ts"
import { INDEX_HEADER } from "../../contract/api.ts"
import { type Problem, problem } from "../../contract/problem.ts"
import {
  COMMAND_HEADER,
  INSTANCE_HEADER,
  SESSION_PATH,
  SESSION_PROTOCOL,
  STREAM_WINDOW_BYTES,
} from "../../contract/session.ts"
import { HoldSession, type SessionGrant } from "../../ports/session.ts"
import { currentState } from "../access.ts"
import { submit } from "../admit.ts"
import { decodeWith, invalidField, parseJson } from "../input.ts"
import { nameOfNode } from "../lookup.ts"
import type { Backend, Route, Upgrade } from "../route.ts"

/** Resolves once the instance's node has taken the session. Closing the input ends it. */
async function reach(
  { engine, link }: Backend,
  grant: SessionGrant,
): Promise<Result.Result<Omit<Upgrade, "headers">, Problem>> {
  const { nodeId = "" } = grant.instance
  const left = new AbortController()
  const input = new PassThrough({ highWaterMark: STREAM_WINDOW_BYTES }).on("close", () => left.abort())
  const items = link.stream(nodeId, HoldSession, grant, left.signal, input)[Symbol.asyncIterator]()
  const node = nameOfNode(engine.state(), nodeId)
  const first = await items.next().then(
    ({ value }): Uint8Array | Problem => value,
    ({ message }: Error) => problem("NoQuorum", `Node ${node} cannot be reached: ${message}.`),
  )
  if (first instanceof Uint8Array)
    return Result.succeed({ input, output: { [Symbol.asyncIterator]: () => items as AsyncIterator<Uint8Array> } })
  input.destroy()
  await items.return?.()
  return Result.fail(first)
}

export function sessionRoutes(backend: Backend): Route[] {
  const decodeCommand = commandDecoder("user")
  return [
    {
      method: "GET",
      path: SESSION_PATH,
      summary: `Upgrade to ${SESSION_PROTOCOL}, for the StartExec or StartPortForward in the ${COMMAND_HEADER} header.`,
      handle: Effect.fnUntraced(function* ({ actor, headers }) {
        if (headers.upgrade !== SESSION_PROTOCOL)
          return yield* Effect.fail(invalidField("Upgrade", `must be ${SESSION_PROTOCOL}`))
        const given = yield* parseJson(Buffer.from(String(headers[COMMAND_HEADER] ?? ""), "base64"))
        const command = yield* Effect.fromResult(decodeWith(decodeCommand, given))
        if (command.type !== "StartExec" && command.type !== "StartPortForward")
          return yield* Effect.fail(invalidField("type", "must be StartExec or StartPortForward"))

        const { index, impacts } = yield* submit(backend, { actor, command })
        const state = yield* currentState(backend)
        const instance = impacts[0] && findInstance(state, impacts[0])
        if (!instance) return yield* Effect.fail(problem("Conflict", "The instance has just gone."))
        const grant = "exec" in command ? { instance, exec: command.exec } : { instance, ports: command.ports }
        const pipe = yield* Effect.fromResult(yield* Effect.promise(() => reach(backend, grant)))
        return { ...pipe, headers: { [INDEX_HEADER]: index, [INSTANCE_HEADER]: instance.name } }
      }),
    },
  ]
}
