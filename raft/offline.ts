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

function commitMembers(store: Store, head: Head, { epoch, members }: Group): Promise<void> {
  const index = head.lastIndex + 1
  const term = head.term + 1
  return store.write({
    head: { ...head, epoch, term, vote: undefined, commit: index, lastIndex: index },
    records: [{ index, term, kind: "members", members }],
  })
}

/** Founds a group, optionally from a machine's saved state. Without members, prepares to be added to one. */
export const initialise = (
  store: Store,
  { epoch, members, snapshot }: Group & { readonly snapshot?: AsyncIterable<Uint8Array> | undefined },
): Promise<Result.Result<void, StorageError>> =>
  attempt(async () => {
    if (await store.load()) throw new StorageError("Failed", "The store is already initialised")
    const head = blankHead(epoch)
    if (members.length === 0) return store.write({ head, records: [] })
    if (!snapshot) return commitMembers(store, head, { epoch, members })
    await store.saveSnapshot(1, snapshot)
    const checkpoint = { index: 1, term: 1, members }
    return store.write({ head: { ...head, term: 1, commit: 1, checkpoint, lastIndex: 1 }, records: [] })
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

/** Recovers from one stopped survivor, in one write: its whole log commits, and a new epoch shuts the others out. */
export const forceMembers = (store: Store, group: Group): Promise<Result.Result<void, StorageError>> =>
  attempt(async () => {
    const stored = await store.load()
    if (!stored) throw new StorageError("Failed", "The store is empty, so there is nothing to recover")
    if (stored.head.epoch === group.epoch) throw new StorageError("Failed", "Recovery needs a new epoch")
    return commitMembers(store, stored.head, group)
  })
