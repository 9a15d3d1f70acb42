import type { Column } from "../client/columns.ts"
import { printable } from "./output.ts"

export type { Column }

/** One long cell must not push every row off the screen. */
const MAX_PADDED_WIDTH = 64

/** Its columns only ever widen, so that rows printed later line up with earlier ones. */
export class Table<Row> {
  readonly #columns: readonly Column<Row>[]
  readonly #widths: number[] = []

  constructor(columns: readonly Column<Row>[]) {
    this.#columns = columns
  }

  render(rows: readonly Row[], headers = true): string {
    const body = rows.map((row) => this.#columns.map(([, cell]) => printable(String(cell(row) ?? "")) || "-"))
    const lines = headers ? [this.#columns.map(([heading]) => heading), ...body] : body
    for (const cells of lines)
      for (const [at, cell] of cells.entries())
        this.#widths[at] = Math.max(this.#widths[at] ?? 0, Math.min(cell.length, MAX_PADDED_WIDTH))
    const padded = (cells: string[]): string[] => cells.map((cell, at) => cell.padEnd(this.#widths[at] ?? 0))
    return lines.map((cells) => padded(cells).join("  ").trimEnd()).join("\n")
  }
}

export const table = <Row>(columns: readonly Column<Row>[], rows: readonly Row[]): string =>
  new Table(columns).render(rows)

export const labelsText = (labels: Readonly<Record<string, string>> = {}): string =>
  Object.entries(labels)
    .map(([key, value]) => `${key}=${value}`)
    .join(",")
