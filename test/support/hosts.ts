import { type ChildProcess, execFile, type SpawnOptions, spawn } from "node:child_process"
import { randomBytes } from "node:crypto"
import { once } from "node:events"
import { closeSync, openSync, readFileSync } from "node:fs"
import { copyFile, mkdir, mkdtemp, readFile, rm, symlink, writeFile } from "node:fs/promises"
import { join } from "node:path"
import { promisify } from "node:util"
import Docker from "dockerode"
import { isAlive, startTimeOf } from "../../src/contract/process-table.ts"
import { until } from "./until.ts"

export const BUSYBOX = "busybox:local"

const PATH = `${process.env.PATH}:/usr/sbin:/sbin`

export interface ExecOptions {
  readonly cwd?: string
  readonly env?: NodeJS.ProcessEnv
  readonly timeout?: number
}

export interface Engine {
  readonly DOCKER_HOST: string
  readonly socketPath: string
  readonly docker: Docker
}

/** A network namespace with loopback and no default route. */
export interface Host {
  readonly name: string
  /** A short path for the test's own files. It goes with the host. */
  readonly dir: string
  /** Its address on a network, or loopback. */
  readonly address: string
  /** The child's pid is the program's own. `DOCKER_HOST` is this host's engine, whether or not that runs. */
  spawn(command: string, args?: readonly string[], options?: SpawnOptions): ChildProcess
  /** Rejects on a non-zero exit, with `code`, `stdout` and `stderr` on the error. */
  exec(command: string, args?: readonly string[], options?: ExecOptions): Promise<{ stdout: string; stderr: string }>
  /** `config` is the engine's daemon.json. Images and containers outlast a restart. */
  startDocker(config?: object): Promise<Engine>
  stopDocker(signal?: NodeJS.Signals): Promise<void>
  destroy(): Promise<void>
}

export interface Network {
  readonly hosts: readonly Host[]
  /** Drops what `from` sends to `to`, and nothing that goes the other way. */
  cut(from: Host, to: Host): Promise<void>
  isolate(host: Host): Promise<void>
  heal(): Promise<void>
  destroy(): Promise<void>
}

const run = (command: string, args: readonly string[], options: ExecOptions = {}) =>
  promisify(execFile)(command, args, { env: { ...process.env, PATH }, maxBuffer: 64 << 20, ...options })

const ip = (words: string) => run("ip", words.split(" "))

const linesOf = (text: string): string[] => text.split("\n").filter(Boolean)

/** Kills each process and waits until it is gone. */
async function killAll(pids: readonly number[]): Promise<void> {
  const processes = pids.map((pid) => ({ pid, startTime: startTimeOf(pid) ?? "gone" }))
  for (const { pid } of processes.filter(isAlive)) {
    try {
      process.kill(pid, "SIGKILL")
    } catch {
      // It ended by itself just now.
    }
  }
  await until("the killed processes are gone", () => !processes.some(isAlive))
}

/** Containers have network namespaces of their own, but their shims are in the host's. */
export async function withDescendants(pids: readonly number[]): Promise<number[]> {
  const { stdout } = await run("ps", ["-e", "-o", "pid=,ppid="])
  const table = linesOf(stdout).map((line) => line.trim().split(/\s+/).map(Number))
  const family = new Set(pids)
  for (const parent of family) for (const [pid, ppid] of table) if (ppid === parent) family.add(pid)
  return [...family]
}

async function unmountBelow(dir: string): Promise<void> {
  const mounts = linesOf(await readFile("/proc/mounts", "utf8")).map((line) => line.split(" ")[1])
  for (const path of mounts.filter((mount) => mount.startsWith(`${dir}/`)).reverse()) await run("umount", ["-l", path])
}

async function importBusybox(docker: Docker, dir: string): Promise<void> {
  const root = join(dir, "busybox")
  for (const folder of ["bin", "tmp", "etc"]) await mkdir(join(root, folder), { recursive: true })
  await copyFile("/bin/busybox", join(root, "bin/busybox"))
  const applets = linesOf((await run("/bin/busybox", ["--list"])).stdout).filter((name) => name !== "busybox")
  await Promise.all(applets.map((name) => symlink("busybox", join(root, "bin", name))))
  await run("tar", ["-C", root, "-cf", `${root}.tar`, "."])
  const [repo, tag] = BUSYBOX.split(":")
  const progress = await docker.importImage(`${root}.tar`, { repo, tag, changes: 'CMD ["sh"]' })
  await once(progress.resume(), "end")
  await docker.getImage(BUSYBOX).inspect()
}

