import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import { holds, right } from "../../../domain/access/rights.ts"
import { DECIDERS } from "../../../domain/commands.ts"
import type { Actor } from "../../../domain/core/actor.ts"
import { suggest } from "../../../domain/core/decode.ts"
import { isoTime } from "../../../domain/core/envelope.ts"
import { NonEmptyText, Whole } from "../../../domain/core/fields.ts"
import type { Entry } from "../../../domain/entry.ts"
import type { Account } from "../../../domain/history/account.ts"
import { foldEvents } from "../../../domain/history/events.ts"
import { sentenceFor } from "../../../domain/history/sentence.ts"
import { EVENT_TYPES } from "../../../projections/fold.ts"
import { auditEventOf } from "../../../projections/history/audit.ts"
import { concerns } from "../../../projections/history/segment.ts"
import { MAX_PAGE_ITEMS } from "../../contract/api.ts"
import { HISTORY_PATHS, type LogEntry } from "../../contract/history.ts"
import { type Problem, problem } from "../../contract/problem.ts"
import { writeExport } from "../../engine/export.ts"
import { Pace } from "../../engine/pace.ts"
import { chained, hashOf } from "../../engine/replay.ts"
import { stateFor } from "../access.ts"
import { caughtUpTo } from "../catch-up.ts"
import { Count, Flag, invalidField, reader } from "../input.ts"
import { despiteTrims, fromPast, indexOf, isIndex, Point, type Reading, reading, ScopeFields } from "../past.ts"
import type { Backend, Call, Route } from "../route.ts"

const DEFAULT_ENTRIES = 100

/** A page ends early at these, so that no query holds up the server. */
const PAGE_BYTES = 4 * 1024 * 1024
const PAGE_SCAN_ENTRIES = 10_000

const TYPES: readonly string[] = [...DECIDERS.keys(), ...EVENT_TYPES]

const Selection = Schema.Struct({
  ...ScopeFields,
  from: Schema.optionalKey(Point),
  to: Schema.optionalKey(Point),
  actor: Schema.optionalKey(NonEmptyText),
  type: Schema.optionalKey(NonEmptyText),
  outcome: Schema.optionalKey(Schema.Literals(["success", "denied", "error"])),
})

/** `wait` holds the call for a moment while there is no entry at `from`. */
const LogQuery = Schema.Struct({ ...Selection.fields, limit: Count(Whole(1, MAX_PAGE_ITEMS)), wait: Flag })

const ShowQuery = Schema.Struct({ stale: Flag })

interface Selected extends Reading {
  readonly first: number
  readonly last: number
}

const select = Effect.fnUntraced(function* (
  backend: Backend,
  caller: Actor,
  query: typeof Selection.Type,
): Effect.fn.Return<Selected, Problem> {
  const { past } = backend.engine
  const { from = "0", to, type, outcome } = query
  if (type !== undefined && !TYPES.includes(type))
    return yield* Effect.fail(invalidField("type", `is not a command or an event; ${suggest(type, TYPES)}`))
  const { today, sight, filter } = yield* reading(backend, caller, query)
  const actor = query.actor?.replace(/^(?!\w+:)/, "user:") as Actor | undefined
  const first = isIndex(from)
    ? Number(from) || past.earliest + 1
    : 1 + (yield* fromPast(() => past.indexAt(Date.parse(from) - 1, today.index)))
  const last = to === undefined ? today.index : isIndex(to) ? Number(to) : yield* indexOf(backend, today, "to", to)
  if (past.earliest > 0 && Math.min(first, last + 1) <= past.earliest)
    return yield* fromPast(() => Promise.reject(past.gone()))
  return { today, sight, filter: { ...filter, actor, type, outcome }, first, last: Math.min(last, today.index) }
})

/** What may be shown of a match. The part that is hidden must not be what made it match. */
function shown({ sight, filter }: Selected, account: Account): Account | undefined {
  const visible = sight.of(account)
  const isScoped = (filter.kind ?? filter.namespace) !== undefined
  return !isScoped || visible?.touches.some((touch) => concerns(filter, touch)) ? visible : undefined
}

function present(account: Account): LogEntry {
  const { index, time, id, actor, cause = null, command, outcome, refusal, events } = account.entry
  const told = { summary: sentenceFor(account), resources: account.touches }
  return { index, time: isoTime(time), id, actor, cause, command, outcome, refusal, events, ...told }
}

interface Page {
  readonly accounts: readonly Account[]
  readonly next?: string
  readonly previous?: string
}

async function pageOf({ engine }: Backend, selected: Selected, limit: number, isFromEnd: boolean): Promise<Page> {
  const accounts: Account[] = []
  let [bytes, scanned] = [0, 0]
  let cursor: string | undefined
  for await (const account of engine.past.search(selected.filter, selected.first, selected.last, isFromEnd)) {
    const visible = shown(selected, account)
    const isFull = visible && (accounts.length === limit || bytes > PAGE_BYTES)
    if (isFull || ++scanned > PAGE_SCAN_ENTRIES) {
      cursor = String(account.index)
      break
    }
    if (!visible) continue
    accounts.push(visible)
    bytes += JSON.stringify([visible.entry.events, visible.touches]).length
  }
  return isFromEnd ? { accounts: accounts.reverse(), previous: cursor } : { accounts, next: cursor }
}

