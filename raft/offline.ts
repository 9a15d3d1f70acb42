import type * as Result from "effect/Result"
import { attempt, StorageError } from "./errors.ts"
import type { LogRecord, Member } from "./record.ts"
import type { Head, Store } from "./store.ts"

export interface Group {
  readonly epoch: string
  readonly members: readonly Member[]
}

export interface Inspection extends Group {
  /** Never initialised. The epoch is then the empty string. */
  readonly empty: boolean
  readonly commit: number
  readonly snapshotIndex: number
  readonly snapshot: AsyncIterable<Uint8Array> | undefined
  /** Everything after the snapshot. Those beyond `commit` may or may not have committed. */
  readonly records: readonly LogRecord[]
}

const blankHead = (epoch: string): Head => ({
  epoch,
  term: 0,
  vote: undefined,
  commit: 0,
  checkpoint: { index: 0, term: 0, members: [] },
  lastIndex: 0,
})

/** Founds a group, optionally from a machine's saved state. Without members, prepares to be added to one. */
export const initialise = (
  store: Store,
  { epoch, members, snapshot }: Group & { readonly snapshot?: AsyncIterable<Uint8Array> | undefined },
): Promise<Result.Result<void, StorageError>> =>
  attempt(async () => {
    if (await store.load()) throw new StorageError("Failed", "The store is already initialised")
    const head = blankHead(epoch)
    if (members.length === 0) return store.write({ head, records: [] })
    const first = { index: 1, term: 1, members }
    const founded = { ...head, term: 1, commit: 1, lastIndex: 1 }
    if (!snapshot) return store.write({ head: founded, records: [{ ...first, kind: "members" }] })
    await store.saveSnapshot(1, snapshot)
    return store.write({ head: { ...founded, checkpoint: first }, records: [] })
  })

/** Reads the store of a member that is not running. */
export const inspect = (store: Store): Promise<Result.Result<Inspection, StorageError>> =>
  attempt(async () => {
    const stored = await store.load()
    const { epoch, commit, checkpoint } = stored?.head ?? blankHead("")
    const records = stored?.records ?? []
    return {
      empty: stored === undefined,
      epoch,
      members: records.findLast((record) => record.kind === "members")?.members ?? checkpoint.members,
      commit,
      snapshotIndex: checkpoint.index,
      snapshot: checkpoint.index > 0 ? store.readSnapshot(checkpoint.index) : undefined,
      records,
    }
  })
