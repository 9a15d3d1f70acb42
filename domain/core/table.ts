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

/** The package is CommonJS, whose default export differs between Node, bundlers and the compiler. */
const BTree = EmptyBTree.constructor as typeof sorted.default

/** The library's own comparator first tells types apart, which takes as long again. */
const compare = (a: string, b: string): number => (a < b ? -1 : a > b ? 1 : 0)

const emptyTree = (): Tree<unknown> => new BTree(undefined, compare)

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

type Groups = string | readonly string[] | undefined
type Share = string | readonly [string, number] | undefined

/** A shape with its trees numbered: the rows are tree 0, then come the indexes, then the tallies. */
interface Layout<Row> {
  readonly key: (row: Row) => string
  readonly indexes: readonly ((row: Row) => Groups)[]
  readonly tallies: readonly ((row: Row) => Share)[]
  readonly indexAt: ReadonlyMap<string, number>
  readonly tallyAt: ReadonlyMap<string, number>
}

const ROWS = 0

const numbered = (names: readonly string[], first: number): Map<string, number> =>
  new Map(names.map((name, at) => [name, first + at]))

/** Sorted rows with derived indexes. A published table never changes: edit a `fork`, which shares what it leaves alone. */
export class Table<Row extends object, Index extends string = never, Tally extends string = never> {
  /** A bit for each tree that is no longer shared with the table that this one was forked from. */
  #owned = 0

  private constructor(
    private readonly layout: Layout<Row>,
    private readonly trees: (Tree<unknown> | undefined)[],
  ) {}

  static empty<Row extends object, Index extends string = never, Tally extends string = never>(
    shape: TableShape<Row, Index, Tally>,
  ): Table<Row, Index, Tally> {
    const { key, indexes = {}, tallies = {} }: TableShape<Row, string, string> = shape
    const indexAt = numbered(Object.keys(indexes), 1)
    const tallyAt = numbered(Object.keys(tallies), 1 + indexAt.size)
    return new Table(
      { key, indexes: Object.values(indexes), tallies: Object.values(tallies), indexAt, tallyAt },
      Array.from({ length: 1 + indexAt.size + tallyAt.size }, emptyTree),
    )
  }

  get size(): number {
    return this.rows.size
  }

  get(key: string): Row | undefined {
    return this.rows.get(key)
  }

  keyOf(row: Row): string {
    return this.layout.key(row)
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
    const tree = this.index(index)
    const rows: Row[] = []
    if (tree.size > 0) tree.forRange(group + SEPARATOR, `${group}\u0001`, false, (_, row) => void rows.push(row))
    return rows
  }

  /** The first row of the table, or of an index. */
  first(index?: Index): Row | undefined {
    const tree = index === undefined ? this.rows : this.index(index)
    const key = tree.minKey()
    return key === undefined ? undefined : tree.get(key)
  }

  count(tally: Tally, group: string): number {
    return this.tree<number>(this.layout.tallyAt.get(tally) as number).get(group) ?? 0
  }

  fork(): Table<Row, Index, Tally> {
    this.#owned = 0
    return new Table(this.layout, this.trees.slice())
  }

  /** The same table, but it builds a tally, or an index that is not `kept`, only when that is first read, in one go. */
  deferred(...kept: readonly Index[]): Table<Row, Index, Tally> {
    this.#owned = 0
    const places = [ROWS, ...kept.map((index) => this.layout.indexAt.get(index))]
    return new Table(
      this.layout,
      this.trees.map((tree, at) => (places.includes(at) ? tree : undefined)),
    )
  }

  /** Puts a row, or removes one, in place. `before` must be the row that is there. Only for a fork. */
  replace(key: string, before: Row | undefined, after: Row | undefined): void {
    if (after === undefined) this.edit(ROWS).delete(key)
    else this.edit(ROWS).set(key, after)
    for (let at = ROWS + 1; at < this.trees.length; at++) if (this.trees[at]) this.derive(at, key, before, after)
  }

  private get rows(): Tree<Row> {
    return this.trees[ROWS] as Tree<Row>
  }

  private index(name: Index): Tree<Row> {
    return this.tree(this.layout.indexAt.get(name) as number)
  }

  private tree<Value>(at: number): Tree<Value> {
    if (!this.trees[at]) {
      this.trees[at] = emptyTree()
      this.rows.forEachPair((key, row) => this.derive(at, key, undefined, row))
    }
    return this.trees[at] as Tree<Value>
  }

  private edit<Value>(at: number): Tree<Value> {
    // Beyond the bits of a number, a tree is just cloned each time.
    const bit = at < 30 ? 1 << at : 0
    if ((this.#owned & bit) === 0) this.trees[at] = (this.trees[at] as Tree<unknown>).clone()
    this.#owned |= bit
    return this.trees[at] as Tree<Value>
  }

  private derive(at: number, key: string, before: Row | undefined, after: Row | undefined): void {
    const { indexes, tallies } = this.layout
    if (at <= indexes.length) {
      const groupsOf = indexes[at - 1] as (row: Row) => Groups
      this.reindex(at, key, before && groupsOf(before), after && groupsOf(after), after)
    } else {
      const shareOf = tallies[at - 1 - indexes.length] as (row: Row) => Share
      this.retally(at, before && shareOf(before), after && shareOf(after))
    }
  }

  private reindex(at: number, key: string, from: Groups, to: Groups, row: Row | undefined): void {
    if (from !== undefined && from !== to)
      for (const group of listOf(from)) this.edit(at).delete(group + SEPARATOR + key)
    if (to !== undefined) for (const group of listOf(to)) this.edit(at).set(group + SEPARATOR + key, row)
  }

  private retally(at: number, from: Share, to: Share): void {
    if (groupOf(from) === groupOf(to)) this.add(at, groupOf(to), amountOf(to) - amountOf(from))
    else {
      this.add(at, groupOf(from), -amountOf(from))
      this.add(at, groupOf(to), amountOf(to))
    }
  }

  private add(at: number, group: string, amount: number): void {
    if (amount === 0) return
    const tree = this.edit<number>(at)
    const sum = (tree.get(group) ?? 0) + amount
    if (sum === 0) tree.delete(group)
    else tree.set(group, sum)
  }
}

const listOf = (groups: string | readonly string[]): readonly string[] =>
  typeof groups === "string" ? [groups] : groups

const groupOf = (share: Share): string => (typeof share === "object" ? share[0] : (share ?? ""))
const amountOf = (share: Share): number => (typeof share === "object" ? share[1] : share === undefined ? 0 : 1)
