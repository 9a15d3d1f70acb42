import { resolveOptions } from "../../src/client/config.ts"
import type { Client } from "../../src/client/index.ts"
import { TestCluster } from "../../test/support/cluster.ts"
import { SERIAL } from "../load.ts"
import { leaderAmong, type System, specOf } from "./system.ts"

export interface Runelog extends System {
  readonly cluster: TestCluster
  /** Talks to whichever server led at the start. */
  readonly client: Client
}

/** The packaged binary, with its NATS servers, TLS between nodes and a token on every call. */
export async function startRunelog({ count = 3, env = {} } = {}): Promise<Runelog> {
  const cluster = new TestCluster({ env })
  const founding = ["--service-cidr", "10.128.0.0/9"]
  const places = Array.from({ length: count }, (_, at) => ({ address: `127.0.70.${at + 1}`, args: at ? [] : founding }))
  await cluster.addServers(places).catch(async (error) => {
    await cluster.destroy()
    throw error
  })
  const { token } = await resolveOptions({ config: cluster.config })
  const headers = { authorization: `Bearer ${token}`, "content-type": "application/json" }
  const path = `/v1/namespaces/default/services/service-${SERIAL}`
  const servers = cluster.nodes.map((node) => ({
    name: node.name,
    url: `http://${node.address}:7861`,
    get pids() {
      return [node.child.pid, node.nats.pid]
    },
    launch: () => void node.launch(),
    async crash() {
      // Together, as when the machine goes.
      node.signal("SIGKILL")
      await node.killNats()
      await node.crash()
    },
  }))
  const anyServer = await cluster.client()
  const leader = () => leaderAmong(servers, async ({ name }) => (await anyServer.clusterStatus()).leader === name)
  const client = await cluster.client({ servers: [(await leader()).url] })
  return {
    name: "Runelog",
    cluster,
    client,
    servers,
    write: { method: "PUT", path, headers, body: JSON.stringify(specOf(SERIAL)) },
    read: { method: "GET", path, headers },
    leader,
    stored: async () => (await client.get("namespaces", "default")).usage.services,
    destroy: () => cluster.destroy(),
  }
}

export const runelog = { needs: [], start: startRunelog }

export async function withRunelog(options: Parameters<typeof startRunelog>[0], use: (ours: Runelog) => Promise<void>) {
  const ours = await startRunelog(options)
  await use(ours).finally(ours.destroy)
}
