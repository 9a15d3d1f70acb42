import { join as joinPath } from "node:path"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Result from "effect/Result"
import * as Scope from "effect/Scope"
import pLimit from "p-limit"
import { ulid } from "ulid"
import { ReportInstance } from "../domain/instance/decide.ts"
import { type Instance, isLive } from "../domain/instance/model.ts"
import { join } from "../src/cluster/identity/index.ts"
import { makeLink } from "../src/cluster/link/link.ts"
import { connectNats } from "../src/cluster/nats/connect.ts"
import { startUplink, type Uplink } from "../src/cluster/uplink.ts"
import { DEFAULT_PORTS } from "../src/contract/join.ts"
import { sleep, systemTime as time } from "../src/ports/time.ts"
import { until } from "../test/support/until.ts"
import { drive } from "./load.ts"
import type { Runelog } from "./systems/runelog.ts"

const FACTS = { labels: {}, resources: { cpu: 64_000, memory: 2 ** 38 }, unavailable: {}, apiUrls: [] }
const WHEREABOUTS = { ip: "172.17.0.2", endpoints: [] }
const JOINS_AT_ONCE = 16
const REPORTS_AT_ONCE = 4
const RETRY_MS = 500

/** An agent with its own certificate, NATS connection, feed and heartbeats, and a runtime that starts nothing. */
class Agent {
  /** The live instances that it has been told of. */
  readonly instances = new Map<string, Instance>()
  private readonly limit = pLimit(REPORTS_AT_ONCE)
  private isStopped = false

  constructor(
    readonly name: string,
    private readonly uplink: Uplink,
    private readonly hangUp: () => Promise<void>,
    private readonly fleet: Fleet,
  ) {
    uplink.view.subscribe(({ whole, instances, removed }) => {
      if (whole) this.instances.clear()
      for (const id of removed) this.instances.delete(id)
      for (const one of instances) isLive(one) ? this.instances.set(one.id, one) : this.instances.delete(one.id)
      this.obey(instances)
    })
  }

  /** Says at once that each instance has started, or has stopped. */
  obey(instances: Iterable<Instance> = this.instances.values()): void {
    if (!this.fleet.isObeying) return
    for (const { id, generation, ready, stopRequested } of instances) {
      if (!this.instances.has(id) || (ready && !stopRequested)) continue
      const news = stopRequested ? { ending: { status: "Stopped" } } : { whereabouts: WHEREABOUTS, ready: true }
      void this.limit(async () => {
        const report = ReportInstance.make({ id, generation, ...news })
        while (!this.isStopped && Result.isFailure(await this.uplink.submit(report))) await sleep(time, RETRY_MS)
      })
    }
  }

  stop(): Promise<void> {
    this.isStopped = true
    this.uplink.stop()
    return this.hangUp()
  }
}

/** Simulated nodes, which join a real cluster and speak the real protocol. */
export class Fleet {
  readonly agents: Agent[] = []
  /** Until then, agents take their instances and report nothing. */
  isObeying = false

  get instances(): Instance[] {
    return this.agents.flatMap(({ instances }) => [...instances.values()])
  }

  get size(): number {
    return this.agents.reduce((sum, { instances }) => sum + instances.size, 0)
  }

  async join({ client, cluster }: Runelog, count: number): Promise<void> {
    const { token } = await client.issueJoinToken("agent")
    const [{ version }] = await client.list("nodes")
    const identities = []
    await drive(JOINS_AT_ONCE, { count }, async (turn) => {
      const name = `agent-${turn}`
      const place = { dataDir: joinPath(cluster.home, name), address: "127.0.0.1", ports: DEFAULT_PORTS }
      identities.push(await Effect.runPromise(join({ token, role: "agent", name, ...place })))
    })
    await drive(JOINS_AT_ONCE, { count }, async (turn) => {
      const identity = identities[turn]
      const scope = Scope.makeUnsafe()
      const { wire } = await Effect.runPromise(Scope.provide(connectNats({ identity: () => identity }), scope))
      const entropy = { id: () => ulid(), random: Math.random }
      const roleOf = (node: string) => identity.roster.find(({ id }) => id === node)?.role
      const link = makeLink({ self: identity.id, wire, time, entropy, roleOf })
      const servers = identity.roster.filter(({ role }) => role === "server").map(({ id }) => id)
      const uplink = startUplink({ clusterId: identity.clusterId, link, time, servers: () => servers })
      const hangUp = () => Effect.runPromise(Scope.close(scope, Exit.void)).then(link.close)
      this.agents.push(new Agent(identity.name, uplink, hangUp, this))
      uplink.describe({ version, ...FACTS })
      await until(`${identity.name} has its feed`, uplink.view.isCurrent)
    })
    await until("every node is ready", async () =>
      (await client.list("nodes")).every(({ status }) => status === "Ready"),
    )
  }

  obey(): void {
    this.isObeying = true
    for (const agent of this.agents) agent.obey()
  }

  async stop(): Promise<void> {
    await Promise.all(this.agents.map((agent) => agent.stop()))
  }
}

export async function withFleet(ours: Runelog, count: number, use: (fleet: Fleet) => Promise<void>): Promise<void> {
  const fleet = new Fleet()
  try {
    await fleet.join(ours, count)
    await use(fleet)
  } finally {
    await fleet.stop()
  }
}
