import * as Result from "effect/Result"
import type { LinkError, Method } from "../../ports/link.ts"
import type { Cancel } from "../../ports/time.ts"
import { linkError } from "./errors.ts"
import type { Mode } from "./frames.ts"

export type RoleOf = (node: string) => "server" | "agent" | undefined

/** A stream's handler is given a signal and its caller's input, and returns an `AsyncIterable`. */
export type Handler = (
  request: unknown,
  from: string,
  readerLeft?: AbortSignal,
  input?: AsyncIterable<Uint8Array>,
) => unknown

type Served = Pick<Method<unknown, unknown>, "name" | "callers">

/** What this node serves, and to whom. */
export class Handlers {
  readonly #calls = new Map<string, readonly [Served, Handler]>()
  readonly #streams = new Map<string, readonly [Served, Handler]>()

  constructor(
    private readonly self: string,
    private readonly roleOf: RoleOf,
  ) {}

  add(mode: Mode, method: Served, handler: Handler): Cancel {
    const table = this.#tableOf(mode)
    const entry = [method, handler] as const
    table.set(method.name, entry)
    return () => {
      if (table.get(method.name) === entry) table.delete(method.name)
    }
  }

  find(mode: Mode, name: string, from: string): Result.Result<Handler, LinkError> {
    const refuse = (why: string): Result.Result<never, LinkError> =>
      Result.fail(linkError("Refused", `Node ${this.self} ${why}`))
    const role = from === this.self ? "server" : this.roleOf(from)
    if (!role) return refuse("does not know this node")
    const entry = this.#tableOf(mode).get(name)
    if (!entry) return refuse(`does not serve ${name}`)
    const [method, handler] = entry
    if (method.callers === "servers" && role !== "server") return refuse(`serves ${name} only to servers`)
    return Result.succeed(handler)
  }

  #tableOf(mode: Mode): Map<string, readonly [Served, Handler]> {
    return mode === "stream" ? this.#streams : this.#calls
  }
}
