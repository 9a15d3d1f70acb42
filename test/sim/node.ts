import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Scope from "effect/Scope"
import { AnnounceRestart } from "../../domain/node/decide.ts"
import { serveNodes } from "../../src/cluster/feed-server.ts"
import { makeLink } from "../../src/cluster/link/link.ts"
import { reconcileMembers } from "../../src/cluster/membership.ts"
import { startUplink } from "../../src/cluster/uplink.ts"
import { startEngine } from "../../src/engine/engine.ts"
import { RaftStore, RaftTransport } from "../../src/ports/consensus.ts"
import { Entropy } from "../../src/ports/entropy.ts"
import { HistoryStore } from "../../src/ports/history.ts"
import { Link } from "../../src/ports/link.ts"
import { Time } from "../../src/ports/time.ts"
import { makeRunner } from "../../src/runners/runner.ts"
import { CRASH } from "./world.ts"

export const CLUSTER_ID = "simulated"

const FACTS = { version: "0", labels: {}, resources: { cpu: 1000, memory: 2 ** 30 }, apiUrls: [] }
const NO_RUNTIME = {
  watch: (watcher) => {
    watcher.unavailable("The simulator runs only containers.")
    return () => {}
  },
}

async function startControlPlane({ world, cluster, disk }, process, { transport, link, entropy }) {
  const { time } = process
  const scope = Scope.makeUnsafe()
  const services = Context.make(Scope.Scope, scope).pipe(
    Context.add(Time, time),
    Context.add(Entropy, entropy),
    Context.add(Link, link),
    Context.add(RaftTransport, transport),
    Context.add(RaftStore, disk.raftStore(process)),
    Context.add(HistoryStore, disk.historyStore(process)),
  )
  const { memberId } = disk
  // A moment later, so that a check can name the cause first.
  const onFailure = (error) => world.after(0, () => world.fail(CRASH, `${memberId} stopped: ${error.stack}`))
  const started = startEngine({ memberId, snapshotAfterBytes: cluster.snapshotAfterBytes, onFailure })
  const engine = await Effect.runPromise(Effect.provide(started, services))
  const stops = [serveNodes(engine, link, time), reconcileMembers(engine, link, time)]
  const close = () => {
    for (const stop of stops) stop()
    return Effect.runPromise(Scope.close(scope, Exit.void))
  }
  return { engine, close }
}

/** Wires the shipped parts as `runNode` does. In place of certificates, the committed log says who is a member. */
export async function startNode(host, process, { wire, transport }) {
  const { world, cluster, id } = host
  const { time } = process
  const entropy = { id: world.id, random: world.random }
  const link = makeLink({ self: id, wire, time, entropy, roleOf: (node) => cluster.state.nodes.get(node)?.role })
  const { engine, close } = host.disk ? await startControlPlane(host, process, { transport, link, entropy }) : {}
  const uplink = startUplink({
    clusterId: CLUSTER_ID,
    link,
    time,
    servers: () => cluster.state.nodes.within("role", "server").map((server) => server.id),
    applied: engine && (() => ({ index: engine.state().index, stateHash: engine.ledger.edition.stateHash })),
  })
  const runner = makeRunner({
    view: uplink.view,
    submit: uplink.submit,
    time,
    runtimes: { container: host.workloads.runtime(process), process: NO_RUNTIME },
    onAvailability: (unavailable) => uplink.describe({ ...FACTS, unavailable }),
  })
  async function shutDown() {
    await uplink.submit(AnnounceRestart.make({}))
    if (engine?.raft.status().leading) await engine.raft.transfer()
    runner.close()
    uplink.stop()
    await close?.()
    link.close()
  }
  return { engine, shutDown }
}
