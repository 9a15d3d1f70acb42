import { type Backoff, delayAfter } from "../../domain/core/backoff.ts"
import type { Time } from "../ports/time.ts"

/** When something that keeps failing may next be tried, in monotonic time. */
export class Pace {
  dueAt = Number.NEGATIVE_INFINITY
  failures = 0

  constructor(
    private readonly time: Time["Service"],
    private readonly backoff: Backoff,
  ) {}

  fail(): void {
    this.failures += 1
    this.dueAt = this.time.monotonic() + delayAfter(this.backoff, this.failures)
  }

  reset(): void {
    this.failures = 0
    this.dueAt = Number.NEGATIVE_INFINITY
  }
}
