import type { IngressSettings } from "../protocol.ts"
import type { Request } from "./visit.ts"

/** A body up to this size is kept while it is sent, so that it can be sent again. */
const REPLAY_BYTES = 64 * 1024

export const tooLarge = ({ maxBodyBytes }: IngressSettings): string =>
  `The request's body is over the limit of ${maxBodyBytes.toLocaleString("en-US")} bytes.\n`

/** A request's body. Each attempt reads it from the start, and the client is read no faster than the backend takes it. */
export class Upload implements AsyncIterable<Buffer> {
  private kept: Buffer[] | undefined = []
  private bytes = 0
  private readonly source: AsyncIterator<Buffer>
  private reading: Promise<Buffer | undefined> | undefined
  private readers = 0

  constructor(
    request: Request,
    private readonly limits: IngressSettings,
    private readonly refuse: (status: number, text: string) => void,
  ) {
    this.source = request.iterator({ destroyOnReturn: false })
  }

  get canReplay(): boolean {
    return this.kept !== undefined
  }

  async *[Symbol.asyncIterator](): AsyncGenerator<Buffer> {
    const reader = ++this.readers
    for (let at = 0; reader === this.readers; at++) {
      const chunk = this.kept?.[at] ?? (await this.read())
      if (chunk === undefined) return
      yield chunk
    }
    throw new Error("A later attempt has the body.")
  }

  /** Discards what a backend that has answered did not wait for, so that the connection can be used again. */
  async drain(): Promise<void> {
    this.readers++
    while (await this.read().catch(() => undefined)) this.kept = undefined
  }

  /** An attempt that was given up may still be waiting, so its successor shares the wait. */
  private read(): Promise<Buffer | undefined> {
    this.reading ??= this.next().finally(() => {
      this.reading = undefined
    })
    return this.reading
  }

  private async next(): Promise<Buffer | undefined> {
    const stall = setTimeout(this.refuse, this.limits.idleTimeoutMs, 408, "The request's body stopped arriving.\n")
    const { done, value } = await this.source.next().finally(() => clearTimeout(stall))
    if (done) return undefined
    this.bytes += value.length
    if (this.bytes > this.limits.maxBodyBytes) {
      this.refuse(413, tooLarge(this.limits))
      throw new RangeError("The body is too large.")
    }
    if (this.bytes > REPLAY_BYTES) this.kept = undefined
    this.kept?.push(value)
    return value
  }
}
