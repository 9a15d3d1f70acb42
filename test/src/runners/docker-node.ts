import { mkdirSync } from "node:fs"
import { join } from "node:path"
import Docker from "dockerode"
import { expect } from "vitest"
import { systemTime } from "../../../src/ports/time.ts"
import { makeDockerRuntime } from "../../../src/runners/docker/runtime.ts"
import { Folders } from "../../../src/runners/folders.ts"
import { makeProcessRuntime } from "../../../src/runners/process/runtime.ts"
import { makeRunner } from "../../../src/runners/runner.ts"
import { BUSYBOX, createHost, type Engine, type Host } from "../../support/hosts.ts"
import { until } from "../../support/until.ts"
import { FakeCluster, FakeVault, gather, instanceOf, never } from "./support.ts"

export const IDLE = "trap exit TERM; sleep 600 & wait"
export const HTTP = { name: "http", port: 80, protocol: "tcp" }

export let host: Host
export let engine: Engine
let nodes = []

/** A node whose calls to the engine are recorded, as "POST /containers/create". */
export function boot(cluster = new FakeCluster(), time = systemTime) {
  const folders = new Folders(join(host.dir, cluster.nodeId))
  mkdirSync(folders.dataDir, { recursive: true })
  const calls = []
  const availability = []
  const dial = (options) => {
    const docker = new Docker({ ...options, socketPath: engine.socketPath, host: undefined, protocol: "http" })
    const send = docker.modem.buildRequest.bind(docker.modem)
    docker.modem.buildRequest = (request, ...rest) => {
      calls.push(`${request.method} ${request.path.replace(/^\/v[\d.]+/, "").replace(/[0-9a-f]{64}/, "ID")}`)
      send(request, ...rest)
    }
    return docker
  }
  const vault = new FakeVault()
  const runtimes = {
    container: makeDockerRuntime({ proprietor: cluster, folders, time, vault, dial }),
    process: makeProcessRuntime({ folders, time }),
  }
  const onAvailability = (unavailable) => availability.push(unavailable)
  const runner = makeRunner({ view: cluster.view, submit: cluster.submit, time, vault, runtimes, onAvailability })
  cluster.confirm()
  const field = (name) => (id) => until(`${id} has ${name}`, () => cluster.instances.get(id)[name])
  const node = {
    cluster,
    runner,
    vault,
    runtime: runtimes.container,
    folders,
    calls,
    availability,
    whereaboutsOf: field("whereabouts"),
    endingOf: field("ending"),
    isReady: field("ready"),
    output: (id, query = {}) => gather(runner.output(id, query, never)).done,
    async run(instance) {
      return { id: cluster.put(instance), ...(await node.whereaboutsOf(instance.id)) }
    },
    /** As when rune is killed. */
    die() {
      runner.close()
      nodes = nodes.filter((other) => other !== node)
    },
    fail: (instance) => node.endingOf(cluster.put(instance)),
  }
  nodes.push(node)
  return node
}

export const script = (text, template = {}, more = {}) =>
  instanceOf({ image: BUSYBOX, command: "sh", args: ["-c", text], ...template }, more)
export const containers = () => engine.docker.listContainers({ all: true })
export const networks = () => engine.docker.listNetworks({ filters: { type: ["custom"] } })
export const noContainers = () => until("no container is left", async () => (await containers()).length === 0)

export async function setUp() {
  host = await createHost()
  engine = await host.startDocker({ "live-restore": true })
}

export async function leavesNothing() {
  const leaving = nodes
  nodes = []
  for (const { runner } of leaving) {
    await runner.stopWorkloads()
    runner.close()
  }
  expect([await containers(), await networks()]).toEqual([[], []])
}