export async function createHost(address = "127.0.0.1"): Promise<Host> {
  const name = `rune-${randomBytes(4).toString("hex")}`
  // Not the system's temporary folder, whose path may be too long for the engine's sockets.
  const dir = await mkdtemp(`/tmp/${name}-`)
  const socketPath = join(dir, "docker.sock")
  const DOCKER_HOST = `unix://${socketPath}`
  const docker = new Docker({ socketPath, host: undefined, protocol: "http" })
  const entering = (command: string, args: readonly string[]) => [`--net=/run/netns/${name}`, "--", command, ...args]
  const envOf = (env: NodeJS.ProcessEnv = { ...process.env, PATH, DOCKER_HOST }) => ({ PATH, DOCKER_HOST, ...env })
  let dockerd: ChildProcess | undefined
  let hasBusybox = false
  let isDestroyed = false

  const isEngineRunning = () => dockerd !== undefined && dockerd.exitCode === null && dockerd.signalCode === null

  const host: Host = {
    name,
    dir,
    address,
    spawn: (command, args = [], options = {}) =>
      spawn("nsenter", entering(command, args), { ...options, env: envOf(options.env) }),
    exec: (command, args = [], options = {}) =>
      run("nsenter", entering(command, args), { ...options, env: envOf(options.env) }),

    async startDocker(config = {}) {
      const file = (leaf: string) => join(dir, `docker${leaf}`)
      // Containers must not ask the machine's resolver, and engines must not mistake each other's containers for theirs.
      const settings = { dns: ["127.0.0.1"], "containerd-namespace": name, "shutdown-timeout": 2, ...config }
      await writeFile(file(".json"), JSON.stringify(settings))
      // A killed engine leaves these, and the next would take the zombies that they name for running daemons.
      for (const pidFile of [".pid", "-exec/containerd/containerd.pid"]) await rm(file(pidFile), { force: true })
      const log = openSync(file(".log"), "a")
      const paths = ["--config-file", file(".json"), "--data-root", file("-data"), "--exec-root", file("-exec")]
      dockerd = host.spawn("dockerd", [...paths, "--pidfile", file(".pid"), "-H", DOCKER_HOST], {
        stdio: ["ignore", log, log],
      })
      closeSync(log)
      await until("the Docker engine answers", () => !isEngineRunning() || docker.ping())
      if (!isEngineRunning()) throw new Error(`dockerd exited:\n${readFileSync(file(".log"), "utf8").slice(-2000)}`)
      if (!hasBusybox) await importBusybox(docker, dir)
      hasBusybox = true
      return { DOCKER_HOST, socketPath, docker }
    },

    async stopDocker(signal = "SIGTERM") {
      if (!dockerd || !isEngineRunning()) return
      dockerd.kill(signal)
      await once(dockerd, "exit")
    },

    async destroy() {
      if (isDestroyed) return
      isDestroyed = true
      const inhabitants = async () => linesOf((await ip(`netns pids ${name}`)).stdout).map(Number)
      if (isEngineRunning()) {
        // Only the engine clears a container's cgroups and sockets away.
        dockerd?.kill("SIGCONT")
        const containers = await docker.listContainers({ all: true }).catch(() => [])
        await Promise.allSettled(containers.map(({ Id }) => docker.getContainer(Id).remove({ force: true })))
        await host.stopDocker()
      }
      await until("the host has no process left", async () => {
        const pids = await inhabitants()
        await killAll(await withDescendants(pids))
        return pids.length === 0
      })
      await unmountBelow(dir)
      await ip(`netns delete ${name}`)
      await rm(dir, { recursive: true, force: true })
    },
  }

  await ip(`netns add ${name}`).catch(async (error) => {
    await rm(dir, { recursive: true })
    throw error
  })
  await ip(`-n ${name} link set lo up`)
  return host
}

/** Hosts at 10.77.0.1 and up, on a bridge in a namespace of its own. */
export async function createNetwork(size: number): Promise<Network> {
  const hub = await createHost()
  const hosts: Host[] = []
  const destroy = async () => void (await Promise.all([hub, ...hosts].map((host) => host.destroy())))
  const nft = async (host: Host, script: string) => void (await host.exec("nft", [script]))
  // Dropped on arrival, so that the sender sees silence and no error.
  const cut = (from: Host, to: Host) => nft(to, `add element ip faults unheard { ${from.address} }`)
  try {
    await ip(`-n ${hub.name} link add hub up type bridge`)
    for (let number = 1; number <= size; number++) {
      const host = await createHost(`10.77.0.${number}`)
      hosts.push(host)
      await ip(`-n ${hub.name} link add port${number} type veth peer name eth0 netns ${host.name}`)
      await ip(`-n ${hub.name} link set port${number} master hub up`)
      await ip(`-n ${host.name} address add ${host.address}/24 dev eth0`)
      await ip(`-n ${host.name} link set eth0 up`)
      await nft(
        host,
        `table ip faults {
          set unheard { type ipv4_addr; }
          chain arrivals { type filter hook prerouting priority raw; ip saddr @unheard drop; }
        }`,
      )
    }
  } catch (error) {
    await destroy()
    throw error
  }
  return {
    hosts,
    cut,
    async isolate(host) {
      await Promise.all(hosts.flatMap((other) => (other === host ? [] : [cut(host, other), cut(other, host)])))
    },
    async heal() {
      await Promise.all(hosts.map((host) => nft(host, "flush set ip faults unheard")))
    },
    destroy,
  }
}
