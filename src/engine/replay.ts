import * as Data from "effect/Data"
import type { Entry } from "../../domain/entry.ts"
import { type Change, everyRow, type State } from "../../domain/state.ts"
import { Draft } from "../../projections/draft.ts"
import { foldInto } from "../../projections/fold.ts"
import { type Batch, damageIn, entriesOf, isIntact } from "./batch.ts"
import type { Pace } from "./pace.ts"
import type { Edition } from "./snapshot.ts"
import { EMPTY_STATE_HASH, rehash } from "./state-hash.ts"

/** What is wrong with a log, and the first entry that it is wrong at. */
export class Fault extends Data.TaggedError("Fault")<{ readonly index: number; readonly message: string }> {}

/** A log to replay, wherever it is kept. Reading its entries checks them, and throws a `Fault`. */
export interface Recording {
  readonly origin: State
  readonly runs: AsyncIterable<readonly Entry[]>
  /** A state hash that was saved with it. */
  readonly saved?: { readonly index: number; readonly stateHash: string }
}

const ROWS_PER_SLICE = 500

/** The entries of batches that follow an edition, up to `through` at least. */
export async function* chained(
  origin: Edition,
  batches: AsyncIterable<Batch>,
  through: number,
): AsyncGenerator<readonly Entry[]> {
  let { chainHash } = origin
  let index = origin.state.index + 1
  const fault = (what: string): Fault => new Fault({ index, message: `Entry ${index} ${what}.` })
  for await (const batch of batches) {
    if (!isIntact(batch)) throw new Fault(damageIn(batch, index))
    if (batch.first !== index) throw fault(`is missing or out of order: entry ${batch.first} is in its place`)
    if (batch.previousHash !== chainHash)
      throw fault(`does not follow from entry ${index - 1}: one of them was replaced`)
    yield entriesOf(batch)
    chainHash = batch.hash
    index = batch.last + 1
  }
  if (index <= through) throw fault("is missing or out of order")
}

export async function hashOf(state: State, pace: Pace): Promise<string> {
  let stateHash = EMPTY_STATE_HASH
  const rows: Change[] = []
  for (const row of everyRow(state)) {
    if (rows.push(row) < ROWS_PER_SLICE) continue
    stateHash = rehash(stateHash, rows.splice(0))
    if (pace.isDue) await pace.rest()
  }
  return rehash(stateHash, rows)
}

/** The first state that is the goal, or else the last. */
export async function replay(
  { origin, runs, saved }: Recording,
  pace: Pace,
  isGoal: (state: State) => boolean = () => false,
): Promise<State> {
  const draft = new Draft(origin)
  if (isGoal(origin)) return origin
  for await (const entries of runs)
    for (const entry of entries) {
      foldInto(draft, entry)
      draft.changes.length = 0
      const { index } = entry
      if (index === saved?.index && saved.stateHash !== (await hashOf(draft.state, pace)))
        throw new Fault({ index, message: `Replaying up to entry ${index} gives another state than was saved there.` })
      if (isGoal(draft.state)) return draft.state
      if (pace.isDue) await pace.rest()
    }
  return draft.state
}
