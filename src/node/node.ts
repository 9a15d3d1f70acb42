import { FORMAT_VERSION } from "../../domain/cluster/format.ts"
import { ROLE_LABEL } from "../../domain/node/model.ts"
import { volumeTopic } from "../../domain/volume/topics.ts"
import { HOST_PLATFORM } from "../contract/platform.ts"
import { depart } from "./departure.ts"
import { startEdge } from "./edge.ts"
import { factsTeller } from "./facts.ts"
import { serveFunctions } from "./functions.ts"
import "effect/schema/SchemaJITCompiler/enable"
import * as Deferred from "effect/Deferred"
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import * as Result from "effect/Result"
import type * as Scope from "effect/Scope"
import { AnnounceRestart } from "../../domain/node/decide.ts"
import type { NodeFacts } from "../../domain/node/model.ts"
import { natsTransport, type Transport } from "../../raft/index.ts"
import { makeBlobStore } from "../cluster/blobs/client.ts"
import { Examine, examineSelf } from "../cluster/examine.ts"
import { loadIdentity } from "../cluster/identity/index.ts"
import { makeLink } from "../cluster/link/link.ts"
import { connectNats } from "../cluster/nats/connect.ts"
import { checkPortIsFree, findNatsServer } from "../cluster/nats/host.ts"
import { superviseNats } from "../cluster/nats/supervise.ts"
import { startUplink } from "../cluster/uplink.ts"
import { makeVault } from "../cluster/vault/vault.ts"
import { confirmWithdrawals, withdrawer } from "../cluster/withdrawal.ts"
import { DEFAULT_PORTS, type Role } from "../contract/join.ts"
import { VERSION } from "../contract/version.ts"
import { startObserving } from "../observe/index.ts"
import { BlobStore } from "../ports/blobs.ts"
import { Entropy } from "../ports/entropy.ts"
import { Link } from "../ports/link.ts"
import { NodeError } from "../ports/node-error.ts"
import { NodeView } from "../ports/node-view.ts"
import { Submit } from "../ports/submit.ts"
import { Time } from "../ports/time.ts"
import { Vault } from "../ports/vault.ts"
import { startRunners } from "../runners/index.ts"
import { keepBlobs } from "./blobs.ts"
import { openDisks, startControlPlane } from "./control-plane.ts"
import { lockDataDir } from "./data-dir.ts"
import { checkResumable, enrol } from "./enrol.ts"
import { hostResources, solePrivateAddress } from "./host.ts"
import { KeyKeeper, openKeys } from "./key-keeper.ts"
import { type GivenKey, readKeySource } from "./key-source.ts"
import { type Listeners, listen } from "./listeners.ts"
import { startNetwork, vetNetwork } from "./network.ts"
import { edgeReadings, openerFor } from "./observing.ts"
import type { Endpoint, NodeOptions } from "./options.ts"
import { loadOwnCertificate } from "./own-certificate.ts"
import { applyRunefile } from "./runefile.ts"
import { apiUrlsOf, followRoster, isWildcard, keepAdminConfig, serveApi } from "./serving.ts"
import { Standing } from "./standing.ts"

const LOOPBACK = "127.0.0.1"
const FAREWELL_MS = 3_000

const NO_PEERS: Transport = { send: () => {}, listen: () => () => {} }

type Needs = Scope.Scope | Time | Entropy

function endpointsOf({ mode, api }: NodeOptions, address: string): readonly Endpoint[] {
  const main = { host: address, port: DEFAULT_PORTS.api }
  if (mode === "agent") return []
  if (mode === "dev") return api.length > 0 ? api : [main]
  const coversMain = ({ host, port }: Endpoint): boolean => port === main.port && (host === address || isWildcard(host))
  return [api.find(coversMain) ?? main, ...api.filter((endpoint) => !coversMain(endpoint))]
}

interface Settled {
  readonly standing: Standing
  readonly listeners: Listeners
  readonly givenKey: GivenKey | undefined
  readonly isNew: boolean
  readonly hasMoved: boolean
  readonly overlay: NodeFacts["overlay"]
}

