import { expect, onTestFinished } from "vitest"
import { startTimeOf } from "../../src/contract/process-table.ts"
import { TestCluster } from "../support/cluster.ts"
import { directTo } from "../support/direct.ts"
import { until } from "../support/until.ts"

/** The first addresses of 127.0.`block`.x. Each file has a block of its own. */
export const places = (block, count, more = {}) =>
  Array.from({ length: count }, (_, at) => ({ address: `127.0.${block}.${at + 1}`, ...more }))

/** What the nodes printed is the first thing to look at when a test has failed. */
const printOutput = (cluster) => {
  for (const { name, output } of cluster.nodes) console.error(`--- ${name}\n${output}`)
}

export function clusterForTest(options) {
  const cluster = new TestCluster(options)
  onTestFinished(({ task }) => {
    if (task.result.state === "fail") printOutput(cluster)
    return cluster.destroy()
  })
  return cluster
}

export const direct = (cluster, node) => directTo(`http://${node.address}:7861`, cluster.config)

export const sleeper = (name, scale, more = {}) => ({
  name,
  scale,
  process: { command: "sh", args: ["-c", "echo I am up; exec sleep 900"] },
  ...more,
})

/** `target` is a cluster or a dev node. */
export async function cast(target, ...services) {
  const { code, stderr } = await target.rune(["cast", target.write("cast.yaml", JSON.stringify({ services }))])
  expect(code, stderr).toBe(0)
}

export async function withClient(target, use) {
  const client = await target.client()
  try {
    return await use(client)
  } finally {
    client.close()
  }
}

export const instancesOf = (target, service) => withClient(target, (client) => client.list("instances", { service }))

export const untilReady = (target, service, count, isWanted = () => true) =>
  until(`${service} has ${count} ready instances`, async () => {
    const instances = await instancesOf(target, service)
    const areReady = instances.every((one) => one.ready && one.status === "Running" && isWanted(one))
    return instances.length === count && areReady && instances
  })

export const untilNode = (cluster, name, isWanted) =>
  until(`node ${name} is as expected`, async () => {
    const node = await withClient(cluster, (client) => client.get("nodes", name))
    return isWanted(node) && node
  })

export const isReady = ({ status }) => status === "Ready"

export const isRunning = ({ pid }) => startTimeOf(pid) !== undefined

/** What stays the same for as long as instances are not disturbed. */
export const identities = (instances) => instances.map(({ id, pid, containerId }) => ({ id, pid, containerId }))

export const logOf = (target) => target.rune(["log", "list", "-o", "json"]).then(({ stdout }) => JSON.parse(stdout))

export const rolesIn = async (cluster) =>
  Object.fromEntries((await cluster.json("cluster", "status")).members.map(({ name, role }) => [name, role]))

export function expectRefusal({ code, output, stderr = output }, message, exitCode = 1) {
  expect(stderr).toMatch(message)
  expect(stderr).not.toMatch(/^\s+at .*:\d+/m)
  expect(code).toBe(exitCode)
}
