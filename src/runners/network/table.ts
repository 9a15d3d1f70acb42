import { STAMP, TABLE } from "./names.ts"

/** A map that remembers what each key held when the kernel was last told. */
class Tracked<Value> {
  readonly now = new Map<string, Value>()
  private readonly told = new Map<string, Value | undefined>()

  set(key: string, value: Value | undefined): void {
    if (!this.told.has(key)) this.told.set(key, this.now.get(key))
    if (value === undefined) this.now.delete(key)
    else this.now.set(key, value)
  }

  forgetChanges(): void {
    this.told.clear()
  }

  /** A key whose value changed is in both lists. */
  take(): { readonly gone: string[]; readonly come: [string, Value][] } {
    const gone: string[] = []
    const come: [string, Value][] = []
    for (const [key, before] of this.told) {
      const after = this.now.get(key)
      if (before === after) continue
      if (before !== undefined) gone.push(key)
      if (after !== undefined) come.push([key, after])
    }
    this.told.clear()
    return { gone, come }
  }
}

const elementCommand = (verb: string, set: string, elements: readonly string[]): string[] =>
  elements.length > 0 ? [`${verb} element ${TABLE} ${set} { ${elements.join(", ")} }`] : []

const additionOf = (set: string, elements: Iterable<[string, string]>): string[] =>
  elementCommand(
    "add",
    set,
    Array.from(elements, ([key, value]) => (value ? `${key} : ${value}` : key)),
  )

const declarationOf = (objects: readonly [string, string][]): string[] =>
  objects.length > 0 ? [`table ${TABLE} {`, ...objects.map(([title, body]) => `${title} {\n${body}\n}`), "}"] : []

/** Removes a table, whether or not it is there. */
export const clearing = (table: string): string =>
  [`add table ${table}`, `add chain ${table} ${STAMP}`, `delete table ${table}`].join("\n")

/**
 * What our nftables table should hold. It writes the script for all of it, or for what has changed since the last
 * script, and `nft` applies either as one transaction.
 */
export class NftTable {
  /** By title, such as `set members`. A title always stands for the same body. */
  private readonly objects = new Tracked<string>()
  private readonly elements = new Map<string, Tracked<string>>()
  private readonly touched = new Set<string>()

  declare(title: string, lines: readonly string[]): void {
    this.objects.set(title, lines.join("\n"))
  }

  /** A set must have been emptied, and a chain be out of use. */
  undeclare(title: string): void {
    this.objects.set(title, undefined)
  }

  /** A set's elements have no value. */
  put(set: string, key: string, value = ""): void {
    this.elementsOf(set).set(key, value)
  }

  remove(set: string, key: string): void {
    this.elementsOf(set).set(key, undefined)
  }

  empty(set: string): void {
    for (const key of [...this.elementsOf(set).now.keys()]) this.remove(set, key)
  }

  /** The table, its sets, chains and rules: all that has a handle in a listing. */
  get handleCount(): number {
    const rulesIn = (body: string): number => body.split("\n").filter((line) => /^(?!type |$)/.test(line)).length
    return [...this.objects.now].reduce((sum, [title, body]) => sum + 1 + (isChain(title) ? rulesIn(body) : 0), 1)
  }

  get elementCount(): number {
    return [...this.elements.values()].reduce((sum, { now }) => sum + now.size, 0)
  }

  /** Empty if there are none. */
  takeChanges(): string {
    const { gone, come } = this.objects.take()
    const changes = Array.from(this.touched, (set) => ({ set, ...this.elementsOf(set).take() }))
    for (const { set } of changes) if (this.elements.get(set)?.now.size === 0) this.elements.delete(set)
    this.touched.clear()
    const commands = [
      ...declarationOf(come),
      ...changes.flatMap(({ set, gone: keys }) => elementCommand("delete", set, keys)),
      ...changes.flatMap(({ set, come: elements }) => additionOf(set, elements)),
      ...[...gone.filter(isChain), ...gone.filter((title) => !isChain(title))].map(
        (title) => `delete ${title.replace(" ", ` ${TABLE} `)}`,
      ),
    ]
    return commands.length > 0 ? [`add chain ${TABLE} ${STAMP}`, ...commands].join("\n") : ""
  }

  takeAll(): string {
    for (const tracked of [this.objects, ...this.elements.values()]) tracked.forgetChanges()
    this.touched.clear()
    return [
      clearing(TABLE),
      ...declarationOf([...this.objects.now]),
      ...[...this.elements].flatMap(([set, { now }]) => additionOf(set, now)),
    ].join("\n")
  }

  private elementsOf(set: string): Tracked<string> {
    const elements = this.elements.get(set) ?? new Tracked()
    this.elements.set(set, elements)
    this.touched.add(set)
    return elements
  }
}

const isChain = (title: string): boolean => title.startsWith("chain ")
