import * as Context from "effect/Context"
import * as Data from "effect/Data"
import type * as Result from "effect/Result"
import type { Cancel } from "./time.ts"

export class LinkError extends Data.TaggedError("LinkError")<{
  /** After `Refused` and `Overloaded` the handler has not run. After the others it may have. */
  readonly reason: "Refused" | "Overloaded" | "Timeout" | "Cancelled" | "Failed"
  readonly message: string
}> {}

/** Names a procedure on another node, and who may call it. */
export interface Method<Request, Answer> {
  readonly name: string
  /** A handler open to `nodes` takes input from agents, and must decode it before trusting its type. */
  readonly callers: "servers" | "nodes"
  readonly types?: (request: Request) => [Request, Answer]
}

export interface CallOptions {
  readonly timeoutMs: number
  readonly signal?: AbortSignal
}

/** The only way that one node talks to another outside Raft. Calls to the node's own id stay in process. */
export class Link extends Context.Service<
  Link,
  {
    readonly self: string
    /** Sends without waiting. It may be lost. */
    notify<Request>(node: string, method: Method<Request, void>, request: Request): void
    /** Runs the handler at most once. */
    call<Request, Answer>(
      node: string,
      method: Method<Request, Answer>,
      request: Request,
      options: CallOptions,
    ): Promise<Result.Result<Answer, LinkError>>
    /**
     * Items arrive in order and no faster than they are read. A gap or a silent peer throws `LinkError`.
     * `input` flows the other way on the same terms, once the first item has come. Its failure cancels the stream.
     */
    stream<Request, Item>(
      node: string,
      method: Method<Request, Item>,
      request: Request,
      signal: AbortSignal,
      input?: AsyncIterable<Uint8Array>,
    ): AsyncIterable<Item>
    /** Serves `notify` and `call`. `from` is authenticated by the wire. */
    handle<Request, Answer>(
      method: Method<Request, Answer>,
      handler: (request: Request, from: string) => Answer | Promise<Answer>,
    ): Cancel
    /** Serves `stream`. The signal aborts when the reader leaves. A source that reads `input` must first give an item. */
    provide<Request, Item>(
      method: Method<Request, Item>,
      source: (
        request: Request,
        from: string,
        signal: AbortSignal,
        input: AsyncIterable<Uint8Array>,
      ) => AsyncIterable<Item>,
    ): Cancel
  }
>()("runelog/Link") {}
