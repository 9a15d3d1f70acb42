import type { LinkError } from "../../ports/link.ts"

/** A call or stream as its caller sees it, whether the handler is in this process or on another node. */
export interface Conversation {
  /** Throws `LinkError`. */
  next(): Promise<IteratorResult<unknown, unknown>>
  /** Sends a stream's input, to its end. Throws `LinkError`, or what the input throws. */
  send(input: AsyncIterable<Uint8Array>): Promise<void>
  /** Stops the other side, and fails a waiting `next`. */
  cancel(error: LinkError): void
  /** Releases a conversation that has run its course. */
  close(): void
}
