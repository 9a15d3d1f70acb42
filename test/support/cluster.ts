import { writeFileSync } from "node:fs"
import { join } from "node:path"
import { connect } from "../../src/client/index.ts"
import { RuneNode, removeDir, runRune, scratchDir } from "./rune.ts"
import { until } from "./until.ts"

/**
 * Real nodes, each with a place: an `address` of this machine's loopback range, or a test `host`.
 * The CLI runs on `clientHost`, if there is one. Only nodes on test hosts may have the `network` "kernel".
 */
export class TestCluster {
  home = scratchDir()
  nodes = []
  #config

  constructor({ env, clientHost, network = "local" } = {}) {
    Object.assign(this, { env, clientHost, networkMode: network })
  }

  get config() {
    return this.#config ?? this.nodes[0].config
  }

  /** For when the founder's is no longer the one to use. */
  set config(path) {
    this.#config = path
  }

  node(name) {
    return this.nodes.findLast((node) => node.name === name)
  }

  client(options = {}) {
    return connect({ config: this.config, ...options })
  }

  rune(args, options = {}) {
    const env = { RUNE_CLI_CONFIG: this.config, ...options.env }
    return runRune(args, { home: this.home, host: this.clientHost, ...options, env })
  }

  /** Runs a command that must succeed, and gives its output. */
  async must(...args) {
    const { code, stdout, stderr } = await this.rune(args)
    if (code !== 0) throw new Error(`rune ${args.join(" ")} exited with ${code}: ${stderr}`)
    return stdout
  }

  async json(...args) {
    return JSON.parse(await this.must(...args, "-o", "json"))
  }

  write(name, text) {
    writeFileSync(join(this.home, name), text)
    return join(this.home, name)
  }

  /** A node that has not been started. */
  define(role, name, { host, address = host.address, env, args = [] }) {
    if (this.networkMode === "kernel" && !host) throw new Error("Routes and rules belong on a test host.")
    const node = new RuneNode({
      home: this.home,
      name,
      args: [role, "--name", name, "--advertise", address, "--network", this.networkMode, ...args],
      env: { ...this.env, ...env },
      host,
      address,
    })
    this.nodes.push(node)
    return node
  }

  /** The first node founds the cluster, and the others join it. */
  async add(role, name, place) {
    if (this.nodes.length === 0) return this.define(role, name, place).start()
    const joining = await this.joinFlags(role, name)
    return this.define(role, name, place).start(joining)
  }

  /** Makes a token, and gives the flags that pass it to a node. */
  async joinFlags(role, name, ...tokenFlags) {
    const token = await this.must("cluster", "token", "--role", role, ...tokenFlags)
    return ["--join-token-file", this.write(`${name}.token`, token)]
  }

  /** Servers named s1, s2 and so on, once they all vote. */
  async addServers(places) {
    for (const [at, place] of places.entries()) await this.add("server", `s${at + 1}`, place)
    await this.untilVoters(places.length)
    return this
  }

  untilVoters(count) {
    return until(`${count} servers vote`, async () => {
      const { members } = await this.json("cluster", "status")
      return members.filter(({ role }) => role === "voter").length === count
    })
  }

  leader() {
    return until("a running server leads", async () => {
      const node = this.node((await this.json("cluster", "status")).leader)
      return node?.isRunning && node
    })
  }

  async destroy() {
    await Promise.all(this.nodes.map((node) => node.destroy()))
    removeDir(this.home)
  }
}
