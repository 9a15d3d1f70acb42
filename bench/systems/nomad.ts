import { writeFileSync } from "node:fs"
import { join } from "node:path"
import { removeDir, scratchDir } from "../../test/support/rune.ts"
import { type Call, SERIAL, send } from "../load.ts"
import { leaderAmong, peerServer, type Server, type System, specOf, whenLed } from "./system.ts"

/** It would otherwise look for Consul, clouds and updates, and refuse more than 100 connections. */
const SELF_CONTAINED = {
  disable_update_check: true,
  consul: { auto_advertise: false, server_auto_join: false, client_auto_join: false },
  limits: { http_max_conns_per_client: 0, rpc_max_conns_per_client: 0 },
}

const WORKER = {
  enabled: true,
  network_interface: "lo",
  cpu_total_compute: 5000,
  options: { "fingerprint.denylist": "env_aws,env_gce,env_azure,env_digitalocean,consul,vault" },
}

export const jobOf = (id: string, count: number, task: object, extra: object = {}): Call => ({
  method: "PUT",
  path: "/v1/jobs",
  body: JSON.stringify({
    Job: {
      ID: id,
      ...extra,
      TaskGroups: [{ Name: "main", Count: count, Tasks: [{ Name: "main", Driver: "docker", ...task }] }],
    },
  }),
})

/** Three servers, and with a Docker engine, a worker beside them. */
export function startNomad(dockerHost?: string): Promise<System & { readonly worker?: Server }> {
  const home = scratchDir()
  const hosts = [1, 2, 3].map((at) => `127.0.72.${at}`)
  function agent(host: string, role: object): Server {
    const file = join(home, `${host}.json`)
    const place = {
      name: host,
      data_dir: join(home, host),
      bind_addr: host,
      advertise: { http: host, rpc: host, serf: host },
    }
    writeFileSync(file, JSON.stringify({ ...SELF_CONTAINED, ...place, ...role }))
    return peerServer(`http://${host}:4646`, "nomad", ["agent", "-config", file])
  }
  const server = { enabled: true, bootstrap_expect: 3, server_join: { retry_join: hosts, retry_interval: "1s" } }
  const servers = hosts.map((host) => agent(host, { server }))
  const plugin = [
    { docker: { config: { endpoint: dockerHost, gc: { image: false, dangling_containers: { enabled: false } } } } },
  ]
  const worker = dockerHost && agent("127.0.72.4", { client: { ...WORKER, servers: hosts }, plugin })
  const leader = () =>
    leaderAmong(servers, async ({ url }) =>
      (await send(url, { method: "GET", path: "/v1/status/leader" })).startsWith(`${new URL(url).hostname}:`),
    )
  const { name, image, args, env, labels } = specOf(SERIAL)
  return whenLed({
    name: "Nomad",
    servers,
    worker,
    write: jobOf(name, 0, { Config: { image, args }, Env: env }, { Meta: labels }),
    read: { method: "GET", path: `/v1/job/${name}` },
    leader,
    stored: async () => (await send((await leader()).url, { method: "GET", path: "/v1/jobs" })).length,
    async destroy() {
      await Promise.all([...servers, ...(worker ? [worker] : [])].map((one) => one.crash()))
      removeDir(home)
    },
  })
}

export const nomad = { needs: ["nomad"], start: () => startNomad() }