/** The entry that a path names, as far as the caller may see it. */
export const entryNamed = Effect.fnUntraced(function* (
  backend: Backend,
  { actor, params }: Call,
  stale?: boolean,
): Effect.fn.Return<Reading & { readonly account: Account; readonly whole: Account }, Problem> {
  const { past } = backend.engine
  if (!isIndex(params.index ?? "")) return yield* Effect.fail(invalidField("index", "must be a whole number"))
  const index = Number(params.index)
  const read = yield* reading(backend, actor, { stale })
  if (index < 1 || index > read.today.index)
    return yield* Effect.fail(problem("NotFound", `There is no entry ${index}. The last is ${read.today.index}.`))
  const whole = yield* fromPast(async () => (await past.account(index)) ?? Promise.reject(past.gone()))
  const account = read.sight.of(whole)
  if (!account) return yield* Effect.fail(problem("Forbidden", `${actor} may not read entry ${index}.`))
  return { ...read, account, whole }
})

export function logRoutes(backend: Backend): Route[] {
  const { past, archive, ledger } = backend.engine
  const [readQuery, readSelection, readShow] = [reader(LogQuery), reader(Selection), reader(ShowQuery)]

  const list = (path: string, summary: string, itemsOf: (page: Page, selected: Selected) => object[]): Route => ({
    method: "GET",
    path,
    summary,
    query: LogQuery,
    handle: Effect.fnUntraced(function* ({ actor, query: given }) {
      const { limit = DEFAULT_ENTRIES, wait, ...query } = yield* readQuery(given)
      if (wait && !isIndex(query.from ?? "")) return yield* Effect.fail(invalidField("wait", "needs an index in from"))
      if (wait) yield* caughtUpTo(backend, Number(query.from))
      const answer = Effect.gen(function* () {
        const selected = yield* select(backend, actor, query)
        const page = yield* fromPast(() => pageOf(backend, selected, limit, query.from === undefined))
        const { next, previous } = page
        return { index: selected.today.index, json: { items: itemsOf(page, selected), next, previous } }
      })
      return yield* despiteTrims(backend, answer)
    }),
  })

  async function* selectedEntries(selected: Selected): AsyncGenerator<Entry> {
    for await (const account of past.search(selected.filter, selected.first, selected.last)) {
      const visible = shown(selected, account)
      if (visible) yield { ...visible.entry, receipt: undefined }
    }
  }

  async function* wholeLog(last: number): AsyncGenerator<string> {
    const pace = new Pace(backend.time)
    const live = ledger.edition
    const origin = await archive.milestones.load(archive.origin)
    const first = origin.state.index + 1
    const stateHash = last === live.state.index ? live.stateHash : await hashOf(await past.stateAt(last), pace)
    async function* entries(): AsyncGenerator<Entry> {
      for await (const run of chained(origin, archive.history.batches(first, last), last)) {
        yield* run.filter(({ index }) => index <= last)
        if (pace.isDue) await pace.rest()
      }
    }
    yield* writeExport({ first, last, stateHash }, origin, entries())
  }

  return [
    list(HISTORY_PATHS.log, "List entries of the log, oldest first.", ({ accounts }) => accounts.map(present)),
    list(HISTORY_PATHS.audit, "List entries as audit events.", ({ accounts }) => accounts.map(auditEventOf)),
    list(
      HISTORY_PATHS.events,
      "List what happened to resources, with repeats folded.",
      ({ accounts }, { filter, sight }) =>
        foldEvents(accounts, (subject) => concerns(filter, subject) && sight.sees(subject)),
    ),
    {
      method: "GET",
      path: HISTORY_PATHS.export,
      summary: "The log as lines of JSON. It can be replayed if it is unfiltered, and the caller may take a backup.",
      query: Selection,
      handle: Effect.fnUntraced(function* ({ actor, query: given }) {
        const query = yield* readSelection(given)
        const selected = yield* select(backend, actor, query)
        const { first, last, filter, today } = selected
        yield* fromPast(() => past.reach(last))
        // A whole export has the hashes of tokens, and sealed secrets.
        const backupRight = right("reveal", "admin")
        const isUnfiltered = first === past.earliest + 1 && Object.values(filter).every((part) => part === undefined)
        const isWhole = isUnfiltered && holds(today, actor, backupRight)
        if (isWhole) yield* stateFor(backend, actor, [backupRight], true)
        const stream = (): AsyncIterable<string> =>
          isWhole
            ? archive.untrimmed(() => wholeLog(last))
            : writeExport({ first, last }, undefined, selectedEntries(selected))
        return { contentType: "application/x-ndjson", stream }
      }),
    },
    {
      method: "GET",
      path: `${HISTORY_PATHS.log}/:index`,
      summary: "Read one entry of the log.",
      query: ShowQuery,
      handle: Effect.fnUntraced(function* (call) {
        const { today, account } = yield* entryNamed(backend, call, (yield* readShow(call.query)).stale)
        return { index: today.index, json: present(account) }
      }),
    },
  ]
}
