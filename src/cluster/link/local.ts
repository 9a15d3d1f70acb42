import type { LinkError } from "../../ports/link.ts"
import type { Conversation } from "./conversation.ts"
import { linkError, messageOf } from "./errors.ts"
import type { Mode } from "./frames.ts"
import type { Handler } from "./handlers.ts"

/** Runs a handler of this node's own, with nothing encoded or copied. */
export const converseLocally = (self: string, mode: Mode, handler: Handler, request: unknown): Conversation => {
  const readerLeft = mode === "stream" ? new AbortController() : undefined
  let items: AsyncIterator<unknown> | undefined
  let interrupt: ((error: LinkError) => void) | undefined

  const advance = async (): Promise<IteratorResult<unknown>> => {
    if (!readerLeft) return { value: await handler(request, self) }
    items ??= (handler(request, self, readerLeft.signal) as AsyncIterable<unknown>)[Symbol.asyncIterator]()
    return items.next()
  }

  return {
    next: () =>
      new Promise((resolve, reject) => {
        interrupt = reject
        // Always `Failed`: a handler that passes on another call's `Refused` has itself run.
        advance().then(resolve, (thrown) => reject(linkError("Failed", messageOf(thrown))))
      }),
    cancel: (error) => {
      interrupt?.(error)
      readerLeft?.abort()
      items?.return?.().catch(() => {})
    },
    close: () => readerLeft?.abort(),
  }
}
