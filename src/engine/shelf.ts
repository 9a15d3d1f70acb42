import { Packr } from "msgpackr"
import { sortable } from "../../domain/core/table.ts"
import type { KeyRange, Shelf } from "../ports/history.ts"

const packr = new Packr({ useRecords: true })

/** Later than any entry. */
export const END = Number.MAX_SAFE_INTEGER - 1

/** Every key that has this prefix. */
export const under = (prefix: string): KeyRange => ({ gte: prefix, lt: `${prefix}~` })

/** Values of one type on a shelf, each under an index of the log. */
export class Drawer<Value> {
  constructor(
    private readonly shelf: Shelf,
    private readonly name: string,
  ) {}

  record(index: number, value: Value): readonly [string, Uint8Array] {
    return [this.key(index), packr.pack(value)]
  }

  async *scan(from: number, through: number, reverse = false): AsyncGenerator<Value> {
    for await (const bytes of this.shelf.scan({ gte: this.key(from), lt: this.key(through + 1) }, reverse))
      yield packr.unpack(bytes)
  }

  async last(through = END): Promise<Value | undefined> {
    for await (const value of this.scan(0, through, true)) return value
    return undefined
  }

  clearBefore(index: number): Promise<void> {
    return this.shelf.clear({ gte: this.key(0), lt: this.key(index) })
  }

  private key(index: number): string {
    return `${this.name}/${sortable(index)}`
  }
}
