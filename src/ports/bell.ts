import type { Time } from "./time.ts"

/** Wakes one waiter. A ring that nobody waits for is lost, so check for work before waiting. */
export class Bell {
  private wake: (() => void) | undefined

  constructor(private readonly time: Time["Service"]) {}

  ring(): void {
    this.wake?.()
  }

  wait(timeoutMs: number): Promise<void> {
    return new Promise((resolve) => {
      const cancel = this.time.after(Math.ceil(timeoutMs), () => this.ring())
      this.wake = () => {
        this.wake = undefined
        cancel()
        resolve()
      }
    })
  }
}
