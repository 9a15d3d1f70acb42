import type { LinkError } from "../../ports/link.ts"
import type { Time } from "../../ports/time.ts"
import { Budget } from "./budget.ts"
import { linkError } from "./errors.ts"
import { Exchange } from "./exchange.ts"
import { type Frame, MAX_CHUNK_BYTES, MAX_VALUE_BYTES, type Mode, type ToCaller } from "./frames.ts"

/**
 * A request sent under a session that a restart has ended must fail, because the old process may have run it.
 * Asking again after this much quiet makes that rare, and costs a busy link nothing.
 */
const SESSION_TRUSTED_MS = 1000

interface Outgoing {
  readonly id: number
  readonly mode: Mode
  readonly method: string
  readonly request: Uint8Array
  readonly exchange: Exchange
  /** Unset until the request has been sent. */
  session?: string
}

/** This node's calls to one peer. */
export class Caller {
  readonly #outgoing = new Map<number, Outgoing>()
  readonly #budget = new Budget()
  #nextId = 1
  #session: string | undefined
  #heardAt = 0
  #greeting = false

  constructor(
    private readonly peer: string,
    /** Unique to this object, whose ids start over. */
    private readonly boot: string,
    private readonly time: Time["Service"],
    private readonly send: (frame: Frame) => void,
  ) {}

  get idle(): boolean {
    return this.#outgoing.size === 0
  }

  /** Throws `LinkError`. */
  open(mode: Mode, method: string, request: Uint8Array): Exchange {
    if (!this.#budget.reserve(request.length)) {
      throw linkError("Overloaded", `Too many calls are waiting for node ${this.peer}`)
    }
    const id = this.#nextId++
    const exchange: Exchange = new Exchange({
      peer: this.peer,
      maxValueBytes: MAX_VALUE_BYTES,
      startsWithCredit: false,
      transmit: (message) => {
        if (outgoing.session) this.send({ kind: "ask", session: outgoing.session, id, message })
      },
      closed: () => {
        this.#outgoing.delete(id)
        this.#budget.release(request.length)
      },
    })
    const outgoing: Outgoing = { id, mode, method, request, exchange }
    this.#outgoing.set(id, outgoing)

    // A notification may be lost anyway, and regular ones should not each pay for a greeting.
    const trusted = mode === "notify" || this.time.monotonic() - this.#heardAt < SESSION_TRUSTED_MS
    if (this.#session && trusted) this.#start(outgoing, this.#session)
    else if (!this.#greeting) this.#greet()
    return exchange
  }

  receive(frame: ToCaller): void {
    switch (frame.kind) {
      case "reply": {
        if (frame.session === this.#session) this.#heardAt = this.time.monotonic()
        const outgoing = this.#outgoing.get(frame.id)
        if (outgoing?.session === frame.session) outgoing.exchange.receive(frame.message)
        return
      }
      case "welcome":
        if (frame.boot !== this.boot || !this.#greeting) return
        this.#greeting = false
        this.#session = frame.session
        this.#heardAt = this.time.monotonic()
        for (const outgoing of this.#under(undefined)) this.#start(outgoing, frame.session)
        return
      case "unwelcome":
        if (frame.boot !== this.boot) return
        this.#greeting = false
        this.#fail(undefined, linkError("Refused", `Node ${this.peer} does not know this node`))
        return
      case "expired":
        if (frame.session === this.#session) this.forgetSession()
        this.#fail(frame.session, linkError("Failed", `Node ${this.peer} has restarted`))
    }
  }

  forgetSession(): void {
    this.#session = undefined
  }

  tick(): void {
    for (const { exchange } of [...this.#outgoing.values()]) exchange.tick()
    this.#greeting = false
    if (this.#under(undefined).length > 0) this.#greet()
  }

  cancel(error: LinkError): void {
    for (const { exchange } of [...this.#outgoing.values()]) exchange.cancel(error)
  }

  #greet(): void {
    this.#greeting = true
    this.send({ kind: "hello", boot: this.boot })
  }

  #start(outgoing: Outgoing, session: string): void {
    const { id, mode, method, request, exchange } = outgoing
    const fits = request.length <= MAX_CHUNK_BYTES
    const written = (): void => {
      if (mode === "notify") exchange.close()
    }
    outgoing.session = session
    this.send({ kind: "open", session, id, mode, method, size: request.length, request: fits ? request : null })
    if (fits) written()
    // A write fails only with its exchange, whose reader is told.
    else exchange.write(request).then(written, () => {})
  }

  #under(session: string | undefined): Outgoing[] {
    return [...this.#outgoing.values()].filter((outgoing) => outgoing.session === session)
  }

  #fail(session: string | undefined, error: LinkError): void {
    for (const { exchange } of this.#under(session)) exchange.close(error)
  }
}
