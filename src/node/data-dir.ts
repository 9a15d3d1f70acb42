import { mkdir } from "node:fs/promises"
import { join } from "node:path"
import * as Effect from "effect/Effect"
import * as Result from "effect/Result"
import type * as Scope from "effect/Scope"
import { Level } from "level"
import { openLevelStore, type StorageError, type Store } from "../../raft/index.ts"
import { messageOf } from "../contract/thrown.ts"
import { openLevelHistory } from "../engine/level-history.ts"
import type { HistoryStore } from "../ports/history.ts"
import { NodeError } from "../ports/node-error.ts"
import { attempt } from "./failure.ts"
import { refuseNewerData } from "./format-mark.ts"

export const RAFT_FOLDER = "raft"
export const HISTORY_FOLDER = "history"

type Opened<Value> = Effect.Effect<Value, NodeError, Scope.Scope>

const closing = (resource: { close(): Promise<void> }): Effect.Effect<void> =>
  Effect.ignore(Effect.tryPromise(() => resource.close()))

/** LevelDB's lock is the kernel's, so it goes with the process however that ends. */
export const lockDataDir = Effect.fnUntraced(function* (
  dataDir: string,
): Effect.fn.Return<void, NodeError, Scope.Scope> {
  yield* attempt(`use the data directory ${dataDir}`, () => mkdir(dataDir, { recursive: true, mode: 0o700 }))
  yield* refuseNewerData(dataDir)
  const lock = new Level(join(dataDir, "lock"))
  const opened = Effect.tryPromise({
    try: () => lock.open(),
    catch: (error) => {
      const cause = (error as Error).cause as NodeJS.ErrnoException | undefined
      return new NodeError({
        message:
          cause?.code === "LEVEL_LOCKED"
            ? `The data directory ${dataDir} is locked by another rune. Stop that one, or give another --data-dir.`
            : `Cannot use the data directory ${dataDir}: ${messageOf(cause ?? error)}. Check its owner and free space.`,
      })
    },
  })
  yield* Effect.acquireRelease(opened, () => closing(lock))
})

export const lostLog = (dataDir: string, what: string): NodeError =>
  new NodeError({
    message:
      `${what} This server will not vote with a log that may have lost what it promised. ` +
      `If other servers hold a majority, run \`rune cluster rejoin --data-dir ${dataDir}\` and start it again. ` +
      "If not, restore a backup with `rune cluster restore`.",
  })

const storageFailure = (dataDir: string, { reason, message }: StorageError): NodeError =>
  reason === "Damaged"
    ? lostLog(dataDir, `The log in ${dataDir} is damaged: ${message}.`)
    : new NodeError({ message: `Cannot open the log in ${dataDir}: ${message}` })

export const onStorage = <Value>(
  dataDir: string,
  act: () => Promise<Result.Result<Value, StorageError>>,
): Effect.Effect<Value, NodeError> =>
  Effect.flatMap(Effect.promise(act), (result) =>
    Effect.fromResult(Result.mapError(result, (error) => storageFailure(dataDir, error))),
  )

export const openStore = (dataDir: string, folder = RAFT_FOLDER): Opened<Store> =>
  Effect.acquireRelease(
    onStorage(dataDir, () => openLevelStore(join(dataDir, folder))),
    closing,
  )

export const openHistory = (dataDir: string): Opened<HistoryStore["Service"]> =>
  Effect.acquireRelease(
    Effect.tryPromise({
      try: () => openLevelHistory(join(dataDir, HISTORY_FOLDER)),
      catch: (error) =>
        lostLog(dataDir, `The history in ${dataDir} cannot be opened: ${messageOf((error as Error).cause ?? error)}.`),
    }),
    closing,
  )
