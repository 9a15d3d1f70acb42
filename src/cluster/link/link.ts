import * as Result from "effect/Result"
import type { Entropy } from "../../ports/entropy.ts"
import type { CallOptions, Link, LinkError, Method } from "../../ports/link.ts"
import type { Time } from "../../ports/time.ts"
import type { Conversation } from "./conversation.ts"
import { asLinkError, linkError } from "./errors.ts"
import type { Mode } from "./frames.ts"
import { type Handler, Handlers, type RoleOf } from "./handlers.ts"
import { converseLocally } from "./local.ts"
import { makeRemote } from "./remote.ts"
import type { Wire } from "./wire.ts"

export type { Wire }

export interface LinkOptions {
  readonly self: string
  /** Without one, the node can call only itself. */
  readonly wire?: Wire | undefined
  readonly time: Time["Service"]
  readonly entropy: Entropy["Service"]
  readonly roleOf: RoleOf
}

export const makeLink = ({ self, wire, time, entropy, roleOf }: LinkOptions): Link["Service"] & { close(): void } => {
  const handlers = new Handlers(self, roleOf)
  const remote = wire && makeRemote({ wire, time, entropy, roleOf, handlers })
  const conversations = new Set<Conversation>()
  let closed: LinkError | undefined

  const cancelled = (method: string): LinkError => closed ?? linkError("Cancelled", `${method} was cancelled`)

  const converse = (node: string, mode: Mode, method: string, request: unknown, signal?: AbortSignal): Conversation => {
    if (closed || signal?.aborted) throw cancelled(method)
    if (node === self) {
      return converseLocally(self, mode, Result.getOrThrow(handlers.find(mode, method, self)), request)
    }
    if (!remote) throw linkError("Refused", `This node has no connection to node ${node}`)
    return remote.converse(node, mode, method, request)
  }

  /** Cancels the conversation with the signal or the link, until the returned function is called. */
  const watch = (conversation: Conversation, method: string, signal: AbortSignal | undefined): (() => void) => {
    const cancel = (): void => conversation.cancel(cancelled(method))
    conversations.add(conversation)
    signal?.addEventListener("abort", cancel)
    return () => {
      conversations.delete(conversation)
      signal?.removeEventListener("abort", cancel)
    }
  }

  const call = async <Request, Answer>(
    node: string,
    { name }: Method<Request, Answer>,
    request: Request,
    { timeoutMs, signal }: CallOptions,
  ): Promise<Result.Result<Answer, LinkError>> => {
    try {
      const conversation = converse(node, "call", name, request, signal)
      const unwatch = watch(conversation, name, signal)
      const cancelTimeout = time.after(timeoutMs, () =>
        conversation.cancel(linkError("Timeout", `Node ${node} did not answer ${name} within ${timeoutMs} ms`)),
      )
      try {
        const { done, value } = await conversation.next()
        return done ? Result.fail(linkError("Failed", `Node ${node} gave no answer`)) : Result.succeed(value as Answer)
      } finally {
        cancelTimeout()
        unwatch()
        conversation.close()
      }
    } catch (thrown) {
      return Result.fail(asLinkError(thrown))
    }
  }

  async function* stream<Request, Item>(
    node: string,
    { name }: Method<Request, Item>,
    request: Request,
    signal: AbortSignal,
    input?: AsyncIterable<Uint8Array>,
  ): AsyncIterable<Item> {
    const conversation = converse(node, "stream", name, request, signal)
    const unwatch = watch(conversation, name, signal)
    try {
      for (let unsent = input; !signal.aborted && !closed; unsent = undefined) {
        const { done, value } = await conversation.next().catch((thrown) => Promise.reject(asLinkError(thrown)))
        if (done) return
        // Not sooner, since a long request travels the same way.
        if (unsent) conversation.send(unsent).catch((thrown) => conversation.cancel(asLinkError(thrown)))
        yield value as Item
      }
      // Ending quietly would pass a cut-off stream for a whole one.
      throw cancelled(name)
    } finally {
      unwatch()
      conversation.cancel(cancelled(name))
    }
  }

  return {
    self,
    call,
    stream,
    notify: (node, { name }, request) => {
      const conversation = Result.getOrUndefined(Result.try(() => converse(node, "notify", name, request)))
      if (node === self) conversation?.next().catch(() => {})
    },
    handle: (method, handler) => handlers.add("call", method, handler as Handler),
    provide: (method, source) => handlers.add("stream", method, source as Handler),
    close: () => {
      closed = linkError("Cancelled", "This node is stopping")
      for (const conversation of conversations) conversation.cancel(closed)
      remote?.close(closed)
    },
  }
}
