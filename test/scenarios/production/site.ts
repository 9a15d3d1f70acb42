import { randomBytes } from "node:crypto"
import { resolveOptions } from "../../../src/client/config.ts"
import { TestCluster } from "../../support/cluster.ts"
import { createNetwork } from "../../support/hosts.ts"
import { publishImages, startRegistry } from "./registry.ts"

export const REGISTRY = "10.77.0.4:5000"

export const newPassword = () => randomBytes(18).toString("base64url").replace(/[-_]/g, "x")

/** Three servers, each on a host with its own engine. A fourth host has the registry and the operator's CLI. */
export class Site extends TestCluster {
  login = { username: "shop", password: newPassword() }
  /** What the shop's databases take now. */
  password = newPassword()
  /** Everything that a command or a node has printed, as `[place, text]`. */
  transcript = []
  engines = new Map()

  async open() {
    this.network = await createNetwork(4)
    const hosts = this.network.hosts.slice(0, 3)
    this.clientHost = this.network.hosts[3]
    const [builder] = await Promise.all(hosts.map((host) => this.startEngine(host)))
    await startRegistry(this.clientHost, REGISTRY, this.login)
    await publishImages(builder, REGISTRY, this.login)
    const envOf = (host) => ({ DOCKER_HOST: this.engines.get(host).DOCKER_HOST, RUNE_LOG_LEVEL: "debug" })
    await this.addServers(hosts.map((host) => ({ host, env: envOf(host) })))
    const { token, ca } = await resolveOptions({ config: this.config })
    this.curlConfig = this.write("curlrc", `oauth2-bearer = ${token}\ncacert = ${this.write("ca.pem", ca)}\n`)
  }

  async startEngine(host) {
    this.engines.set(host, await host.startDocker({ "insecure-registries": [REGISTRY] }))
    return this.engines.get(host)
  }

  async rune(args, options = {}) {
    const result = await super.rune(args, { ...options, env: { SHOP_PASSWORD: this.password, ...options.env } })
    this.transcript.push([`rune ${args.join(" ")}`, result.stdout + result.stderr])
    return result
  }

  #request(node, path) {
    return ["--silent", "--show-error", "--config", this.curlConfig, `https://${node.address}:7861${path}`]
  }

  curl(node, path, ...flags) {
    return this.clientHost.exec("curl", [...this.#request(node, path), ...flags])
  }

  /** For an answer with no end. */
  follow(node, path) {
    return this.clientHost.spawn("curl", [...this.#request(node, path), "--no-buffer"]).stdout
  }

  /** Through curl, since a client that asks before every request cannot wait for the CLI to start. */
  async instances(service) {
    const path = `/v1/namespaces/default/instances${service ? `?service=${service}` : ""}`
    const { stdout } = await this.curl(
      this.nodes.find((node) => node.isRunning),
      path,
      "--fail-with-body",
    )
    return JSON.parse(stdout).items
  }

  hostOf({ nodeName }) {
    return this.node(nodeName).host
  }

  async containersOn({ host }) {
    return (await this.engines.get(host).docker.listContainers({ all: true })).map(({ Id }) => Id).sort()
  }

  /** Nothing on the host gets to say goodbye. */
  async powerOff(node) {
    await this.network.isolate(node.host)
    await node.crash()
    this.transcript.push([`output of ${node.name}`, node.output])
    const { docker } = this.engines.get(node.host)
    await Promise.all((await docker.listContainers()).map(({ Id }) => docker.getContainer(Id).kill()))
    await node.host.stopDocker()
  }

  async powerOn(node) {
    await this.network.heal()
    await this.startEngine(node.host)
    await node.start()
  }

  async destroy() {
    await super.destroy()
    await this.network?.destroy()
  }
}
