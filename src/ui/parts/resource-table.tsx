import type { VNode } from "preact"
import { useMemo } from "preact/hooks"
import { parseDuration } from "../../../domain/core/duration.ts"
import type { Plural, ViewOf } from "../../../domain/kinds.ts"
import { COLUMNS, type Column as TextColumn } from "../../client/columns.ts"
import { KIND_FACTS } from "../../client/kinds.ts"
import { idOf, type View } from "../data/collection.ts"
import { useNow } from "../data/moment.ts"
import { hrefOf } from "../data/place.ts"
import { statusOf, TONES, toneOfView } from "../data/tone.ts"
import { capitalised, dateOf, titleOfKind } from "../data/words.ts"
import { Status, WhyButton } from "./marks.tsx"
import { type Column, Table } from "./table.tsx"

const SAMPLED_ROWS = 200

/** In pixels. A column of longer texts takes what room there is, and cuts them short. */
const LONG_TEXT = 160
const AGES = ["AGE", "SINCE", "UPDATED"]
const STATUSES = ["STATUS", "STATE", "PHASE"]
const ACRONYMS = ["VIP", "TLS", "SHA-256"]
const CODE = ["RUNS", "QUERY", "VIP", "ADDRESS", "ENDPOINTS", "SCHEDULE", "SHA-256", "CONDITION"]
const ISO_TIME = /^\d{4}-\d\d-\d\dT[\d:.]+Z$/

const widthFor = (characters: number, widest = 280): number => Math.min(widest, Math.ceil(characters * 7.6) + 30)

const longest = <Row,>(rows: readonly Row[], textOf: (row: Row) => string): number =>
  Math.max(0, ...[...rows.slice(0, SAMPLED_ROWS), ...rows.slice(-SAMPLED_ROWS)].map((row) => textOf(row).length))

function columnFor<Row extends View>(
  [heading, cell]: TextColumn<Row>,
  rows: readonly Row[],
  now: number,
): Column<Row>[] {
  const textOf = (row: Row): string => {
    const text = `${cell(row, now) ?? ""}`
    return ISO_TIME.test(text) ? dateOf(text) : text
  }
  const title = ACRONYMS.includes(heading) ? heading : capitalised(heading.toLowerCase().replace("-", " "))
  if (!rows.some((row) => textOf(row) !== "")) return []
  if (STATUSES.includes(heading) && rows.some(statusOf))
    return [
      {
        heading: title,
        width: 128,
        cell: (row) => <Status of={row} />,
        sortBy: (row) => TONES.indexOf(toneOfView(row)),
      },
    ]
  const wanted = widthFor(Math.max(heading.length, longest(rows, textOf)))
  const style = CODE.includes(heading) ? "mono" : undefined
  return [
    {
      heading: title,
      width: Math.min(wanted, LONG_TEXT),
      grows: wanted > LONG_TEXT,
      isMinor: true,
      cell: (row) => <span class={style}>{textOf(row)}</span>,
      sortBy: (row) => (AGES.includes(heading) ? parseDuration(textOf(row)) : cell(row, now)),
    },
  ]
}

export interface Tailoring<Row> {
  /** By the heading of the CLI's column: the columns that take its place, if any. */
  readonly instead?: Readonly<Record<string, readonly Column<Row>[]>>
}

interface Props<Kind extends Plural> extends Tailoring<ViewOf<Kind>> {
  readonly plural: Kind
  readonly rows: readonly ViewOf<Kind>[]
  readonly fills?: boolean
  readonly showsNamespace?: boolean
}

/** The columns are those of `rune get`, so a new kind has a table by itself. Empty ones are left out. */
export function ResourceTable<Kind extends Plural>(props: Props<Kind>): VNode {
  const { plural, rows, fills, showsNamespace } = props as unknown as Omit<Props<Kind>, "rows"> & {
    rows: readonly View[]
  }
  const instead = (props.instead ?? {}) as Record<string, readonly Column<View>[]>
  const now = useNow()
  const derived = useMemo(() => {
    const [, ...texts] = COLUMNS[plural] as readonly TextColumn<View>[]
    const spaces: TextColumn<View>[] =
      showsNamespace && KIND_FACTS[plural].namespaced ? [["NAMESPACE", (row) => row.namespace]] : []
    return [...spaces, ...texts].map((text) => [text[0], columnFor(text, rows, now)] as const)
  }, [plural, rows, showsNamespace, Math.floor(now / 1000)])
  const columns: Column<View>[] = [
    {
      heading: "Name",
      width: Math.max(
        130,
        widthFor(
          longest(rows, ({ name }) => name),
          Math.min(300, innerWidth - 230),
        ),
      ),
      sortBy: ({ name }) => name,
      cell: (row) => (
        <a class="primary" href={hrefOf(plural, row)}>
          {row.name}
        </a>
      ),
    },
    ...derived.flatMap(([heading, columns]) => instead[heading] ?? columns),
    { heading: "", width: 64, cell: (row) => <WhyButton plural={plural} of={row} isQuiet /> },
  ]
  return <Table label={titleOfKind(plural)} columns={columns} rows={rows} keyOf={idOf} fills={fills} />
}
