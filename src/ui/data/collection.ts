import { fullName } from "../../../domain/core/title.ts"
import type { Plural } from "../../../domain/kinds.ts"
import type { Carrier, Indexed } from "../../client/carrier.ts"
import { isProblem } from "../../client/error.ts"
import { type Page, resourcePath } from "../../contract/api.ts"

const PUBLISH_MS = 50
const REFRESH_MS = 150
const RELIST_MS = 2_000

/** Past this many rows, listing again costs less than reading each. */
const MAX_REFRESHED_ROWS = 40

/** What the views of all kinds have, or may. */
export interface View {
  readonly id?: string
  readonly namespace?: string
  readonly name: string
  readonly endedAt?: string
  readonly ownerKind?: string
  readonly serviceName?: string
}

export interface Scope {
  readonly namespace?: string
  readonly name?: string
  /** The instances of this service. */
  readonly service?: string
  /** Leave out what has ended. */
  readonly isLiveOnly?: boolean
  readonly at?: number
}

export interface Rows<Row> {
  readonly value?: readonly Row[]
  readonly error?: unknown
  readonly isLoading: boolean
}

/** A row's id, a test of rows, or `true` for the list itself. */
export type Reach = string | true | ((view: View) => boolean)

interface Held {
  /** Absent for a row that went while a list was under way, so that the list cannot bring it back. */
  readonly view?: View
  readonly title: string
  readonly index: number
}

export const idOf = (view: View): string => view.id ?? fullName(view)

/** The rows of one kind: listed once, and then kept current by changes. Of two versions, the later in the log wins. */
export class Collection {
  readonly #held = new Map<string, Held>()
  readonly #stale = new Set<Reach>()
  readonly #closed = new AbortController()
  #listing = 0
  #isListing = false
  #isListed = false
  #isRefreshing = false
  #error: unknown
  #publishing: ReturnType<typeof setTimeout> | undefined

  constructor(
    private readonly carrier: Carrier,
    readonly plural: Plural,
    private readonly scope: Scope,
    private readonly publish: (rows: Rows<View>) => void,
  ) {}

  async list(): Promise<void> {
    const listing = ++this.#listing
    this.#isListing = true
    // A list is later than all that came before it, even where a restore has lowered the indexes.
    for (const [id, held] of this.#held) this.#held.set(id, { ...held, index: 0 })
    let first: number | undefined
    try {
      let cursor: string | undefined
      do {
        const { value, index } = await this.#page(cursor).catch((error: unknown) => {
          if (!isProblem(error, "NoQuorum")) throw error
          // An outage is when people look, and the page says that it is not live.
          return this.#page(cursor, true)
        })
        if (listing !== this.#listing) return
        first ??= index
        for (const view of value.items) this.put(view, index)
        cursor = value.next
      } while (cursor !== undefined)
      for (const [id, { view, index }] of this.#held) if (!view || index < first) this.#held.delete(id)
      this.#error = undefined
    } catch (error) {
      if (listing !== this.#listing) return
      this.#error = isProblem(error, "NotFound") ? undefined : error
    }
    this.#isListing = false
    this.#isListed = true
    this.#publishSoon()
  }

  put(view: View, index: number, isDeleted = false): void {
    const { namespace, name, service, isLiveOnly } = this.scope
    const id = idOf(view)
    const isOfService = service === undefined || (view.ownerKind === "service" && view.serviceName === service)
    if (!isOfService || (namespace && view.namespace !== namespace) || (name && view.name !== name && id !== name))
      return
    if (index < (this.#held.get(id)?.index ?? 0)) return
    const isGone = isDeleted || (isLiveOnly && view.endedAt !== undefined)
    if (isGone && !this.#isListing) this.#held.delete(id)
    else this.#held.set(id, { view: isGone ? undefined : view, title: fullName(view), index })
    this.#publishSoon()
  }

  /** Reads rows again whose status comes of other rows, since no change is sent for that. */
  refresh(reach: Reach): void {
    if (typeof reach === "string" && !this.#isListing && !this.#held.has(reach)) return
    this.#stale.add(reach)
    if (!this.#isRefreshing) void this.#keepRefreshing()
  }

  get hasFailed(): boolean {
    return this.#error !== undefined
  }

  close(): void {
    this.#closed.abort()
    this.#stale.clear()
  }

  async #keepRefreshing(): Promise<void> {
    this.#isRefreshing = true
    while (this.#stale.size > 0) {
      await new Promise((wake) => setTimeout(wake, REFRESH_MS))
      if (this.#isListing) continue
      const views = this.#takeStale()
      if (views && views.length <= MAX_REFRESHED_ROWS) await Promise.all(views.map((view) => this.#reread(view)))
      else await this.list().then(() => new Promise((wake) => setTimeout(wake, RELIST_MS)))
    }
    this.#isRefreshing = false
  }

  /** Nothing if there is too much to go through. */
  #takeStale(): View[] | undefined {
    const ids = new Set(this.#stale)
    const tests = [...ids].filter((reach) => typeof reach === "function")
    this.#stale.clear()
    if (ids.has(true) || tests.length > MAX_REFRESHED_ROWS) return undefined
    return [...this.#held].flatMap(([id, { view }]) =>
      view && (ids.has(id) || tests.some((is) => is(view))) ? view : [],
    )
  }

  async #reread({ namespace, name }: View): Promise<void> {
    const request = { path: resourcePath(this.plural, namespace, name), signal: this.#closed.signal }
    // If it has gone, or the server has, the watch says so.
    const read = await this.carrier.json<View>(request).catch(() => undefined)
    if (read && this.#held.has(idOf(read.value))) this.put(read.value, read.index)
  }

  async #page(cursor: string | undefined, stale?: boolean): Promise<Indexed<Page<View>>> {
    const { namespace, name, service, isLiveOnly, at } = this.scope
    const request = { path: resourcePath(this.plural, namespace, name), signal: this.#closed.signal }
    if (!name) return this.carrier.json({ ...request, query: { at, stale, cursor, service, all: !isLiveOnly } })
    const { value, index } = await this.carrier.json<View>({ ...request, query: { at, stale } })
    return { value: { items: [value] }, index }
  }

  #publishSoon(): void {
    this.#publishing ??= setTimeout(() => {
      this.#publishing = undefined
      const sorted = [...this.#held.values()].sort((a, b) => (a.title < b.title ? -1 : 1))
      const value = sorted.flatMap(({ view }) => view ?? [])
      const isUnknown = value.length === 0 && (this.hasFailed || !this.#isListed)
      this.publish({ value: isUnknown ? undefined : value, error: this.#error, isLoading: !this.#isListed })
    }, PUBLISH_MS)
  }
}
