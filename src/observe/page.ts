import type { FoundLine } from "../contract/observe.ts"
import type { Paging } from "../ports/logs.ts"
import type { Found } from "./plan.ts"

const MAX_PAGE_CHARS = 2 * 1024 * 1024

/** The first lines after a cursor, from lines that come in any order. It holds at most twice what it will give. */
export class Page {
  private lines: FoundLine[] = []
  private chars = 0
  /** Once lines have been left out, the last one that may be given. */
  last: FoundLine | undefined

  constructor(private readonly paging: Paging) {}

  isBeforeStart(id: string): boolean {
    return this.paging.cursor !== undefined && !this.precedes(this.paging.cursor, id)
  }

  isPastEnd(id: string): boolean {
    return this.last !== undefined && this.precedes(this.last.id, id)
  }

  add(line: FoundLine): void {
    if (this.isBeforeStart(line.id) || this.isPastEnd(line.id)) return
    this.lines.push(line)
    this.chars += line.text.length
    if (this.lines.length > 2 * this.paging.limit || this.chars > 2 * MAX_PAGE_CHARS) this.trim()
  }

  /** A source that has more hides what follows its last line, so the page must end there too. */
  merge({ lines, hasMore }: Found): void {
    const last = lines.at(-1)
    if (hasMore && last && !this.isPastEnd(last.id)) this.last = last
    for (const line of lines) this.add(line)
  }

  trim(): Found {
    const sorted = this.lines
      .filter(({ id }) => !this.isPastEnd(id))
      .sort((a, b) => (this.precedes(a.id, b.id) ? -1 : 1))
    this.lines = []
    this.chars = 0
    for (const line of sorted) {
      if (this.lines.length === this.paging.limit || this.chars >= MAX_PAGE_CHARS) break
      this.lines.push(line)
      this.chars += line.text.length
    }
    if (this.lines.length < sorted.length) this.last = this.lines.at(-1)
    return { lines: this.lines, hasMore: this.last !== undefined }
  }

  private precedes(one: string, other: string): boolean {
    return this.paging.isBackward ? one > other : one < other
  }
}
