import { existsSync } from "node:fs"
import { rm } from "node:fs/promises"
import { join } from "node:path"
import * as Effect from "effect/Effect"
import type * as Scope from "effect/Scope"
import { CLUSTER } from "../../domain/cluster/model.ts"
import { findNode } from "../../domain/node/decide.ts"
import { BlobFiles } from "../cluster/blobs/files.ts"
import { foundIdentity, loadIdentity, openAuthority } from "../cluster/identity/index.ts"
import { keyFrom } from "../cluster/vault/cluster-key.ts"
import { DEFAULT_PORTS } from "../contract/join.ts"
import { Archive } from "../engine/archive.ts"
import { blobsOf, originOfBackup, partsOf } from "../engine/backup.ts"
import { openBatch } from "../engine/batch.ts"
import { Ledger } from "../engine/ledger.ts"
import { readSnapshot } from "../engine/snapshot.ts"
import { Entropy } from "../ports/entropy.ts"
import type { NodeError } from "../ports/node-error.ts"
import { Time } from "../ports/time.ts"
import { requestAdminToken } from "./admin-config.ts"
import { HISTORY_FOLDER, lockDataDir, openHistory, RAFT_FOLDER } from "./data-dir.ts"
import { attempt, fail } from "./failure.ts"
import { defaultName, solePrivateAddress } from "./host.ts"
import { keySourceOf, readKeySource } from "./key-source.ts"
import { startEpoch } from "./new-epoch.ts"

export interface RestoreOptions {
  readonly file: string
  readonly dataDir: string
  readonly keyFile?: string
  readonly passphraseFile?: string
  readonly name?: string
  readonly advertise?: string
}

async function sealedAuthorityIn(path: string): Promise<string> {
  let sealed = ""
  for await (const bytes of partsOf(path, "authority")) sealed = Buffer.from(bytes).toString()
  return sealed
}

/** Builds the first server of a new epoch from a backup. A server's old name takes over its node and its workloads. */
export const restore = Effect.fnUntraced(function* (
  options: RestoreOptions,
): Effect.fn.Return<number, NodeError, Scope.Scope | Time | Entropy> {
  const { file, dataDir, keyFile, passphraseFile } = options
  const sealed = yield* attempt(`restore ${file}`, () => sealedAuthorityIn(file))
  const ledger = new Ledger()
  ledger.replace(yield* attempt(`restore ${file}`, () => readSnapshot(partsOf(file, "snapshot"))))
  const { state } = ledger.edition
  const { id: clusterId = "", keyFingerprint } = state.cluster.get(CLUSTER) ?? {}
  const given = yield* readKeySource(keySourceOf(keyFile, passphraseFile))
  if (!given)
    return yield* fail(
      `The backup needs the cluster key with fingerprint ${keyFingerprint}. Give it with --key-file, --passphrase-file or RUNE_MASTER_KEY. \`rune cluster key export\` prints it.`,
    )
  const key = yield* attempt("derive the key", () => keyFrom(given.material, clusterId))
  const authority = yield* Effect.fromResult(openAuthority(sealed, key))

  const address = options.advertise ?? (yield* solePrivateAddress())
  const name = options.name ?? defaultName(address)
  const namesake = findNode(state, name)
  if (namesake?.role === "agent") return yield* fail(`"${name}" is an agent in this backup. Choose another --name.`)
  yield* lockDataDir(dataDir)
  if ((yield* loadIdentity(dataDir)) || existsSync(join(dataDir, RAFT_FOLDER)))
    return yield* fail(`${dataDir} holds a node's data. Restore into an empty directory.`)
  yield* attempt(`write to ${dataDir}`, () => rm(join(dataDir, HISTORY_FOLDER), { recursive: true, force: true }))

  const [store, time] = [yield* openHistory(dataDir), yield* Time]
  const archive = yield* attempt(`write to ${dataDir}`, () => Archive.open(store, ledger, time))
  const { history } = archive
  yield* attempt(`restore ${file}`, async () => {
    const files = await BlobFiles.open(dataDir)
    for await (const blob of blobsOf(file)) await files.write(blob)
    const origin = await originOfBackup(file)
    if (origin.state.index > 0) await archive.adopt(origin)
    for await (const bytes of partsOf(file, "history")) {
      history.append(openBatch(bytes))
      await history.settled()
    }
  })
  const id = namesake?.id ?? (yield* Entropy).id()
  const survivor = yield* foundIdentity({
    id,
    name,
    clusterId,
    epoch: "",
    memberId: "",
    address,
    ports: DEFAULT_PORTS,
    authority,
  })
  yield* requestAdminToken(dataDir)
  yield* startEpoch(dataDir, "restore", survivor, { ledger, history })
  return state.index
})
