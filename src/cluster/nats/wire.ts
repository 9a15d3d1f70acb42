import type { NatsConnection } from "nats"
import type { Cancel } from "../../ports/time.ts"
import type { Wire } from "../link/wire.ts"
import { linkSubject, senderOf } from "./subjects.ts"

type Receive = Parameters<Wire["listen"]>[0]

/** A wire that stays the same while connections come and go. Between them it loses what is sent. */
export class NatsWire implements Wire {
  readonly #listeners = new Set<Receive>()
  #connection: NatsConnection | undefined
  #unansweredSince: number | undefined

  constructor(private readonly self: string) {}

  /** How long ago the first message was sent after which nothing has arrived. */
  get unansweredMs(): number {
    return this.#unansweredSince === undefined ? 0 : performance.now() - this.#unansweredSince
  }

  attach(connection: NatsConnection): void {
    this.#connection = connection
    this.#unansweredSince = undefined
    connection.subscribe(linkSubject("*", this.self), {
      // The reply subject is never read: the sender chooses it, and could name one that only servers may use.
      callback: (error, message) => {
        if (error) return
        this.#unansweredSince = undefined
        for (const receive of this.#listeners) receive(senderOf(message.subject), message.data)
      },
    })
  }

  send(to: string, bytes: Uint8Array): void {
    // Anything else would change the meaning of the protocol line that it goes into.
    if (!/^[\w-]+$/.test(to) || this.#connection?.isClosed() !== false) return
    this.#unansweredSince ??= performance.now()
    this.#connection.publish(linkSubject(this.self, to), bytes)
  }

  listen(receive: Receive): Cancel {
    this.#listeners.add(receive)
    return () => void this.#listeners.delete(receive)
  }
}