/** Claims the directory and the ports before it founds or joins, so that a failure leaves no trace in a cluster. */
const settle = Effect.fnUntraced(function* (options: NodeOptions): Effect.fn.Return<Settled, NodeError, Scope.Scope> {
  const { mode, dataDir } = options
  if (mode === "server") yield* Effect.fromResult(findNatsServer())
  const givenKey = mode === "agent" ? undefined : yield* readKeySource(options.clusterKey)
  yield* lockDataDir(dataDir)
  const stored = yield* loadIdentity(dataDir)
  if (stored) yield* checkResumable(stored, options)
  const address = mode === "dev" ? LOOPBACK : (options.advertise ?? stored?.address ?? (yield* solePrivateAddress()))
  const overlay = yield* vetNetwork(options, address, !stored && mode !== "agent" && !options.joinTokenFile)
  const listeners = yield* listen(endpointsOf(options, address), yield* loadOwnCertificate(options))
  if (mode === "server" && !stored)
    for (const port of [DEFAULT_PORTS.nats, DEFAULT_PORTS.route]) yield* checkPortIsFree(address, port)
  const apiNames = [...options.apiNames, ...options.api.map(({ host }) => host).filter((host) => !isWildcard(host))]
  const ports = { ...DEFAULT_PORTS, api: listeners.endpoints[0]?.port ?? DEFAULT_PORTS.api }
  const standing = new Standing(
    yield* enrol(options, stored, { address, ports, apiNames }, givenKey !== undefined),
    options,
  )
  return {
    standing,
    listeners,
    givenKey,
    overlay,
    isNew: !stored,
    hasMoved: stored?.role === "agent" && stored.address !== address,
  }
})

interface Connected {
  readonly link: Link["Service"]
  readonly transport: Transport
}

const connect = Effect.fnUntraced(function* (
  { mode, dataDir }: NodeOptions,
  standing: Standing,
): Effect.fn.Return<Connected, NodeError, Needs> {
  const { identity } = standing
  if (mode === "server") {
    const supervisor = yield* superviseNats({ dataDir, identity, roster: identity.roster })
    standing.onChange((changed) => supervisor.update(changed, changed.roster))
  }
  const nats = mode === "dev" ? undefined : yield* connectNats({ identity: () => standing.identity })
  const roleOf = (node: string): Role | undefined => standing.roleOf(node)
  const link = makeLink({ self: identity.id, wire: nats?.wire, time: yield* Time, entropy: yield* Entropy, roleOf })
  yield* Effect.addFinalizer(() => Effect.sync(link.close))
  link.handle(Examine, () => Effect.runPromise(examineSelf(standing.identity)))
  return { link, transport: nats?.connection ? natsTransport(nats.connection, identity.memberId ?? "") : NO_PEERS }
})

const waitUntil = (holds: () => boolean): Effect.Effect<void> =>
  Effect.suspend(() => (holds() ? Effect.void : Effect.andThen(Effect.sleep(10), waitUntil(holds))))

const briefly = <Value>(act: () => Promise<Value>): Effect.Effect<Option.Option<Value>> =>
  Effect.timeoutOption(Effect.promise(act), FAREWELL_MS)

