import type { Weighed } from "../ports/replica.ts"
import type { Answer } from "../ports/submit.ts"
import { meterOverload } from "./meter.ts"
import { OVERLOADED } from "./unanswered.ts"

export interface Waiting {
  readonly submission: Weighed
  readonly answer: (answer: Answer) => void
}

const MAX_WAITING = 20_000
const MAX_WAITING_BYTES = 64 * 1024 * 1024

/** A batch stops growing at these, so that no turn of the event loop is long. */
const BATCH_COMMANDS = 500
const BATCH_BYTES = 512 * 1024

const bytesOf = ({ submission }: Waiting): number => submission.bytes ?? 0

/** Commands that wait their turn. When it is full, it answers at once that it is. */
export class Backlog<Item extends Waiting = Waiting> {
  private items: Item[] = []
  private bytes = 0

  get size(): number {
    return this.items.length
  }

  get isEmpty(): boolean {
    return this.items.length === 0
  }

  add(item: Item): void {
    if (this.items.length >= MAX_WAITING || this.bytes + bytesOf(item) > MAX_WAITING_BYTES) {
      meterOverload()
      item.answer(OVERLOADED)
    } else {
      this.items.push(item)
      this.bytes += bytesOf(item)
    }
  }

  takeBatch(): Item[] {
    let bytes = 0
    const end = this.items.findIndex((item, count) => {
      bytes += bytesOf(item)
      return count > 0 && (count === BATCH_COMMANDS || bytes > BATCH_BYTES)
    })
    return this.released(this.items.splice(0, end === -1 ? this.items.length : end))
  }

  takeWhere(isTaken: (item: Item) => boolean): Item[] {
    const taken = this.items.filter(isTaken)
    if (taken.length > 0) this.items = this.items.filter((item) => !isTaken(item))
    return this.released(taken)
  }

  private released(items: Item[]): Item[] {
    for (const item of items) this.bytes -= bytesOf(item)
    return items
  }
}
