import { type Command, InvalidArgumentError, Option } from "commander"
import { wholeNumber } from "./flags.ts"
import { note } from "./output.ts"

interface Condition {
  readonly field: string
  readonly isEqual: boolean
  readonly value: string
}

/** Fields have the names that `-o json` prints, with dots between the levels. */
export interface Selection {
  readonly fieldSelector?: readonly Condition[]
  readonly sortBy?: string
  readonly limit?: number
}

const conditions = (text: string): Condition[] =>
  text.split(",").map((part) => {
    const [, field, operator, value = ""] = /^ *([\w./-]+) *(!=|==?)(.*)$/.exec(part) ?? []
    if (!field) throw new InvalidArgumentError("It takes field=value and field!=value, separated by commas.")
    return { field, isEqual: operator !== "!=", value: value.trim() }
  })

export const withSelectionFlags = (command: Command): Command =>
  command
    .option("--field-selector <fields>", "only those with these fields of -o json: status=Running,scale!=0", conditions)
    .addOption(new Option("--sort-by <field>", "order by a field of -o json; -FIELD reverses").conflicts("watch"))
    .addOption(new Option("--limit <count>", "only the first so many").argParser(wholeNumber).conflicts("watch"))

export const isSelecting = ({ fieldSelector, sortBy, limit }: Selection): boolean =>
  (fieldSelector ?? sortBy ?? limit) !== undefined

/** A key may hold dots itself, as a label's does. */
function valueAt(value: unknown, field: string): unknown {
  if (typeof value !== "object" || value === null) return undefined
  const own = (key: string): unknown => Object.getOwnPropertyDescriptor(value, key)?.value
  const [first = "", rest] = field.split(/\.(.*)/)
  return own(field) ?? (rest === undefined ? undefined : valueAt(own(first), rest))
}

const textOf = (value: unknown): string => (typeof value === "object" ? JSON.stringify(value) : String(value ?? ""))

export const isSelected = (item: unknown, { fieldSelector = [] }: Selection): boolean =>
  fieldSelector.every(({ field, isEqual, value }) => (textOf(valueAt(item, field)) === value) === isEqual)

function sortedBy<Item>(items: readonly Item[], field: string, direction: number): Item[] {
  const { compare } = new Intl.Collator("en", { numeric: true })
  const order = (a: unknown, b: unknown): number =>
    typeof a === "number" && typeof b === "number" ? a - b : compare(textOf(a), textOf(b))
  return items
    .map((item) => ({ item, key: valueAt(item, field) }))
    .sort((a, b) => direction * order(a.key, b.key))
    .map(({ item }) => item)
}

export function select<Item>(items: readonly Item[], selection: Selection): Item[] {
  const { fieldSelector = [], sortBy, limit } = selection
  const sortField = sortBy?.replace(/^-?\.?/, "")
  // A field that none has may be optional, so this is no error.
  for (const field of [...fieldSelector.map((one) => one.field), sortField])
    if (field !== undefined && items.length > 0 && items.every((item) => valueAt(item, field) === undefined))
      note(`Warning: none has the field "${field}". -o json shows the fields.`)
  const chosen = items.filter((item) => isSelected(item, selection))
  return (sortField === undefined ? chosen : sortedBy(chosen, sortField, sortBy?.[0] === "-" ? -1 : 1)).slice(0, limit)
}
