import type { AuditEvent, Difference, ResourceEvent, Story } from "../../domain/history/model.ts"
import { MAX_PAGE_ITEMS } from "../contract/api.ts"
import {
  type DiffQuery,
  HISTORY_PATHS,
  type LogEntry,
  type LogPage,
  type LogQuery,
  type Point,
  type Reversal,
  type Scope,
  type Selection,
  type Verification,
} from "../contract/history.ts"
import type { Carrier, Effort, Indexed } from "./carrier.ts"
import { runeError } from "./error.ts"
import { bytesOf, valuesOf } from "./streams.ts"

/** For a call that may have to rebuild a past state. */
export const REBUILDING: Effort = { extraMs: 30_000 }

const EXPORT_SILENCE_MS = 60_000

/** The questions that the log answers. */
export class HistoryClient {
  readonly #connection: Carrier

  constructor(connection: Carrier) {
    this.#connection = connection
  }

  /** Oldest first: `limit` entries at `from` or at the end, or with neither, all that are kept. */
  entries(query: LogQuery = {}): AsyncGenerator<LogEntry> {
    return this.#items(HISTORY_PATHS.log, query)
  }

  /** The same entries, in the shape of an audit trail. */
  audit(query: LogQuery = {}): AsyncGenerator<AuditEvent> {
    return this.#items(HISTORY_PATHS.audit, query)
  }

  async entry(index: number, { stale }: Pick<Scope, "stale"> = {}): Promise<LogEntry> {
    return (await this.#connection.json<LogEntry>({ path: `${HISTORY_PATHS.log}/${index}`, query: { stale } })).value
  }

  /** The last `limit` entries, or those since `from`, and then each new one, until the signal is aborted. */
  async *follow({ limit = 0, ...query }: Omit<LogQuery, "to"> = {}, signal?: AbortSignal): AsyncGenerator<LogEntry> {
    const { index } = await this.#page(HISTORY_PATHS.log, { ...query, limit: 1 })
    yield* this.entries({ ...query, to: index, limit: query.from === undefined ? limit : undefined })
    for (let from = Math.max(index + 1, Number(query.from) || 0); !signal?.aborted; ) {
      const page = await this.#page<LogEntry>(HISTORY_PATHS.log, { ...query, from, limit: MAX_PAGE_ITEMS, wait: true })
      yield* page.value.items
      from = Math.max(from, Number(page.value.next ?? page.index + 1))
    }
  }

  /** What happened in the last `limit` entries that match, at most 1,000, with repeats folded. */
  async events({ limit = MAX_PAGE_ITEMS, ...query }: LogQuery = {}): Promise<readonly ResourceEvent[]> {
    return (await this.#page<ResourceEvent>(HISTORY_PATHS.events, { ...query, limit })).value.items
  }

  async why(query: Scope & { readonly kind: string; readonly name: string; readonly at?: Point }): Promise<Story> {
    return (await this.#connection.json<Story>({ path: HISTORY_PATHS.why, query }, REBUILDING)).value
  }

  diff(query: DiffQuery): AsyncGenerator<Difference> {
    return valuesOf(this.#connection, { path: HISTORY_PATHS.diff, query }, REBUILDING)
  }

  /** Undoes an entry's change of specs. A repeat finds nothing left to undo. */
  async revert(index: number, query: { readonly dryRun?: boolean } = {}): Promise<Reversal> {
    const path = `${HISTORY_PATHS.log}/${index}/revert`
    return (await this.#connection.json<Reversal>({ method: "POST", path, query }, REBUILDING)).value
  }

  /** The bytes of an export file. */
  export(query: Selection = {}): AsyncGenerator<Uint8Array> {
    return bytesOf(this.#connection, { path: HISTORY_PATHS.export, query }, EXPORT_SILENCE_MS)
  }

  /** It takes as long as the slowest server needs to replay its whole history. */
  async verify(): Promise<Verification> {
    for await (const result of valuesOf<Verification>(this.#connection, { path: HISTORY_PATHS.verify })) return result
    throw runeError("Internal", "The server gave no verdict.")
  }

  async *#items<Item>(path: string, { limit = Infinity, ...query }: LogQuery): AsyncGenerator<Item> {
    const isFromEnd = query.from === undefined && limit !== Infinity
    const earlier: (readonly Item[])[] = []
    let cursor: Selection | undefined = isFromEnd ? {} : { from: query.from ?? 0 }
    for (let left = limit; cursor && left > 0; ) {
      const page: Indexed<LogPage<Item>> = await this.#page(path, {
        ...query,
        ...cursor,
        limit: Math.min(left, MAX_PAGE_ITEMS),
      })
      const { items, next, previous } = page.value
      left -= items.length
      if (isFromEnd) earlier.unshift(items)
      else yield* items
      cursor = isFromEnd ? (previous ? { to: previous } : undefined) : next ? { from: next } : undefined
    }
    yield* earlier.flat()
  }

  #page<Item>(path: string, query: LogQuery & { readonly wait?: boolean }): Promise<Indexed<LogPage<Item>>> {
    return this.#connection.json({ path, query })
  }
}
