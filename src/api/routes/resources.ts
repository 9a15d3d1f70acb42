import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import { pick } from "effect/Struct"
import type { Right } from "../../../domain/access/model.ts"
import { holds } from "../../../domain/access/rights.ts"
import { commandDecoder } from "../../../domain/commands.ts"
import { keyOf, type Ref } from "../../../domain/core/envelope.ts"
import { Seconds, Whole } from "../../../domain/core/fields.ts"
import { MAX_OBJECT_BYTES } from "../../../domain/core/limits.ts"
import type { Instance } from "../../../domain/instance/model.ts"
import type { Kind } from "../../../domain/kind.ts"
import { ALL_KINDS, KINDS } from "../../../domain/kinds.ts"
import type { State } from "../../../domain/state.ts"
import { type ListQuery, MAX_PAGE_ITEMS } from "../../contract/api.ts"
import { stateFor } from "../access.ts"
import { conditionOf, submitFor } from "../admit.ts"
import { caughtUpTo } from "../catch-up.ts"
import { Count, decodeWith, Flag, invalidField, isObject, parseJson, reader, tooLarge } from "../input.ts"
import { lastLogsOf } from "../last-logs.ts"
import { found } from "../lookup.ts"
import { Point, stateAsOf } from "../past.ts"
import { type Backend, type Call, type Route, WRITE_HEADERS } from "../route.ts"
import { echoOf } from "../sealing/seal.ts"
import { rightsToSee, rightToRead, visibleRows } from "../visible.ts"

/** A page ends early at these, so that no list holds up the server. */
const PAGE_BYTES = 4 * 1024 * 1024
const PAGE_SCAN_ROWS = 5_000

export const ReadQuery = Schema.Struct({ stale: Flag, at: Schema.optionalKey(Point) })

const ListSchema = Schema.Struct({
  ...ReadQuery.fields,
  limit: Count(Whole(1, MAX_PAGE_ITEMS)),
  cursor: Schema.optionalKey(
    Schema.String.check(Schema.isPattern(/^[\w-]*\/[\w.+-]+$/, { message: "is not a cursor" })),
  ),
  all: Flag,
  service: Schema.optionalKey(Schema.String),
  labels: Schema.optionalKey(
    Schema.String.check(
      Schema.isPattern(/^[^=,!]+=[^,]*(,[^=,!]+=[^,]*)*$/, { message: "must be key=value pairs, separated by commas" }),
    ),
  ),
})

const WriteQuery = Schema.Struct({ dryRun: Flag })
const DeleteQuery = Schema.Struct({ dryRun: Flag, force: Flag, graceSeconds: Count(Seconds()) })

const refOf = ({ params }: Call): Ref => ({ namespace: params.namespace ?? "", name: params.name ?? "" })

/** The fields that name a resource in a spec or a command. */
const identifying = (kind: Kind, ref: Ref): Partial<Ref> => (kind.namespaced ? ref : { name: ref.name })

function page(kind: Kind, state: State, rights: readonly Right[], query: ListQuery): string {
  const { limit = MAX_PAGE_ITEMS, cursor, all, service } = query
  const labels = query.labels?.split(",").map((pair) => pair.split(/=(.*)/s)) ?? []
  const [fromNamespace = "", fromName = ""] = cursor?.split("/") ?? []
  const start = cursor ? { namespace: fromNamespace, name: fromName } : undefined
  const items: string[] = []
  let [bytes, scanned] = [0, 0]
  for (const row of visibleRows(kind, state, rights, start)) {
    if (items.length === limit || bytes > PAGE_BYTES || ++scanned > PAGE_SCAN_ROWS)
      return `{"items":[${items}],"next":${JSON.stringify(keyOf(row))}}`
    if (
      (!all && kind.hasEnded?.(row)) ||
      (service !== undefined && (row.owner?.kind !== "service" || row.owner.name !== service))
    )
      continue
    const view = kind.view(state, row) as { readonly labels?: Readonly<Record<string, string>> }
    if (!labels.every(([key = "", value]) => view.labels?.[key] === value)) continue
    const item = JSON.stringify(view)
    items.push(item)
    bytes += item.length
  }
  return `{"items":[${items}]}`
}

