import { execFile, spawn } from "node:child_process"
import { promisify } from "node:util"
import { TestCluster } from "./cluster.ts"
import { BUSYBOX, createNetwork } from "./hosts.ts"
import { until } from "./until.ts"

export const KERNEL_NEEDS = ["root", "nats-server", "dockerd", "busybox", "ip", "nft", "conntrack"]

/** `/` gives the instance's name, `/cgi-bin/peer` the caller's address, and `/big` 200 kB. Port 9000 is undeclared. */
const SERVE = `
mkdir -p /www/cgi-bin; cd /www; hostname > index.html; head -c 200000 /dev/zero > big
printf '#!/bin/sh\\necho; echo $REMOTE_ADDR\\n' > cgi-bin/peer; chmod +x cgi-bin/peer
httpd -p 0.0.0.0:9000; httpd -p 0.0.0.0:8080; trap exit TERM; sleep 3600 & wait`

export const onNode = (name) => ({ affinity: { required: [`at=${name}`] } })

export const webService = (name, more = {}) => ({
  name,
  image: BUSYBOX,
  args: ["sh", "-c", SERVE],
  ports: [{ name: "http", port: 80, targetPort: 8080 }],
  drainSeconds: 0,
  health: { readiness: { type: "tcp", port: 8080, intervalSeconds: 1 } },
  ...more,
})

/** Nodes in kernel mode, each on a test host with its own engine, and labelled `at=NAME`. */
export class OverlaySite {
  engines = new Map()

  /** `nodes` maps each name to its role and flags. The network has `spare` more hosts, which run nothing. */
  async start(nodes, { spare = 0, env = {}, prepare = async () => {} } = {}) {
    const entries = Object.entries(nodes)
    this.network = await createNetwork(entries.length + spare)
    const { hosts } = this.network
    await prepare(hosts)
    this.cluster = new TestCluster({ env, clientHost: hosts[0], network: "kernel" })
    await Promise.all(entries.map(async ([name], at) => this.engines.set(name, await hosts[at].startDocker())))
    for (const [at, [name, [role, ...args]]] of entries.entries()) {
      const env = { DOCKER_HOST: this.engines.get(name).DOCKER_HOST }
      await this.cluster.add(role, name, { host: hosts[at], env, args: ["--label", `at=${name}`, ...args] })
    }
    return this
  }

  hostOf(name) {
    return this.cluster.node(name).host
  }

  cast(...services) {
    return this.cluster.must("cast", this.cluster.write("cast.yaml", JSON.stringify({ services })))
  }

  /** Each service by its name, with its `vip` and its live `instances` by ordinal. */
  async survey() {
    const [services, instances] = await Promise.all(
      ["services", "instances"].map((kind) => this.cluster.json("get", kind, "-A")),
    )
    const of = (id) => instances.filter((one) => one.serviceId === id).sort((a, b) => a.ordinal - b.ordinal)
    return Object.fromEntries(services.map(({ id, name, discovery }) => [name, { ...discovery, instances: of(id) }]))
  }

  /** Runs this machine's programs in a container's network, as a test host does in its own. */
  async inside({ nodeName, containerId }) {
    const { State, ResolvConfPath } = await this.engines.get(nodeName).docker.getContainer(containerId).inspect()
    const entering = (command, args) => [`--net=/proc/${State.Pid}/ns/net`, "--", command, ...args]
    return {
      resolvConf: ResolvConfPath,
      spawn: (command, args = [], options = {}) => spawn("nsenter", entering(command, args), options),
      exec: (command, args = []) => promisify(execFile)("nsenter", entering(command, args)),
    }
  }

  /** Runs a script in the container itself, with its resolver and its capabilities. */
  async shell({ nodeName, containerId }, script) {
    return (await this.hostOf(nodeName).exec("docker", ["exec", containerId, "sh", "-c", script])).stdout.trim()
  }

  printOutput() {
    for (const { name, output } of this.cluster?.nodes ?? []) console.error(`--- ${name}\n${output}`)
  }

  async destroy() {
    await this.cluster?.destroy()
    await this.network?.destroy()
  }
}

/** What a host or a container gets: the body, `refused`, or after `seconds` of silence, `unanswered`. */
export const fetchFrom = (place, url, seconds = 30) =>
  place.exec("curl", ["--silent", "--noproxy", "*", "--max-time", `${seconds}`, url]).then(
    ({ stdout }) => stdout.trim(),
    ({ code }) => ({ 7: "refused", 28: "unanswered" })[code] ?? `curl exited with ${code}`,
  )

/** The different answers to a hundred connections. */
export async function answersFrom(place, url) {
  const flags = ["--silent", "--fail-early", "--noproxy", "*", "--max-time", "30"]
  const { stdout } = await place.exec("curl", [...flags, `http://${url}/?[1-100]`])
  return [...new Set(stdout.trim().split("\n"))].sort()
}

export const namesOf = (instances) => instances.map(({ name }) => name).sort()

export const untilAnswers = (place, url, instances) =>
  until(
    `${url} leads to ${namesOf(instances)}`,
    async () => `${await answersFrom(place, url)}` === `${namesOf(instances)}`,
  )
