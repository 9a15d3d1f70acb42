import type { Time } from "../ports/time.ts"

/** Far below an election timeout, even with several such jobs taking turns. */
const SLICE_MS = 5

/** Lets a long job share the event loop: `if (pace.isDue) await pace.rest()`. */
export class Pace {
  private since: number

  constructor(private readonly time: Time["Service"]) {
    this.since = time.monotonic()
  }

  get isDue(): boolean {
    return this.time.monotonic() - this.since >= SLICE_MS
  }

  async rest(): Promise<void> {
    await new Promise<void>((resolve) => this.time.soon(resolve))
    this.since = this.time.monotonic()
  }
}
