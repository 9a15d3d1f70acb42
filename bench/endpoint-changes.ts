// Runs on a test host. The log, the feed and the kernel are real, and the other nodes are not.
import { networkInterfaces } from "node:os"
import { monitorEventLoopDelay } from "node:perf_hooks"
import { setTimeout as sleep } from "node:timers/promises"
import { networkTopics } from "../domain/network/topics.ts"
import { fold } from "../projections/fold.ts"
import { Mirror } from "../src/cluster/mirror.ts"
import { Subscriber, spread } from "../src/cluster/subscriber.ts"
import { Bell } from "../src/ports/bell.ts"
import { systemTime } from "../src/ports/time.ts"
import { countElements } from "../src/runners/network/audit.ts"
import { Kernel } from "../src/runners/network/kernel.ts"
import { World } from "../src/testing/world.ts"

const CHANGES = 30
const [services, scale] = process.argv.slice(2).map(Number)

if (Object.keys(networkInterfaces()).join() !== "lo")
  throw new Error("This programs the kernel: run it on a test host.")

const world = new World()
const overlay = { mtu: 1450 }
world.describe("n1", { overlay, unavailable: { container: "it only routes" } })
for (let node = 2; node <= 7; node++) world.join(`n${node}`, "agent", { overlay })
const ports = [{ name: "http", port: 80, targetPort: 8080 }]
for (let at = 0; at < services; at++)
  world.submit({ type: "ApplyService", spec: { name: `s${at}`, image: "web", scale, ports } })
const instances = world.live()
const ready = ({ id, generation, nodeId }) => ({
  actor: `node:${nodeId}`,
  command: { type: "ReportInstance", id, generation, whereabouts: { ip: "", endpoints: [] }, ready: true },
})
for (const instance of instances) world.decide(ready(instance))
world.plan()

const mirrors = new Map(networkTopics.map(({ name }) => [name, new Mirror()]))
const subscriber = new Subscriber("n1", new Bell(systemTime))
let onInstances = (_item) => {}
const view = {
  nodeId: "n1",
  follow: ({ name }, listener) => mirrors.get(name).follow(listener),
  subscribe: (listener) => {
    onInstances = listener
    return () => {}
  },
}
const complain = (message) => {
  throw new Error(message)
}
const kernel = new Kernel({ view, time: systemTime, onAttached: () => {}, onFailure: complain, warn: complain })
const stop = kernel.start()

/** From a replica's state to the end of the kernel's transaction. */
async function timeToKernel(notice: () => void): Promise<number> {
  const startedAt = performance.now()
  notice()
  const item = subscriber.take(world.state)
  for (const update of item.topics) mirrors.get(update.name).receive(update)
  onInstances(item)
  await kernel.attachment()
  const durationMs = performance.now() - startedAt
  await kernel.settled()
  return durationMs
}

const delays = monitorEventLoopDelay({ resolution: 1 })
delays.enable()
await sleep(10)
const wholeMs = await timeToKernel(() => subscriber.forgetAll(networkTopics))
const stallMs = delays.max / 1e6
const elements = await countElements()
const changesMs = []
for (let change = 0; change < CHANGES; change++) {
  const [before, { actor, command }] = [world.state, ready(instances[change >> 1])]
  world.decide({ actor, command: { ...command, ready: change % 2 === 1 } })
  const notice = () =>
    spread(fold(before, world.entries.slice(-1)).changes, world.state, networkTopics, new Map([["n1", subscriber]]))
  changesMs.push(await timeToKernel(notice))
  if (change === 0 && (await countElements()) >= elements) throw new Error("The endpoint is still in the kernel.")
}
stop()
console.log(JSON.stringify({ wholeMs, stallMs, changesMs, elements }))
