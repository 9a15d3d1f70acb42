const MAX_EXCHANGES = 1024
const MAX_REQUEST_BYTES = 96 * 1024 * 1024

/** What the open exchanges with one peer may hold, in one direction. */
export class Budget {
  #exchanges = 0
  #bytes = 0

  reserve(requestBytes: number): boolean {
    if (this.#exchanges >= MAX_EXCHANGES || this.#bytes + requestBytes > MAX_REQUEST_BYTES) return false
    this.#exchanges += 1
    this.#bytes += requestBytes
    return true
  }

  release(requestBytes: number): void {
    this.#exchanges -= 1
    this.#bytes -= requestBytes
  }
}
