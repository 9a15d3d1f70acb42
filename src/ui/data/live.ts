import { useLayoutEffect, useMemo, useRef } from "preact/hooks"
import type { Named } from "../../../domain/core/title.ts"
import type { Plural, ViewOf } from "../../../domain/kinds.ts"
import { isProblem, runeError } from "../../client/error.ts"
import { watchEvents } from "../../client/streams.ts"
import { ACCESS_PATHS, type Whoami } from "../../contract/access.ts"
import type { WatchEvent } from "../../contract/api.ts"
import { access, carrier, head, reach } from "./api.ts"
import type { Answer } from "./ask.ts"
import { Cell, sleep, useCell } from "./cell.ts"
import { Collection, type Rows, type Scope, type View } from "./collection.ts"
import { useAt } from "./moment.ts"
import { PLURALS, pluralOf } from "./place.ts"
import { ripplesOf } from "./ripples.ts"
import { caller, maySomewhere } from "./session.ts"

const RECONNECT_MS = 2_000
const NOT_LIVE = "You may not watch for changes, so reload the page to see them."

/** Going back to a list that was just left shows it at once. */
const KEEP_UNUSED_MS = 60_000

interface Shared {
  readonly collection: Collection
  readonly rows: Cell<Rows<View>>
  readonly isPast: boolean
  users: number
  expiry?: ReturnType<typeof setTimeout>
}

const shared = new Map<string, Shared>()

/** Why changes are not arriving, if they are not. */
export const outage = new Cell<unknown>(undefined)

function apply({ index, changes }: WatchEvent): void {
  const live = [...shared.values()].flatMap(({ collection, isPast }) => (isPast ? [] : collection))
  for (const { kind, action, object } of changes) {
    const plural = pluralOf(kind)
    if (!plural) continue
    const ripples = ripplesOf(plural, object)
    for (const collection of live) {
      if (collection.plural === plural) collection.put(object as View, index, action === "deleted")
      for (const [other, rows] of ripples) if (rows && other === collection.plural) collection.refresh(rows)
    }
  }
  reach(index)
}

/** One stream feeds every collection. When it cannot resume, they are all listed again. */
export async function follow(signal: AbortSignal): Promise<void> {
  const retrying = setInterval(() => {
    for (const { collection } of shared.values()) if (collection.hasFailed && !outage.value) void collection.list()
  }, 5 * RECONNECT_MS)
  signal.addEventListener("abort", () => clearInterval(retrying))
  while (!signal.aborted) {
    try {
      // Its index is the server's own, which is lower than ours after a restore.
      const { value: whoami, index: from } = await carrier.json<Whoami>({ path: ACCESS_PATHS.whoami, signal })
      const earlier = [...shared.values()].filter(({ isPast, collection }) => !isPast || collection.hasFailed)
      head.set(from)
      caller.set(whoami)
      if (!PLURALS.some((plural) => maySomewhere("watch", plural))) return outage.set(runeError("Forbidden", NOT_LIVE))
      // Any read that needs a quorum, as the watch will.
      await access.canI("watch", "services")
      outage.set(undefined)
      for (const { collection } of earlier) void collection.list()
      for await (const event of watchEvents(carrier, { from: `${from}` }, signal)) apply(event)
    } catch (error) {
      if (signal.aborted) return
      if (!isProblem(error, "Gone")) outage.set(error)
      await sleep(RECONNECT_MS)
    }
  }
}

function sharedFor(key: string, plural: Plural, scope: Scope): Shared {
  const known = shared.get(key)
  if (known) return known
  const rows = new Cell<Rows<View>>({ isLoading: true })
  const collection = new Collection(carrier, plural, scope, (latest) => rows.set(latest))
  const made = { collection, rows, isPast: scope.at !== undefined, users: 0 }
  shared.set(key, made)
  void collection.list()
  return made
}

function hold(key: string, one: Shared): () => void {
  const drop = (): void => {
    one.collection.close()
    shared.delete(key)
  }
  one.users += 1
  clearTimeout(one.expiry)
  return () => {
    if (--one.users === 0) one.expiry = setTimeout(drop, one.isPast ? 0 : KEEP_UNUSED_MS)
  }
}

/** The rows as of the slider: live, or at its index. */
export function useRows<Kind extends Plural>(plural: Kind, scope: Scope = {}): Rows<ViewOf<Kind>> {
  const at = useAt()
  const key = JSON.stringify([plural, scope, at])
  const one = useMemo(() => sharedFor(key, plural, { ...scope, at }), [key])
  useLayoutEffect(() => hold(key, one), [one])
  const rows = useCell(one.rows) as Rows<ViewOf<Kind>>
  const settled = useRef(rows.value)
  if (!rows.isLoading) settled.current = rows.value
  return rows.isLoading ? { value: settled.current ?? rows.value, isLoading: true } : rows
}

/** Its value is null where there is no such resource. */
export function useResource<Kind extends Plural>(
  plural: Kind,
  { namespace, name }: Named,
): Answer<ViewOf<Kind> | null> {
  const { value, ...rest } = useRows(plural, { namespace, name })
  return { ...rest, value: value && (value[0] ?? null) }
}
