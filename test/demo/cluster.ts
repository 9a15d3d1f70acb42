// `npm run demo:cluster`: three servers on loopback lose their leader, recover, and tell what happened.
import { copyFileSync } from "node:fs"
import { join } from "node:path"
import { messageOf } from "../../src/contract/thrown.ts"
import { TestCluster } from "../support/cluster.ts"
import { missing } from "../support/programs.ts"
import { until } from "../support/until.ts"

/** Not 127.0.0.1, where a `rune dev` may be running. */
const PLACES = ["127.0.0.11", "127.0.0.12", "127.0.0.13"].map((address) => ({ address }))

const say = (text) => console.log(`\n# ${text}`)

async function perform(cluster) {
  const show = async (...args) => console.log(`\n$ rune ${args.join(" ")}\n${(await cluster.must(...args)).trimEnd()}`)

  say("Starting three servers")
  await cluster.addServers(PLACES)
  await show("cluster", "status")
  copyFileSync("examples/ticker.yaml", join(cluster.home, "ticker.yaml"))
  await show("cast", "ticker.yaml")
  await show("get", "instances")

  const leader = await cluster.leader()
  say(`Killing the leader, ${leader.name}, with all that it runs, as a power cut would`)
  await leader.destroy()
  const killedAt = performance.now()
  await show("scale", "ticker", "4", "--no-wait")
  say(`A new leader took that write ${Math.round(performance.now() - killedAt)} ms after the kill`)

  say(`After ten seconds of silence, the instances of ${leader.name} are replaced`)
  const replacement = await until("every instance runs on a survivor", async () => {
    const instances = await cluster.json("get", "instances")
    const running = instances.filter(({ status, nodeName }) => status === "Running" && nodeName !== leader.name)
    return running.length === 4 && running.reduce((a, b) => (a.createdAt > b.createdAt ? a : b))
  })
  await show("cluster", "status")
  await show("get", "instances")
  await show("why", `instance/${replacement.name}`)

  say(`Starting ${leader.name} again`)
  await leader.start()
  await show("get", "nodes")

  say("The audit trail, and the proof that all three hold the same one")
  await show("log", "list")
  await show("log", "verify")
}

const remedy = missing(["nats-server"])
if (remedy) {
  console.error(`The demo ${remedy}`)
  process.exit(1)
}

const cluster = new TestCluster()
const interrupted = new Promise((_, reject) => {
  for (const signal of ["SIGINT", "SIGTERM"]) process.on(signal, () => reject(new Error("Interrupted.")))
})
await Promise.race([perform(cluster), interrupted]).catch((error) => {
  console.error(messageOf(error))
  process.exitCode = 1
})
await cluster.destroy()
process.exit()
