import * as Result from "effect/Result"
import { messageOf } from "../../contract/thrown.ts"
import type { Entropy } from "../../ports/entropy.ts"
import type { LinkError } from "../../ports/link.ts"
import { Budget } from "./budget.ts"
import { Exchange } from "./exchange.ts"
import {
  decodeValueOrThrow,
  encodeValueOrThrow,
  type Frame,
  MAX_CHUNK_BYTES,
  type Open,
  type ToCallee,
} from "./frames.ts"
import type { Handler, Handlers } from "./handlers.ts"

/** More than one, so that a late greeting from a dead process does not end the live one's session. */
const MAX_SESSIONS = 4
const REMEMBERED_IDS = 4096

/** Granted to one process of the peer and never again, so no request can run under two of them. */
interface Session {
  readonly boot: string
  /** The highest id seen in each residue class. A request overtaken by a whole lap is dropped like a duplicate. */
  readonly seen: number[]
  readonly exchanges: Map<number, Exchange>
}

async function* inputOf(exchange: Exchange): AsyncIterable<Uint8Array> {
  // The caller waits for credit.
  exchange.pulse()
  for (let bytes = await exchange.read(); bytes?.length; bytes = await exchange.read()) yield bytes
}

/** One peer's calls to this node. */
export class Callee {
  readonly #sessions = new Map<string, Session>()
  readonly #exchanges = new Set<Exchange>()
  readonly #budget = new Budget()

  constructor(
    private readonly peer: string,
    private readonly handlers: Handlers,
    private readonly entropy: Entropy["Service"],
    private readonly send: (frame: Frame) => void,
    private readonly peerStarted: () => void,
  ) {}

  get idle(): boolean {
    return this.#exchanges.size === 0
  }

  receive(frame: ToCallee): void {
    if (frame.kind === "hello") {
      this.send({ kind: "welcome", boot: frame.boot, session: this.#sessionOf(frame.boot) })
      return
    }
    const session = this.#sessions.get(frame.session)
    if (!session) {
      this.send({ kind: "expired", session: frame.session })
    } else if (frame.kind === "ask") {
      session.exchanges.get(frame.id)?.receive(frame.message)
    } else if (frame.id > (session.seen[frame.id % REMEMBERED_IDS] ?? 0)) {
      session.seen[frame.id % REMEMBERED_IDS] = frame.id
      void this.#serve(session, frame)
    }
  }

  tick(): void {
    for (const exchange of [...this.#exchanges]) exchange.tick()
  }

  cancel(error: LinkError): void {
    for (const exchange of [...this.#exchanges]) exchange.cancel(error)
  }

  #sessionOf(boot: string): string {
    for (const [name, session] of this.#sessions) if (session.boot === boot) return name
    const [oldest] = this.#sessions.keys()
    if (oldest && this.#sessions.size >= MAX_SESSIONS) this.#sessions.delete(oldest)
    const name = this.entropy.id()
    this.#sessions.set(name, { boot, seen: [], exchanges: new Map() })
    this.peerStarted()
    return name
  }

  async #serve(session: Session, open: Open): Promise<void> {
    const readerLeft = open.mode === "stream" ? new AbortController() : undefined
    const exchange: Exchange = new Exchange({
      peer: this.peer,
      maxValueBytes: readerLeft ? Math.max(open.size, MAX_CHUNK_BYTES) : open.size,
      startsWithCredit: true,
      transmit: (message) => this.send({ kind: "reply", session: open.session, id: open.id, message }),
      closed: () => {
        session.exchanges.delete(open.id)
        this.#exchanges.delete(exchange)
        readerLeft?.abort()
      },
    })
    const handler = this.handlers.find(open.mode, open.method, this.peer)
    if (Result.isFailure(handler)) return exchange.end("Refused", handler.failure.message)
    if (!this.#budget.reserve(open.size)) return exchange.end("Overloaded", "The node has too many calls from this one")

    session.exchanges.set(open.id, exchange)
    this.#exchanges.add(exchange)
    try {
      await this.#run(handler.success, open, exchange, readerLeft?.signal)
    } catch (thrown) {
      await exchange.end("Failed", messageOf(thrown))
    } finally {
      exchange.close()
      // Not on cancellation: a peer could otherwise pile up running handlers.
      this.#budget.release(open.size)
    }
  }

  async #run(handler: Handler, open: Open, exchange: Exchange, readerLeft: AbortSignal | undefined): Promise<void> {
    if (!open.request) exchange.pulse()
    const request = open.request ?? (await exchange.read())
    if (request?.length !== open.size) throw new Error("The request is not of its announced size")
    if (open.mode === "notify") exchange.close()

    const answer = await handler(decodeValueOrThrow(request), this.peer, readerLeft, readerLeft && inputOf(exchange))
    if (open.mode === "call") await exchange.write(encodeValueOrThrow(answer))
    if (open.mode === "stream") {
      for await (const item of answer as AsyncIterable<unknown>) await exchange.write(encodeValueOrThrow(item))
      await exchange.end("end")
    }
  }
}
