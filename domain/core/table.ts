import type sorted from "sorted-btree"
import { EmptyBTree } from "sorted-btree"

export interface TableShape<Row, Index extends string, Tally extends string> {
  readonly key: (row: Row) => string
  /** Each names a row's groups, or none to leave the row out. Groups, and rows in a group, sort by key. */
  readonly indexes?: Readonly<Record<Index, (row: Row) => string | readonly string[] | undefined>>
  /** Like indexes, but only a sum is kept for each group: of the amounts given, or else of ones. */
  readonly tallies?: Readonly<Record<Tally, (row: Row) => string | readonly [string, number] | undefined>>
}

type Tree<Value> = sorted.default<string, Value>

const emptyTree = <Value>(): Tree<Value> => EmptyBTree.clone()

/** Sorts before every character of a group's name, so one group never interleaves with another. */
const SEPARATOR = "\u0000"

/** Writes a whole number so that keys sort as numbers do. */
export const sortable = (value: number): string => value.toString().padStart(16, "0")

function* scan<Row>(tree: Tree<Row>, prefix: string, from: string): Generator<Row> {
  for (const [key, row] of tree.entries(from)) {
    if (!key.startsWith(prefix)) return
    yield row
  }
}

/** Sorted rows with derived indexes. A published table never changes: edit a `fork`, which shares what it leaves alone. */
export class Table<Row, Index extends string = never, Tally extends string = never> {
  private constructor(
    private readonly shape: TableShape<Row, string, string>,
    private readonly rows: Tree<Row>,
    private readonly indexes: Readonly<Record<string, Tree<Row>>>,
    private readonly tallies: Readonly<Record<string, Tree<number>>>,
  ) {}

  static empty<Row, Index extends string = never, Tally extends string = never>(
    shape: TableShape<Row, Index, Tally>,
  ): Table<Row, Index, Tally> {
    return new Table(
      shape,
      emptyTree(),
      mapValues(shape.indexes ?? {}, emptyTree<Row>),
      mapValues(shape.tallies ?? {}, emptyTree<number>),
    )
  }

  get size(): number {
    return this.rows.size
  }

  get(key: string): Row | undefined {
    return this.rows.get(key)
  }

  keyOf(row: Row): string {
    return this.shape.key(row)
  }

  /** Rows whose key starts with `prefix`, in key order, beginning at `from`. */
  values(prefix = "", from = prefix): Iterable<Row> {
    return scan(this.rows, prefix, from)
  }

  /** Indexed rows whose group starts with `prefix`, in group order, beginning at the group `from`. */
  sorted(index: Index, prefix = "", from = prefix): Iterable<Row> {
    return scan(this.index(index), prefix, from)
  }

  within(index: Index, group: string): Row[] {
    const rows: Row[] = []
    this.index(index).forRange(group + SEPARATOR, `${group}\u0001`, false, (_, row) => void rows.push(row))
    return rows
  }

  /** The first row of the table, or of an index. */
  first(index?: Index): Row | undefined {
    const tree = index === undefined ? this.rows : this.index(index)
    const key = tree.minKey()
    return key === undefined ? undefined : tree.get(key)
  }

  count(tally: Tally, group: string): number {
    return this.tallies[tally]?.get(group) ?? 0
  }

  fork(): Table<Row, Index, Tally> {
    const clone = <Value>(tree: Tree<Value>): Tree<Value> => tree.clone()
    return new Table(this.shape, this.rows.clone(), mapValues(this.indexes, clone), mapValues(this.tallies, clone))
  }

  /** Puts a row, or removes one, in place, and returns the row that was there. Only for a fork. */
  write(key: string, after: Row | undefined): Row | undefined {
    const before = this.rows.get(key)
    if (after === undefined) this.rows.delete(key)
    else this.rows.set(key, after)
    for (const name in this.indexes) this.reindex(name, key, before, after)
    for (const name in this.tallies) this.retally(name, before, after)
    return before
  }

  private index(name: Index): Tree<Row> {
    return this.indexes[name] as Tree<Row>
  }

  private reindex(name: string, key: string, before: Row | undefined, after: Row | undefined): void {
    const groupsOf = (row: Row | undefined): readonly string[] => {
      const groups = row === undefined ? undefined : this.shape.indexes?.[name]?.(row)
      return typeof groups === "string" ? [groups] : (groups ?? NONE)
    }
    const [tree, from, to] = [this.index(name as Index), groupsOf(before), groupsOf(after)]
    for (const group of from) if (from.length > 1 || group !== to[0]) tree.delete(group + SEPARATOR + key)
    for (const group of to) tree.set(group + SEPARATOR + key, after as Row)
  }

  private retally(name: string, before: Row | undefined, after: Row | undefined): void {
    const shareOf = (row: Row | undefined): readonly [string, number] => {
      const share = row === undefined ? undefined : this.shape.tallies?.[name]?.(row)
      return typeof share === "string" ? [share, 1] : (share ?? NO_SHARE)
    }
    const [tree, from, to] = [this.tallies[name] as Tree<number>, shareOf(before), shareOf(after)]
    if (from[0] === to[0] && from[1] === to[1]) return
    addTo(tree, from[0], -from[1])
    addTo(tree, to[0], to[1])
  }
}

const NONE: readonly string[] = []
const NO_SHARE = ["", 0] as const

function addTo(tree: Tree<number>, group: string, amount: number): void {
  if (amount === 0) return
  const sum = (tree.get(group) ?? 0) + amount
  if (sum === 0) tree.delete(group)
  else tree.set(group, sum)
}

function mapValues<From, To>(record: Readonly<Record<string, From>>, map: (value: From) => To): Record<string, To> {
  const mapped: Record<string, To> = {}
  for (const name in record) mapped[name] = map(record[name] as From)
  return mapped
}
