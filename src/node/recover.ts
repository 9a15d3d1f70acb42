import * as Effect from "effect/Effect"
import type * as Scope from "effect/Scope"
import { initialise, inspect } from "../../raft/index.ts"
import { type Identity, loadIdentity, reissue, renew } from "../cluster/identity/index.ts"
import { Archive } from "../engine/archive.ts"
import { openBatch } from "../engine/batch.ts"
import { Ledger } from "../engine/ledger.ts"
import { readSnapshot } from "../engine/snapshot.ts"
import type { Entropy } from "../ports/entropy.ts"
import { NodeError } from "../ports/node-error.ts"
import { Time } from "../ports/time.ts"
import { HISTORY_FOLDER, lockDataDir, onStorage, openHistory, openStore, RAFT_FOLDER } from "./data-dir.ts"
import { attempt, fail } from "./failure.ts"
import { setAside, startEpoch } from "./new-epoch.ts"

export const serverIn = (dataDir: string): Effect.Effect<Identity, NodeError> =>
  Effect.flatMap(loadIdentity(dataDir), (identity) =>
    identity?.role === "server" ? Effect.succeed(identity) : fail(`${dataDir} is not the data directory of a server.`),
  )

/** Turns one stopped survivor into a cluster of its own, with everything in its log. Gives the last index. */
export const recover = Effect.fnUntraced(function* (
  dataDir: string,
  advertise: string | undefined,
): Effect.fn.Return<number, NodeError, Scope.Scope | Time | Entropy> {
  const identity = yield* serverIn(dataDir)
  yield* lockDataDir(dataDir)
  const survivor = yield* reissue(identity, { address: advertise })
  const [shelved, time] = [yield* openHistory(dataDir), yield* Time]
  const ledger = new Ledger()
  const archive = yield* attempt("open the history", () => Archive.open(shelved, ledger, time))
  const { history, origin } = archive
  const replay = Effect.gen(function* () {
    const store = yield* openStore(dataDir)
    const { snapshot, records } = yield* onStorage(dataDir, () => inspect(store))
    yield* attempt("replay the log", async () => {
      if (snapshot) ledger.replace(await readSnapshot(snapshot))
      if (origin.index > ledger.edition.state.index) ledger.replace(await archive.milestones.load(origin))
      // No server is left to fetch a gap from, so the history begins after it.
      if (history.completeThrough < ledger.edition.state.index) await archive.adopt(ledger.edition)
      // The history holds only what has committed, so where it goes further than the snapshot, it is right.
      for await (const batch of history.batches(ledger.edition.state.index + 1, Number.POSITIVE_INFINITY)) {
        ledger.apply(batch)
        history.append(batch)
      }
      for (const batch of records.flatMap((record) => (record.kind === "data" ? openBatch(record.data) : []))) {
        if (batch.previousHash !== ledger.edition.chainHash) continue
        ledger.apply(batch)
        history.append(batch)
      }
    })
  })
  yield* Effect.scoped(replay)
  yield* startEpoch(dataDir, "recover", survivor, { ledger, history })
  return ledger.edition.state.index
})

/** Gives up a server's log, and has the others take it back as a new learner. Its node and workloads stay. */
export const rejoin = Effect.fnUntraced(function* (dataDir: string): Effect.fn.Return<void, NodeError, Scope.Scope> {
  const identity = yield* serverIn(dataDir)
  yield* lockDataDir(dataDir)
  const { address, ports } = identity
  const { epoch } = yield* Effect.mapError(
    renew(identity, { dataDir, address, ports, rejoin: true }),
    ({ message }) => new NodeError({ message: `Cannot rejoin, and the log is untouched. ${message}` }),
  )
  for (const folder of [RAFT_FOLDER, HISTORY_FOLDER]) yield* setAside(dataDir, folder)
  const store = yield* openStore(dataDir)
  yield* onStorage(dataDir, () => initialise(store, { epoch, members: [] }))
})
