/** Waits for conditions, which their owner has looked at again whenever something changed. */
export class Waiters {
  private readonly checks = new Set<() => void>()
  private isClosed = false

  /** Also resolves when the signal aborts, and on `close`. */
  until(holds: () => boolean, signal?: AbortSignal): Promise<void> {
    return new Promise((resolve) => {
      const check = (): void => {
        if (!this.isClosed && !signal?.aborted && !holds()) return
        this.checks.delete(check)
        signal?.removeEventListener("abort", check)
        resolve()
      }
      this.checks.add(check)
      signal?.addEventListener("abort", check)
      check()
    })
  }

  check(): void {
    for (const check of this.checks) check()
  }

  close(): void {
    this.isClosed = true
    this.check()
  }
}
