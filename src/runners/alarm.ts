import type { Cancel, Time } from "../ports/time.ts"

/** Collects the moments that its owner waits for, and rings at the first. */
export class Alarm {
  private ringAt = Number.POSITIVE_INFINITY
  private cancel: Cancel | undefined

  constructor(private readonly time: Time["Service"]) {}

  clear(): void {
    this.cancel?.()
    this.cancel = undefined
    this.ringAt = Number.POSITIVE_INFINITY
  }

  /** If that moment is still to come, it is waited for. */
  reached(moment: number): boolean {
    if (moment <= this.time.monotonic()) return true
    this.ringAt = Math.min(this.ringAt, moment)
    return false
  }

  set(ring: () => void): void {
    if (Number.isFinite(this.ringAt))
      this.cancel = this.time.after(Math.ceil(this.ringAt - this.time.monotonic()), ring)
  }
}
