import { messageOf } from "../../contract/thrown.ts"
import type { LinkError } from "../../ports/link.ts"
import type { Conversation } from "./conversation.ts"
import { asLinkError, linkError } from "./errors.ts"
import type { Mode } from "./frames.ts"
import type { Handler } from "./handlers.ts"

/** Runs a handler of this node's own, with nothing encoded or copied. */
export const converseLocally = (self: string, mode: Mode, handler: Handler, request: unknown): Conversation => {
  const readerLeft = mode === "stream" ? new AbortController() : undefined
  let items: AsyncIterator<unknown> | undefined
  let interrupt: ((error: LinkError) => void) | undefined
  let failure: LinkError | undefined
  let deliver: (input: AsyncIterable<Uint8Array>) => void
  const delivered = new Promise<AsyncIterable<Uint8Array>>((resolve) => {
    deliver = resolve
  })

  const cancel = (error: LinkError): void => {
    failure ??= error
    interrupt?.(error)
    readerLeft?.abort()
    items?.return?.().catch(() => {})
  }

  async function* input(): AsyncIterable<Uint8Array> {
    try {
      yield* await delivered
    } catch (thrown) {
      cancel(asLinkError(thrown))
      throw thrown
    }
  }

  const advance = async (): Promise<IteratorResult<unknown>> => {
    if (!readerLeft) return { value: await handler(request, self) }
    items ??= (handler(request, self, readerLeft.signal, input()) as AsyncIterable<unknown>)[Symbol.asyncIterator]()
    return items.next()
  }

  return {
    next: () =>
      new Promise((resolve, reject) => {
        if (failure) return reject(failure)
        interrupt = reject
        // Always `Failed`: a handler that passes on another call's `Refused` has itself run.
        advance().then(resolve, (thrown) => reject(linkError("Failed", messageOf(thrown))))
      }),
    send: async (given) => deliver(given),
    cancel,
    close: () => readerLeft?.abort(),
  }
}
