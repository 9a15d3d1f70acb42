import * as Effect from "effect/Effect"
import * as Result from "effect/Result"
import type * as Scope from "effect/Scope"
import { FoundCluster } from "../../domain/cluster/decide.ts"
import { NETWORK } from "../../domain/network/model.ts"
import type { Ranges } from "../../domain/network/topics.ts"
import { initialise, inspect, type Store, type Transport } from "../../raft/index.ts"
import { Issuer, LETS_ENCRYPT } from "../cluster/acme/issuer.ts"
import { serveNodes } from "../cluster/feed-server.ts"
import { gaugeUsage } from "../cluster/gauging.ts"
import { type Identity, peerOf } from "../cluster/identity/index.ts"
import { reconcileMembers } from "../cluster/membership.ts"
import { serveStacks } from "../cluster/stacks/desk.ts"
import { serveCredentials } from "../cluster/vault/credentials.ts"
import { serveKeys } from "../cluster/vault/exchange.ts"
import type { ClusterKeys } from "../cluster/vault/keys.ts"
import { Ring } from "../cluster/vault/ring.ts"
import { serveVault } from "../cluster/vault/vault.ts"
import { serveWithdrawals } from "../cluster/withdrawal.ts"
import { messageOf } from "../contract/thrown.ts"
import { type Engine, startEngine } from "../engine/engine.ts"
import { RaftStore, RaftTransport } from "../ports/consensus.ts"
import type { Entropy } from "../ports/entropy.ts"
import { HistoryStore } from "../ports/history.ts"
import { whileLeading } from "../ports/leading.ts"
import { Link } from "../ports/link.ts"
import { NodeError } from "../ports/node-error.ts"
import { Time } from "../ports/time.ts"
import { lostLog, onStorage, openHistory, openStore } from "./data-dir.ts"
import { fail } from "./failure.ts"
import { keepFormatMark } from "./format-mark.ts"
import { rangesToFound } from "./network.ts"
import type { NodeOptions } from "./options.ts"

export interface Disks {
  readonly store: Store
  readonly history: HistoryStore["Service"]
}

/** Opens a server's log. An empty one is prepared only for a server that cannot have voted yet. */
export const openDisks = Effect.fnUntraced(function* (
  dataDir: string,
  { epoch, memberId = "", roster }: Identity,
  isNew: boolean,
): Effect.fn.Return<Disks, NodeError, Scope.Scope> {
  const store = yield* openStore(dataDir)
  const history = yield* openHistory(dataDir)
  const stored = yield* onStorage(dataDir, () => inspect(store))
  const isFounder = roster.length === 1
  if (!stored.empty && stored.epoch !== epoch)
    return yield* fail(`A restore or recovery of ${dataDir} was interrupted. Run it again.`)
  if (stored.empty && !isNew && !(isFounder && history.completeThrough === 0))
    return yield* lostLog(dataDir, `The log in ${dataDir} is missing.`)
  const members = isFounder ? [{ id: memberId, role: "voter" } as const] : []
  if (stored.empty) yield* onStorage(dataDir, () => initialise(store, { epoch, members }))
  return { store, history }
})

const foundCluster = Effect.fnUntraced(function* (
  engine: Engine["Service"],
  identity: Identity,
  keys: ClusterKeys,
  ranges: Ranges,
): Effect.fn.Return<void, NodeError> {
  const { clusterId: id, epoch } = identity
  const { fingerprint } = keys
  const keyring = Ring.create().wrap(keys.named(fingerprint) ?? "")
  const command = FoundCluster.make({
    id,
    epoch,
    keyFingerprint: fingerprint,
    keyring,
    ...ranges,
    founder: peerOf(identity),
  })
  const answer = yield* Effect.promise(() => engine.submit({ actor: "system:founding", command }))
  if (Result.isFailure(answer)) return yield* fail(`Cannot found the cluster. ${answer.failure.message}`)
})

function checkAgainstLog(engine: Engine["Service"], options: NodeOptions): Effect.Effect<void, NodeError> {
  const { cidr, instanceCidr } = engine.state().network.get(NETWORK) ?? {}
  if (cidr && options.serviceCidr && cidr !== options.serviceCidr)
    return fail(`The service range is ${cidr}, and cannot change. Leave out --service-cidr.`)
  if (instanceCidr && options.instanceCidr && instanceCidr !== options.instanceCidr)
    return fail(`The instance range is ${instanceCidr}, and cannot change. Leave out --instance-cidr.`)
  return Effect.void
}

/** The engine, and the work that every server does around it. */
export const startControlPlane = Effect.fnUntraced(function* (
  options: NodeOptions,
  identity: Identity,
  { store, history, transport, keys }: Disks & { readonly transport: Transport; readonly keys: ClusterKeys },
  halt: (error: NodeError) => void,
): Effect.fn.Return<Engine["Service"], NodeError, Scope.Scope | Time | Entropy | Link> {
  const onFailure = (error: unknown): void =>
    halt(
      new NodeError({
        message: `Stopping, because the log cannot be kept: ${messageOf(error)}. Nothing unsaved was acknowledged. Check the disk of ${options.dataDir}.`,
      }),
    )
  const retention = { maxAgeMs: options.historyMaxAge, maxBytes: options.historyMaxSize }
  const engine = yield* startEngine({ memberId: identity.memberId ?? "", history: retention, onFailure }).pipe(
    Effect.provideService(RaftStore, store),
    Effect.provideService(RaftTransport, transport),
    Effect.provideService(HistoryStore, history),
  )
  yield* keepFormatMark(options.dataDir, engine)
  const { members } = engine.raft.status()
  if (members.length === 1 && members[0]?.id === identity.memberId) {
    yield* Effect.promise(engine.current)
    if (engine.state().index === 0) yield* foundCluster(engine, identity, keys, rangesToFound(options))
  }
  yield* checkAgainstLog(engine, options)
  const [link, time] = [yield* Link, yield* Time]
  serveKeys(keys, link)
  const issuing = { replica: engine, keys, link, time, defaultDirectory: options.mode === "dev" ? "" : LETS_ENCRYPT }
  for (const stop of [
    serveNodes(engine, link, time),
    serveWithdrawals(engine, link, time),
    serveVault(engine, keys, link, time),
    serveCredentials(engine, keys, link),
    serveStacks(engine, keys, link),
    whileLeading(engine, time, (signal) => void new Issuer(issuing, signal).run()),
    reconcileMembers(engine, link, time),
    gaugeUsage(engine, link, time, engine.presence.samples),
  ])
    yield* Effect.addFinalizer(() => Effect.sync(stop))
  return engine
})
