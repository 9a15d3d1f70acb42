import { existsSync } from "node:fs"
import { cp, mkdir, mkdtemp, open, rm, stat, symlink } from "node:fs/promises"
import { tmpdir } from "node:os"
import { dirname, join, resolve } from "node:path"
import * as Effect from "effect/Effect"
import type * as Scope from "effect/Scope"
import { Level } from "level"
import { inspect } from "../../raft/index.ts"
import { Archive } from "../engine/archive.ts"
import { isBackup, originOfBackup, partsOf } from "../engine/backup.ts"
import { type Batch, openBatch } from "../engine/batch.ts"
import { readExport } from "../engine/export.ts"
import { Ledger } from "../engine/ledger.ts"
import { chained, type Recording } from "../engine/replay.ts"
import { readSnapshot, savedHashIn } from "../engine/snapshot.ts"
import type { NodeError } from "../ports/node-error.ts"
import { Time } from "../ports/time.ts"
import { HISTORY_FOLDER, onStorage, openHistory, openStore, RAFT_FOLDER } from "./data-dir.ts"
import { attempt, fail } from "./failure.ts"

export interface OpenRecording extends Recording {
  /** It has only some of the entries, so it can be checked and not replayed. */
  readonly isSelection?: boolean
}

type Opened<Value> = Effect.Effect<Value, NodeError, Scope.Scope | Time>

/** Tries the node's lock through a link, which writes nothing in its directory. */
async function isInUse(dataDir: string, scratch: string): Promise<boolean> {
  const held = join(dataDir, "lock", "LOCK")
  if (!existsSync(held)) return false
  await mkdir(join(scratch, "lock"))
  await symlink(held, join(scratch, "lock", "LOCK"))
  const lock = new Level(join(scratch, "lock"))
  return lock.open().then(
    () => lock.close().then(() => false),
    (error) => error.cause?.code === "LEVEL_LOCKED",
  )
}

/** LevelDB writes when it opens. Its tables never change, so they are linked, and the rest is copied. */
const mirror = (from: string, to: string): Promise<void> =>
  cp(from, to, {
    recursive: true,
    dereference: true,
    filter: async (source, copy) => {
      if (!source.endsWith(".ldb")) return true
      await mkdir(dirname(copy), { recursive: true })
      await symlink(source, copy)
      return false
    },
  })

const openDirectory = Effect.fnUntraced(function* (
  dataDir: string,
): Effect.fn.Return<OpenRecording, NodeError, Scope.Scope | Time> {
  if (!existsSync(join(dataDir, RAFT_FOLDER))) return yield* fail(`${dataDir} is not the data directory of a server.`)
  const scratch = yield* Effect.acquireRelease(
    attempt("make a temporary directory", () => mkdtemp(join(tmpdir(), "rune-replay-"))),
    (path) => Effect.promise(() => rm(path, { recursive: true, force: true })),
  )
  if (yield* attempt(`read ${dataDir}`, () => isInUse(dataDir, scratch)))
    return yield* fail(`A node is running on ${dataDir}. Stop it, or use \`rune log export\`.`)
  for (const folder of [RAFT_FOLDER, HISTORY_FOLDER].filter((name) => existsSync(join(dataDir, name))))
    yield* attempt(`read ${dataDir}`, () => mirror(join(dataDir, folder), join(scratch, folder)))

  const [store, shelved, time] = [yield* openStore(scratch), yield* openHistory(scratch), yield* Time]
  const { records, commit, members, snapshotIndex } = yield* onStorage(dataDir, () => inspect(store))
  // A sole voter commits whatever it has written.
  const isAlone = members.filter(({ role }) => role === "voter").length === 1
  const recent = records.flatMap((one) => (one.kind === "data" && (isAlone || one.index <= commit) ? [one.data] : []))
  return yield* attempt(`read ${dataDir}`, async () => {
    const { history, milestones, origin: start } = await Archive.open(shelved, new Ledger(), time)
    const saved = snapshotIndex > 0 ? await savedHashIn(store.readSnapshot(snapshotIndex)) : undefined
    // A server that had yet to fetch the history before its snapshot has an unbroken log only from there.
    const hasGap = history.completeThrough < (saved?.index ?? 0)
    const origin = await (hasGap ? readSnapshot(store.readSnapshot(snapshotIndex)) : milestones.load(start))
    const through = Math.max(history.completeThrough, origin.state.index)
    async function* batches(): AsyncGenerator<Batch> {
      yield* history.batches(origin.state.index + 1, through)
      yield* recent.map(openBatch).filter(({ last }) => last > through)
    }
    return { origin: origin.state, runs: chained(origin, batches(), through), saved }
  })
})

async function openBackup(path: string): Promise<OpenRecording> {
  const origin = await originOfBackup(path)
  const saved = await savedHashIn(partsOf(path, "snapshot"))
  async function* batches(): AsyncGenerator<Batch> {
    for await (const bytes of partsOf(path, "history")) yield openBatch(bytes)
  }
  return { origin: origin.state, runs: chained(origin, batches(), saved?.index ?? 0), saved }
}

const openExport = Effect.fnUntraced(function* (path: string): Effect.fn.Return<OpenRecording, NodeError, Scope.Scope> {
  const file = yield* Effect.acquireRelease(
    attempt(`read ${path}`, () => open(path)),
    (opened) => Effect.promise(() => opened.close()),
  )
  const { heading, origin, runs } = yield* attempt(`read ${path}`, () => readExport(file.readLines()))
  const { last: index, stateHash } = heading
  return { origin: origin.state, runs, ...(stateHash ? { saved: { index, stateHash } } : { isSelection: true }) }
})

/** The log in a stopped server's directory, a backup or an export. None of them is written to. */
export const openRecording = (path: string): Opened<OpenRecording> =>
  Effect.gen(function* () {
    if ((yield* attempt(`read ${path}`, () => stat(path))).isDirectory()) return yield* openDirectory(resolve(path))
    if (yield* attempt(`read ${path}`, () => isBackup(path)))
      return yield* attempt(`read ${path}`, () => openBackup(path))
    return yield* openExport(path)
  })
