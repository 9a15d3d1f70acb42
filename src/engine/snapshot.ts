import { Packr } from "msgpackr"
import { formatOf } from "../../domain/cluster/model.ts"
import type { Instance } from "../../domain/instance/model.ts"
import { type Pooled, templatePacker, templateUnpacker } from "../../domain/instance/template-pool.ts"
import { type Change, everyRow, initialState, type RowOf, type State, type TableName } from "../../domain/state.ts"
import { Draft } from "../../projections/draft.ts"
import { assertKnownVersion, GENESIS_HASH } from "./batch.ts"
import { EMPTY_STATE_HASH, rehash } from "./state-hash.ts"

/** A state, with the hash of the log that led to it and its own. */
export interface Edition {
  readonly state: State
  readonly chainHash: string
  readonly stateHash: string
}

export const FIRST_EDITION: Edition = { state: initialState, chainHash: GENESIS_HASH, stateHash: EMPTY_STATE_HASH }

interface Header extends Omit<Edition, "state"> {
  readonly version: number
  readonly index: number
  readonly time: number
}

/** Small enough that making or loading one never delays a heartbeat. */
const CHUNK_BYTES = 96 * 1024
const RUN_BYTES = 64 * 1024
const MAX_RUN_ROWS = 256

/** The rows of a run share their structures, which halves its size and the time to load it. */
const packr = new Packr({ useRecords: true })

const hasTemplate = (kind: TableName): boolean => kind === "services" || kind === "instances"

/** Runs of one table's rows. A row's size is known only once it is packed, so each run is sized by the last. */
function* packRuns(changes: Iterable<Change>): Generator<Uint8Array> {
  const pool = templatePacker()
  let table: TableName | undefined
  let rows: unknown[] = []
  let room = 1
  function pack(): Uint8Array {
    const run = packr.pack([table, rows])
    room = Math.min(4 * rows.length, Math.ceil((rows.length * RUN_BYTES) / run.length), MAX_RUN_ROWS)
    rows = []
    return run
  }
  for (const { kind, after } of changes) {
    if (rows.length > 0 && (kind !== table || rows.length >= room)) yield pack()
    if (kind !== table) room = 1
    table = kind
    rows.push(hasTemplate(kind) ? pool(after as Instance) : after)
  }
  if (rows.length > 0) yield pack()
}

/** Chunks of `[table, rows]` pairs. */
export function* packRows(changes: Iterable<Change>): Generator<Uint8Array> {
  let runs: Uint8Array[] = []
  let bytes = 0
  for (const run of packRuns(changes)) {
    runs.push(run)
    bytes += run.length
    if (bytes < CHUNK_BYTES) continue
    yield Buffer.concat(runs)
    runs = []
    bytes = 0
  }
  if (runs.length > 0) yield Buffer.concat(runs)
}

/** Puts the chunks of one `packRows` into a draft. They must come in order. */
export function rowLoader(draft: Draft): (chunk: Uint8Array) => void {
  const unpool = templateUnpacker()
  return (chunk) => {
    for (const [kind, rows] of packr.unpackMultiple(chunk) as [TableName, RowOf<TableName>[]][])
      for (const row of rows) draft.put(kind, hasTemplate(kind) ? unpool<Instance>(row as Pooled<Instance>) : row)
  }
}

/** A header, then the rows. The state is immutable, so commands go on meanwhile. */
export async function* writeSnapshot({ state, ...hashes }: Edition): AsyncGenerator<Uint8Array> {
  yield packr.pack({ version: formatOf(state), index: state.index, time: state.time, ...hashes } satisfies Header)
  yield* packRows(everyRow(state))
}

export async function readSnapshot(chunks: AsyncIterable<Uint8Array>): Promise<Edition> {
  const draft = new Draft(initialState)
  const load = rowLoader(draft)
  let header: Header | undefined
  let stateHash = EMPTY_STATE_HASH
  for await (const chunk of chunks) {
    if (!header) {
      header = packr.unpack(chunk) as Header
      assertKnownVersion(header.version)
      draft.advanceTo(header)
      continue
    }
    load(chunk)
    stateHash = rehash(stateHash, draft.changes.splice(0))
  }
  if (header?.stateHash !== stateHash) throw new Error("The snapshot's rows do not match its hash.")
  return { state: draft.state, chainHash: header.chainHash, stateHash }
}

/** What a snapshot says of itself, without its rows. */
export async function savedHashIn(
  chunks: AsyncIterable<Uint8Array>,
): Promise<Pick<Header, "index" | "stateHash"> | undefined> {
  for await (const chunk of chunks) return packr.unpack(chunk) as Header
  return undefined
}
