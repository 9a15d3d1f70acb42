import type { LinkError } from "../../ports/link.ts"

/** A call or stream as its caller sees it, whether the handler is in this process or on another node. */
export interface Conversation {
  /** Throws `LinkError`. */
  next(): Promise<IteratorResult<unknown, unknown>>
  /** Stops the other side, and fails a waiting `next`. */
  cancel(error: LinkError): void
  /** Releases a conversation that has run its course. */
  close(): void
}