export function resourceRoutes(backend: Backend): Route[] {
  const [readQuery, listQuery] = [reader(ReadQuery), reader(ListSchema)]
  const [writeQuery, deleteQuery] = [reader(WriteQuery), reader(DeleteQuery)]
  const decodeCommand = commandDecoder("user")

  const list = (kind: Kind, path: string): Route => ({
    method: "GET",
    path,
    summary: `List ${kind.plural}, in name order.`,
    query: ListSchema,
    handle: Effect.fnUntraced(function* (call) {
      const query = yield* listQuery(call.query)
      const { namespace } = refOf(call)
      const rights = (state: State): Right[] => rightsToSee(state, call.actor, "list", [kind], namespace)
      const today = yield* stateFor(backend, call.actor, rights, query.stale)
      const about =
        query.service === undefined || namespace === ""
          ? { kind: kind.name, namespace: "", name: "" }
          : { kind: "service", namespace, name: query.service }
      const state = yield* stateAsOf(backend, today, query.at, about)
      if (namespace !== "") yield* found(KINDS.namespaces, state, { namespace: "", name: namespace }, today)
      return { index: state.index, json: page(kind, state, rights(today), query) }
    }),
  })

  const get = (kind: Kind, path: string): Route => ({
    method: "GET",
    path,
    summary: `Read a ${kind.name}.`,
    query: ReadQuery,
    handle: Effect.fnUntraced(function* (call) {
      const { stale, at } = yield* readQuery(call.query)
      const ref = refOf(call)
      const today = yield* stateFor(backend, call.actor, [rightToRead("get", kind, ref)], stale)
      const state = yield* stateAsOf(backend, today, at, { kind: kind.name, ...ref })
      const row = yield* found(kind, state, ref, today)
      const ended = kind.table === "instances" && at === undefined && kind.hasEnded?.(row)
      const lastLogs = ended && (yield* Effect.promise(() => lastLogsOf(backend, state, call.actor, row as Instance)))
      return {
        index: state.index,
        generation: row.generation,
        json: Object.assign(kind.view(state, row) as object, lastLogs),
      }
    }),
  })

  const put = (kind: Kind, path: string, cast: NonNullable<Kind["cast"]>): Route => {
    const readSpec = reader(cast.spec as unknown as Schema.ConstraintDecoder<object>)
    return {
      method: "PUT",
      honours: WRITE_HEADERS,
      path,
      summary: `Create or replace a ${kind.name}.`,
      query: WriteQuery,
      body: cast.spec,
      handle: Effect.fnUntraced(function* (call) {
        const { dryRun } = yield* writeQuery(call.query)
        if ((call.body?.length ?? 0) > MAX_OBJECT_BYTES)
          return yield* Effect.fail(tooLarge(`The ${kind.name}`, "1 MiB"))
        const body = yield* parseJson(call.body)
        const ref = refOf(call)
        const named = identifying(kind, ref)
        const spec: Partial<Ref> = yield* readSpec(
          isObject(body) ? Object.assign(body, { ...named, ...pick(body, ["namespace", "name"]) }) : body,
        )
        for (const field of ["namespace", "name"] as const)
          if (spec[field] !== named[field]) return yield* Effect.fail(invalidField(field, "differs from the path"))
        const command = { type: cast.command, spec, ...(yield* conditionOf(call)) }
        const { index, impacts } = yield* submitFor(backend, call, command, dryRun)
        const impact = impacts.at(-1)
        const state = yield* caughtUpTo(backend, index)
        // A repeat is answered without a look at rights, and must not serve as a read.
        const isShown = !dryRun && state.index >= index && holds(state, call.actor, rightToRead("get", kind, ref))
        const row = isShown ? kind.find(state, ref) : undefined
        const json = row ? (kind.view(state, row) as object) : echoOf(command)
        return { status: impact?.action === "created" ? 201 : 200, index, generation: impact?.generation, json }
      }),
    }
  }

  const remove = (kind: Kind, path: string): Route => ({
    method: "DELETE",
    honours: WRITE_HEADERS,
    path,
    summary: `Delete a ${kind.name}. It stays visible until its finalizers have run.`,
    query: DeleteQuery,
    handle: Effect.fnUntraced(function* (call) {
      const { dryRun, ...options } = yield* deleteQuery(call.query)
      const input = {
        type: kind.deletion,
        ...identifying(kind, refOf(call)),
        ...options,
        ...(yield* conditionOf(call)),
      }
      const command = yield* Effect.fromResult(decodeWith(decodeCommand, input))
      const applied = yield* submitFor(backend, call, command, dryRun)
      return { index: applied.index, json: applied }
    }),
  })

  return ALL_KINDS.flatMap((kind) => {
    const everywhere = `/v1/${kind.plural}`
    const collection = kind.namespaced ? `/v1/namespaces/:namespace/${kind.plural}` : everywhere
    const item = `${collection}/:name`
    return [
      ...[...new Set([everywhere, collection])].map((path) => list(kind, path)),
      get(kind, item),
      ...(kind.cast ? [put(kind, item, kind.cast)] : []),
      remove(kind, item),
    ]
  })
}