/** Runs a node until it is interrupted or cannot go on. `onReady` is called once it can work. */
export const runNode = Effect.fnUntraced(function* (
  options: NodeOptions,
  onReady: () => void,
): Effect.fn.Return<never, NodeError, Needs> {
  const { mode, dataDir, labels } = options
  const { standing, listeners, givenKey, isNew, hasMoved, overlay } = yield* settle(options)
  const { id, name, clusterId } = standing.identity
  yield* Effect.annotateLogsScoped({ node: name })
  // It runs last, when nothing is left that would put them back.
  yield* Effect.addFinalizer(() => (standing.isRemoved ? depart(dataDir, overlay !== undefined) : Effect.void))
  const disks = mode === "agent" ? undefined : yield* openDisks(dataDir, standing.identity, isNew)
  const keys = disks && (yield* openKeys(dataDir, standing.identity, givenKey))
  const { link, transport } = yield* connect(options, standing)
  const linked = Effect.provideService(Link, link)
  const halted = yield* Deferred.make<never, NodeError>()
  const halt = (error: NodeError): void => void Deferred.doneUnsafe(halted, Effect.fail(error))
  const engine =
    disks && keys && (yield* linked(startControlPlane(options, standing.identity, { ...disks, transport, keys }, halt)))
  const keeper = engine && new KeyKeeper(keys, givenKey, standing, link)
  if (keeper) yield* keeper.check(engine.state(), engine.raft.status().members.length === 1)

  const servers = (): string[] =>
    standing.identity.roster.filter(({ role }) => role === "server").map((server) => server.id)
  const blobs = makeBlobStore(link, servers)
  const blobKeeper = engine && (yield* linked(keepBlobs(dataDir, engine)))
  const runs = engine && (yield* linked(serveFunctions(engine, keys, blobs)))
  const uplink = startUplink({
    clusterId,
    link,
    time: yield* Time,
    servers,
    onRefused: (message) => halt(new NodeError({ message })),
    ...(engine
      ? { applied: () => ({ index: engine.state().index, stateHash: engine.ledger.edition.stateHash }) }
      : { onServers: (servers) => standing.hear(servers) }),
  })
  yield* Effect.addFinalizer(() => Effect.sync(uplink.stop))
  if (!engine) uplink.view.follow(volumeTopic, (_, volumes) => standing.hearOfVolumes(volumes.values()))
  const { isCurrent } = uplink.view
  const facts = {
    version: VERSION,
    format: FORMAT_VERSION,
    labels: mode === "dev" ? { [ROLE_LABEL]: "edge", ...labels } : labels,
    platform: HOST_PLATFORM,
    resources: hostResources(),
    apiUrls: apiUrlsOf(listeners, options, standing.identity),
  }
  const describe = factsTeller(facts, (all) => void network.complete(all).then(uplink.describe))
  const edge = yield* startEdge(options, {
    view: uplink.view,
    link,
    servers,
    address: standing.identity.address,
    hasOverlay: overlay !== undefined,
    onFacts: (ingress) => describe("edge", ingress ? { ingress } : {}),
  })
  const network = yield* startNetwork({ overlay, view: uplink.view, edge, halt })
  const reach = { view: uplink.view, link, time: yield* Time }
  const stopConfirming = confirmWithdrawals(reach, [network.settled, edge.settled])
  yield* Effect.addFinalizer(() => Effect.sync(stopConfirming))
  const { sink, observatory } = yield* linked(
    startObserving({
      dataDir,
      node: name,
      clusterId,
      settings: options.observability,
      server: engine && { replica: engine, openerFor: openerFor(keys) },
      moreReadings: async () => edgeReadings(await edge.counters()),
    }).pipe(Effect.annotateLogs({ component: "observe" })),
  )
  const runners = yield* startRunners({
    sink,
    dataDir,
    servers,
    settings: options.runnerSettings,
    onFacts: (observed) => describe("runners", observed),
    overlay: network.overlay,
    withdraw: withdrawer(reach, servers),
  }).pipe(
    Effect.annotateLogs({ component: "runners" }),
    Effect.provideService(NodeView, uplink.view),
    Effect.provideService(Submit, uplink.submit),
    Effect.provideService(BlobStore, blobs),
    Effect.provideService(Vault, makeVault(link, servers)),
    linked,
  )
  const server = engine &&
    blobKeeper &&
    runs &&
    observatory && { observatory, options, engine, keys, runs, blobs, blobKeeper, standing, listeners, isCurrent }
  const backend = server && (yield* linked(Effect.annotateLogs(serveApi(server), { component: "api" })))
  if (server) yield* Effect.forkScoped(followRoster(server))

  const announce = Effect.gen(function* () {
    yield* waitUntil(() => isCurrent() && (!engine || engine.state().nodes.get(id)?.condition === "Ready"))
    yield* waitUntil(network.isReady)
    if (server) yield* waitUntil(() => server.keys.keyFor(server.engine.state()) !== undefined)
    if (backend) yield* applyRunefile(backend, options)
    yield* briefly(edge.settled)
    if (server) yield* keepAdminConfig(server)
    yield* Effect.logInfo(`Node ${name} is ready${facts.apiUrls[0] ? ` at ${facts.apiUrls[0]}` : ""}`)
    onReady()
    return yield* Effect.never
  })
  const farewell = Effect.gen(function* () {
    yield* briefly(() => uplink.submit(AnnounceRestart.make({})))
    if (mode === "dev") yield* Effect.promise(() => runners.stopWorkloads())
    if (!engine?.raft.status().leading) return
    const transfer = yield* briefly(() => engine.raft.transfer())
    if (Option.exists(transfer, Result.isSuccess)) yield* Effect.logInfo("Handed leadership over")
  })
  const keeping = engine && keeper ? keeper.maintain(engine.state, isCurrent) : Effect.never
  return yield* Effect.raceAllFirst([
    announce,
    keeping,
    standing.maintain(isCurrent, hasMoved),
    Deferred.await(halted),
  ]).pipe(Effect.onInterrupt(() => farewell))
})
