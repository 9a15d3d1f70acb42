import type { ComponentChildren, VNode } from "preact"
import { useLayoutEffect, useMemo, useRef, useState } from "preact/hooks"
import { useKeys } from "../data/keys.ts"

const SPARE_ROWS = 8
const ROWS_IN_A_CARD = 10

export interface Column<Row> {
  readonly heading: string
  /** In pixels. What is left goes to the columns that `grow`, or else to all. */
  readonly width: number
  readonly grows?: boolean
  /** A narrow screen leaves it out. */
  readonly isMinor?: boolean
  readonly cell: (row: Row) => ComponentChildren
  readonly sortBy?: (row: Row) => string | number | undefined
}

interface Props<Row> {
  readonly label: string
  readonly columns: readonly Column<Row>[]
  readonly rows: readonly Row[]
  readonly keyOf: (row: Row) => string | number
  /** It is the page's own: it takes the height that is left, and the keys j and k. */
  readonly fills?: boolean
  readonly rowHeight?: number
}

const COLLATOR = new Intl.Collator("en", { numeric: true })

function sorted<Row>(rows: readonly Row[], sortBy: Column<Row>["sortBy"], sign: number): readonly Row[] {
  if (!sortBy) return rows
  const compare = (a: string | number, b: string | number): number =>
    typeof a === "number" && typeof b === "number" ? a - b : COLLATOR.compare(`${a}`, `${b}`)
  return rows
    .map((row) => [sortBy(row) ?? "", row] as const)
    .sort(([a], [b]) => sign * compare(a, b))
    .map(([, row]) => row)
}

/** Only the rows in sight are in the document. A row's `.primary` link or button covers all of it. */
export function Table<Row>({ label, columns: all, rows, keyOf, fills, rowHeight = 40 }: Props<Row>): VNode {
  const scroller = useRef<HTMLDivElement>(null)
  const [top, setTop] = useState(0)
  const [size, setSize] = useState({ width: innerWidth, height: innerHeight })
  const [order, setOrder] = useState({ heading: "", sign: 1 })
  const [wanted, setWanted] = useState<{ readonly at: number }>()
  const ordered = useMemo(
    () => sorted(rows, all.find(({ heading }) => heading === order.heading)?.sortBy, order.sign),
    [rows, order],
  )

  useLayoutEffect(() => {
    const observer = new ResizeObserver(([entry]) => entry && setSize(entry.contentRect))
    if (scroller.current) observer.observe(scroller.current)
    return () => observer.disconnect()
  }, [])
  useLayoutEffect(() => {
    scroller.current?.querySelector<HTMLElement>(`[aria-rowindex="${(wanted?.at ?? -2) + 2}"] .primary`)?.focus()
  }, [wanted])

  function move(by: number): void {
    const row = scroller.current?.querySelector<HTMLElement>("tbody tr:focus-within")
    const at = Math.max(0, Math.min(rows.length - 1, row ? Number(row.ariaRowIndex) - 2 + by : top))
    if (Math.abs(at - top) > size.height / rowHeight + SPARE_ROWS / 2) setTop(at)
    setWanted({ at })
  }
  useKeys(fills ? { j: () => move(1), k: () => move(-1) } : {})
  function onKeyDown(event: KeyboardEvent): void {
    const by = { ArrowDown: 1, ArrowUp: -1, Home: -rows.length, End: rows.length }[event.key]
    if (by === undefined) return
    event.preventDefault()
    move(by)
  }

  const columns = [...all]
  const width = (): number => columns.reduce((sum, column) => sum + column.width, 0)
  for (const minor of all.filter(({ isMinor }) => isMinor).reverse())
    if (width() > size.width) columns.splice(columns.indexOf(minor), 1)
  const growers = columns.some(({ grows }) => grows)
    ? columns.filter(({ grows }) => grows)
    : columns.filter(({ heading }) => heading)
  const spare = Math.max(0, size.width - width()) / growers.length
  const count = Math.ceil(size.height / rowHeight) + 2 * SPARE_ROWS
  const first = Math.max(0, Math.min(top - SPARE_ROWS, rows.length - count))
  const shown = ordered.slice(first, first + count)
  const gap = (length: number): VNode => <tbody class="gap" style={{ "--height": `${length * rowHeight}px` }} />

  return (
    <div
      ref={scroller}
      class={fills ? "table fills" : "table"}
      style={{ "--row": `${rowHeight}px`, maxHeight: fills ? undefined : `${(ROWS_IN_A_CARD + 1.4) * rowHeight}px` }}
      onScroll={({ currentTarget }) => setTop(Math.floor(currentTarget.scrollTop / rowHeight))}
    >
      <table
        aria-label={label}
        aria-rowcount={rows.length + 1}
        style={{ minWidth: `${width()}px` }}
        onKeyDown={onKeyDown}
      >
        <thead>
          <tr>
            {columns.map(({ heading, width, sortBy }) => (
              <th
                key={heading}
                style={{
                  width: `${Math.floor(width + (growers.some((one) => one.heading === heading) ? spare : 0))}px`,
                }}
                aria-sort={
                  order.heading !== heading || !sortBy ? undefined : order.sign > 0 ? "ascending" : "descending"
                }
              >
                {sortBy ? (
                  <button
                    type="button"
                    onClick={() => setOrder({ heading, sign: order.heading === heading ? -order.sign : 1 })}
                  >
                    {heading}
                  </button>
                ) : (
                  heading
                )}
              </th>
            ))}
          </tr>
        </thead>
        {gap(first)}
        <tbody>
          {shown.map((row, at) => (
            <tr key={keyOf(row)} aria-rowindex={first + at + 2}>
              {columns.map(({ heading, cell }) => (
                <td key={heading}>{cell(row)}</td>
              ))}
            </tr>
          ))}
        </tbody>
        {gap(rows.length - first - shown.length)}
      </table>
    </div>
  )
}
