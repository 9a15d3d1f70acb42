import { existsSync } from "node:fs"
import { rename, rm } from "node:fs/promises"
import { join } from "node:path"
import * as Effect from "effect/Effect"
import type * as Scope from "effect/Scope"
import { StartEpoch } from "../../domain/cluster/decide.ts"
import { CLUSTER, formatOf } from "../../domain/cluster/model.ts"
import { memberIdOf } from "../../domain/node/model.ts"
import { transact } from "../../projections/transact.ts"
import { initialise } from "../../raft/index.ts"
import { type Identity, peerOf, saveIdentity } from "../cluster/identity/index.ts"
import { rosterOf } from "../cluster/roster.ts"
import { encodeBatch } from "../engine/batch.ts"
import type { History } from "../engine/history.ts"
import type { Ledger } from "../engine/ledger.ts"
import { writeSnapshot } from "../engine/snapshot.ts"
import { Entropy } from "../ports/entropy.ts"
import type { NodeError } from "../ports/node-error.ts"
import { onStorage, openStore, RAFT_FOLDER } from "./data-dir.ts"
import { attempt, fail } from "./failure.ts"

const STAGING_FOLDER = "raft.next"

/** Renames a folder that is being replaced. It is the operator's to delete. */
export const setAside = (dataDir: string, folder: string): Effect.Effect<void, NodeError> =>
  attempt(`write to ${dataDir}`, async () => {
    const path = join(dataDir, folder)
    if (existsSync(path)) await rename(path, `${path}.replaced-${Date.now()}`)
  })

/**
 * Makes a stopped directory the only server of a new epoch, with the ledger's state. Every step leaves something
 * that the same command can start again from.
 */
export const startEpoch = Effect.fnUntraced(function* (
  dataDir: string,
  reason: "restore" | "recover",
  survivor: Identity,
  { ledger, history }: { readonly ledger: Ledger; readonly history: History },
): Effect.fn.Return<void, NodeError, Scope.Scope | Entropy> {
  const { id: newId } = yield* Entropy
  const { state, chainHash } = ledger.edition
  const epoch = newId()
  const incarnation = (state.nodes.get(survivor.id)?.incarnation ?? 0) + 1
  const command = StartEpoch.make({ epoch, reason, survivor: peerOf(survivor), incarnation })
  const { entry } = transact(
    state,
    { actor: `system:${reason}`, command },
    { now: Date.now(), newId, needsVoteOf: () => undefined },
  )
  if (!entry || !state.cluster.get(CLUSTER)) return yield* fail("There is no cluster in this log.")
  const batch = encodeBatch([entry], chainHash, formatOf(state))
  ledger.apply(batch)
  history.append(batch)
  yield* attempt("write the history", () => history.flush())

  const memberId = memberIdOf({ id: survivor.id, incarnation })
  const group = { epoch, members: [{ id: memberId, role: "voter" } as const], snapshot: writeSnapshot(ledger.edition) }
  yield* attempt(`write to ${dataDir}`, () => rm(join(dataDir, STAGING_FOLDER), { recursive: true, force: true }))
  yield* Effect.scoped(
    Effect.flatMap(openStore(dataDir, STAGING_FOLDER), (store) => onStorage(dataDir, () => initialise(store, group))),
  )
  yield* saveIdentity(dataDir, { ...survivor, epoch, memberId, roster: rosterOf(ledger.edition.state) })
  yield* setAside(dataDir, RAFT_FOLDER)
  yield* attempt(`write to ${dataDir}`, () => rename(join(dataDir, STAGING_FOLDER), join(dataDir, RAFT_FOLDER)))
})
