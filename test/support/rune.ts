import { execFile, spawn } from "node:child_process"
import { once } from "node:events"
import { existsSync, mkdtempSync, readdirSync, rmSync, writeFileSync } from "node:fs"
import { tmpdir } from "node:os"
import { join } from "node:path"
import { fileURLToPath } from "node:url"
import { connect } from "../../src/client/index.ts"
import { runningIn } from "../../src/cluster/nats/process.ts"
import { isAlive } from "../../src/contract/process-table.ts"
import { edgeFolderOf, edgeIn, terminate } from "../../src/edge/process.ts"
import { systemTime } from "../../src/ports/time.ts"
import { Folders } from "../../src/runners/folders.ts"
import { Mounts } from "../../src/runners/mounts.ts"
import { Cgroup } from "../../src/runners/process/cgroups.ts"
import { signalGroup } from "../../src/runners/process/group.ts"
import { RECORD_FILE, readRecord } from "../../src/runners/process/record.ts"
import { until } from "./until.ts"

export const RUNE = fileURLToPath(new URL("../../dist/bin/rune.js", import.meta.url))

export const scratchDir = () => mkdtempSync(join(tmpdir(), "rune-test-"))
export const removeDir = (dir) => rmSync(dir, { recursive: true, force: true, maxRetries: 5 })

/** Nothing of the user's own is read or written, and no engine is found unless the test names one. */
const environment = (home, env = {}) => ({
  PATH: process.env.PATH,
  HOME: home,
  DOCKER_HOST: `unix://${join(home, "no-engine.sock")}`,
  ...env,
})

const inside = (host, args) =>
  host ? ["nsenter", [`--net=/run/netns/${host.name}`, "--", ...args]] : [args[0], args.slice(1)]

/** Runs the packaged CLI, on a test host if one is given. It resolves whatever the exit code. */
export function runRune(args, { home, env, host, input = "" }) {
  const [command, rest] = inside(host, [process.execPath, RUNE, ...args])
  return new Promise((resolve) => {
    const child = execFile(
      command,
      rest,
      { env: environment(home, env), cwd: home, maxBuffer: 1 << 30 },
      (error, stdout, stderr) => resolve({ code: error?.code ?? 0, stdout, stderr }),
    )
    child.stdin.on("error", () => {}).end(input)
  })
}

/** Starts the packaged CLI, for a test that talks with it. `wrap` may put another program around its command line. */
export function spawnRune(args, { home, env, host, wrap = (words) => words }) {
  const [command, rest] = inside(host, wrap([process.execPath, RUNE, ...args]))
  const child = spawn(command, rest, { env: environment(home, env), cwd: home })
  child.stdin.on("error", () => {})
  return child
}

/** One `rune dev`, `server` or `agent` process, which can be stopped and started again on the same data. */
export class RuneNode {
  output = ""
  /** A command that ends by becoming the node. */
  prefix = []
  program = RUNE

  constructor({ home, name, args, env, host, address }) {
    Object.assign(this, { home, name, args, env, host, address, dataDir: join(home, name) })
  }

  get config() {
    return join(this.dataDir, "admin.yaml")
  }

  get isRunning() {
    return this.child !== undefined && this.child.exitCode === null && this.child.signalCode === null
  }

  /** Returns at once. `exited` resolves with the exit code. */
  launch(extra = []) {
    const [command, rest] = inside(this.host, [
      ...this.prefix,
      process.execPath,
      this.program,
      ...this.args,
      "--data-dir",
      this.dataDir,
      ...extra,
    ])
    this.output = ""
    this.child = spawn(command, rest, {
      env: environment(this.home, this.env),
      cwd: this.home,
      stdio: ["ignore", "pipe", "pipe"],
    })
    for (const stream of [this.child.stdout, this.child.stderr]) stream.on("data", (text) => (this.output += text))
    this.exited = once(this.child, "close").then(([code]) => code)
    return this
  }

  async ready() {
    await until(`${this.name} is ready`, () => !this.isRunning || this.output.includes(" is ready"), 100_000).catch(
      () => {},
    )
    if (!this.isRunning || !this.output.includes(" is ready"))
      throw new Error(`${this.name} is not ready:\n${this.output}`)
    return this
  }

  start(extra) {
    return this.launch(extra).ready()
  }

  /** For a node that must end by itself. */
  async outcome() {
    await until(`${this.name} has exited`, () => !this.isRunning).catch((error) => {
      throw new Error(`${error.message}:\n${this.output}`)
    })
    return { code: await this.exited, output: this.output }
  }

  signal(signal) {
    if (this.isRunning) this.child.kill(signal)
  }

  stop(signal = "SIGTERM") {
    this.signal("SIGCONT")
    this.signal(signal)
    return this.exited
  }

  /** Its `nats-server`, if that runs. */
  get nats() {
    return runningIn(join(this.dataDir, "nats"))
  }

  /** Its edge process, if that runs. */
  get edge() {
    return edgeIn(edgeFolderOf(this.dataDir))
  }

  async killNats() {
    const { nats } = this
    if (!nats) return
    process.kill(nats.pid, "SIGKILL")
    await until("NATS has gone", () => !isAlive(nats))
  }

  /** `kill -9` of the node and its NATS server. */
  async crash() {
    await this.stop("SIGKILL")
    await this.killNats()
  }

  /** The processes that it has started for instances, and that still run. */
  get workloads() {
    const folder = join(this.dataDir, "instances")
    const records = (existsSync(folder) ? readdirSync(folder) : []).map((id) => join(folder, id, RECORD_FILE))
    return records.flatMap((path) => (existsSync(path) && readRecord(path).leader) || []).filter(isAlive)
  }

  /** Ends the node and all that it has started, but for containers. */
  async destroy() {
    await this.crash()
    await terminate(edgeFolderOf(this.dataDir))
    const { workloads } = this
    for (const { pid } of workloads) signalGroup(pid, "SIGKILL")
    await until("the workloads have gone", () => !workloads.some(isAlive))
    const folders = new Folders(this.dataDir)
    for (const id of await folders.holding(RECORD_FILE)) await new Cgroup(id).remove(systemTime)
    for (const link of ["process-mounts", "container-mounts"])
      for (const id of await folders.holding(link)) await new Mounts(folders, link).delete(id)
  }
}

/** `rune dev` on a free port and a scratch directory. */
export async function startDev({ args = [], env, host } = {}) {
  const home = scratchDir()
  const node = new RuneNode({ home, name: "data", args: ["dev", "--api", "127.0.0.1:0", ...args], env, host })
  const destroy = async () => {
    // Only a running node stops its workloads.
    if (!node.isRunning && existsSync(node.config)) await node.start().catch(() => {})
    await node.stop()
    await node.destroy()
    removeDir(home)
  }
  await node.start().catch(async (error) => {
    await destroy()
    throw error
  })
  return {
    home,
    node,
    config: node.config,
    destroy,
    client: () => connect({ config: node.config }),
    rune: (cliArgs, options = {}) =>
      runRune(cliArgs, { home, host, ...options, env: { RUNE_CLI_CONFIG: node.config, ...options.env } }),
    write(name, text) {
      writeFileSync(join(home, name), text)
      return join(home, name)
    },
  }
}
