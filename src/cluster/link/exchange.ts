import type { LinkError } from "../../ports/link.ts"
import { linkError } from "./errors.ts"
import { MAX_CHUNK_BYTES, type Message, type Part } from "./frames.ts"

export const TICK_MS = 500
/** Counted in ticks, so that a pause of this process is not blamed on the peer. */
const MAX_SILENT_TICKS = 6
const WINDOW_BYTES = 1024 * 1024
/** Charged on top of each part, so that the window also bounds their number. */
const PART_OVERHEAD_BYTES = 1024
const MAX_REASON_CHARACTERS = 4096

const costOf = (part: Part): number => part.bytes.length + PART_OVERHEAD_BYTES

interface Options {
  readonly peer: string
  readonly maxValueBytes: number
  /** A caller waits for credit, since a part that overtook its `open` would be lost. */
  readonly startsWithCredit: boolean
  transmit(message: Message): void
  closed(): void
}

/** One end of a call or stream: ordered, flow-controlled values in both directions. Nothing is sent twice. */
export class Exchange {
  readonly #options: Options
  #outcome: LinkError | "finished" | undefined
  #silentTicks = 0

  #sent = 0
  #sendLimit: number
  #wakeWriter: (() => void) | undefined

  #received = 0
  #consumed = 0
  #granted = WINDOW_BYTES
  #announced = 0
  readonly #early = new Map<number, Part>()
  #earlyBytes = 0
  #chunks: Uint8Array[] = []
  #chunkBytes = 0
  readonly #values: { readonly bytes: Uint8Array; readonly endsAt: number }[] = []
  #wakeReader: (() => void) | undefined

  constructor(options: Options) {
    this.#options = options
    this.#sendLimit = options.startsWithCredit ? WINDOW_BYTES : 0
  }

  /** The next value, or `undefined` after the last. Throws `LinkError`. */
  async read(): Promise<Uint8Array | undefined> {
    for (;;) {
      const value = this.#values.shift()
      if (value) {
        this.#consume(this.#values.length === 0 ? this.#received : value.endsAt)
        return value.bytes
      }
      if (this.#outcome === "finished") return undefined
      if (this.#outcome) throw this.#outcome
      await new Promise<void>((resolve) => {
        this.#wakeReader = resolve
      })
    }
  }

  /** Resolves once the whole value is on the wire. Throws `LinkError`. */
  async write(value: Uint8Array): Promise<void> {
    let start = 0
    for (; value.length - start > MAX_CHUNK_BYTES; start += MAX_CHUNK_BYTES) {
      await this.#send("more", value.subarray(start, start + MAX_CHUNK_BYTES))
    }
    await this.#send("value", value.subarray(start))
  }

  /** Ends the exchange after everything written so far. */
  async end(kind: Exclude<Part["kind"], "more" | "value">, reason = ""): Promise<void> {
    if (!this.#outcome) await this.#send(kind, Buffer.from(reason.slice(0, MAX_REASON_CHARACTERS))).catch(() => {})
    this.close()
  }

  /** Ends the exchange now and tells the peer. */
  cancel(error: LinkError): void {
    if (!this.#outcome) this.#options.transmit({ kind: "cancel" })
    this.close(error)
  }

  close(outcome: LinkError | "finished" = "finished"): void {
    if (this.#outcome) return
    this.#outcome = outcome
    this.#wakeReader?.()
    this.#wakeWriter?.()
    this.#options.closed()
  }

  pulse(): void {
    this.#granted = this.#consumed + WINDOW_BYTES
    this.#options.transmit({ kind: "pulse", sent: this.#sent, limit: this.#granted })
  }

  tick(): void {
    const { peer } = this.#options
    this.#silentTicks += 1
    if (this.#silentTicks < MAX_SILENT_TICKS) this.pulse()
    else if (this.#announced > this.#received) this.cancel(linkError("Failed", `Data from node ${peer} was lost`))
    else this.cancel(linkError("Timeout", `Node ${peer} does not answer`))
  }

  receive(message: Message): void {
    if (message.kind === "cancel") {
      this.close(linkError("Failed", `Node ${this.#options.peer} broke off`))
    } else if (message.kind === "pulse") {
      this.#announced = Math.max(this.#announced, message.sent)
      // A pulse from beyond a gap is no sign of life, so a gap runs out like silence.
      if (this.#announced <= this.#received) this.#silentTicks = 0
      this.#sendLimit = Math.max(this.#sendLimit, message.limit)
      this.#wakeWriter?.()
    } else if (message.offset >= this.#received && !this.#early.has(message.offset)) {
      this.#reorder(message)
    }
  }

  async #send(kind: Part["kind"], bytes: Uint8Array): Promise<void> {
    while (!this.#outcome && this.#sent >= this.#sendLimit) {
      await new Promise<void>((resolve) => {
        this.#wakeWriter = resolve
      })
    }
    if (this.#outcome === "finished") throw linkError("Failed", `Node ${this.#options.peer} stopped reading`)
    if (this.#outcome) throw this.#outcome
    const part: Part = { kind, offset: this.#sent, bytes }
    this.#sent += costOf(part)
    this.#options.transmit(part)
  }

  #reorder(part: Part): void {
    if (part.offset >= this.#granted || this.#earlyBytes > 2 * WINDOW_BYTES) {
      this.cancel(linkError("Failed", `Node ${this.#options.peer} sent more than it was allowed`))
      return
    }
    this.#announced = Math.max(this.#announced, part.offset)
    this.#early.set(part.offset, part)
    this.#earlyBytes += costOf(part)
    for (let next = this.#early.get(this.#received); next && !this.#outcome; next = this.#early.get(this.#received)) {
      this.#early.delete(next.offset)
      this.#earlyBytes -= costOf(next)
      this.#received += costOf(next)
      this.#silentTicks = 0
      this.#accept(next)
    }
    // A value larger than the window can only arrive if its parts count as read.
    if (this.#values.length === 0) this.#consume(this.#received)
  }

  #accept({ kind, bytes }: Part): void {
    if (kind !== "more" && kind !== "value") {
      this.close(kind === "end" ? "finished" : linkError(kind, Buffer.from(bytes).toString()))
      return
    }
    this.#chunks.push(bytes)
    this.#chunkBytes += bytes.length
    if (this.#chunkBytes > this.#options.maxValueBytes || (kind === "more" && bytes.length < MAX_CHUNK_BYTES)) {
      this.cancel(linkError("Failed", `Node ${this.#options.peer} sent a malformed or oversized value`))
    } else if (kind === "value") {
      const whole = this.#chunks.length === 1 ? bytes : Buffer.concat(this.#chunks)
      this.#values.push({ bytes: whole, endsAt: this.#received })
      this.#chunks = []
      this.#chunkBytes = 0
      this.#wakeReader?.()
    }
  }

  #consume(offset: number): void {
    this.#consumed = offset
    if (!this.#outcome && this.#granted - offset <= WINDOW_BYTES / 2) this.pulse()
  }
}
