// Harms three real servers while clients call them, then checks all that the clients were told.
import { once } from "node:events"
import { writeFileSync } from "node:fs"
import { tmpdir } from "node:os"
import { join } from "node:path"
import { json } from "node:stream/consumers"
import { fileURLToPath } from "node:url"
import { parseArgs } from "node:util"
import { TestCluster } from "../support/cluster.ts"
import { createNetwork } from "../support/hosts.ts"
import { until } from "../support/until.ts"
import { violations } from "./checker.ts"
import { FAULTS, shuffled } from "./faults.ts"

/** A cluster that answers nothing is linearizable too. */
const MIN_ANSWERS_PER_MINUTE = 100

const minutes = Number(parseArgs({ options: { minutes: { type: "string", default: "10" } } }).values.minutes)
if (!(minutes > 0) || process.getuid() !== 0) {
  console.error("Usage, as root, with nats-server, iproute2 and nftables: npm run faults -- [--minutes N]")
  process.exit(2)
}

const network = await createNetwork(4)
const [clientHost, ...serverHosts] = network.hosts
const cluster = new TestCluster({ clientHost })
const members = () => serverHosts.map((host) => cluster.nodes.findLast((node) => node.host === host))
let endsAt = Infinity
// The fault in progress is seen through, so that nothing is left behind.
for (const signal of ["SIGINT", "SIGTERM"]) process.on(signal, () => (endsAt = 0))

/** Runs a script beside this one on the clients' host. The function returned ends its input, and gives its output. */
function startScript(name) {
  const script = fileURLToPath(new URL(name, import.meta.url))
  const urls = serverHosts.map(({ address }) => `https://${address}:7861`)
  const child = clientHost.spawn(process.execPath, ["--import", "tsx", script, cluster.config, ...urls], {
    stdio: ["pipe", "pipe", "inherit"],
  })
  const result = Promise.all([once(child, "exit"), json(child.stdout).catch(() => {})])
  return async () => {
    child.stdin.on("error", () => {}).end()
    const [[code], output] = await result
    if (code !== 0) throw new Error(`${name} failed`)
    return output
  }
}

/** Every server must serve again after each fault, so that none hides behind the next. */
async function untilHealed() {
  for (const { name, address, isRunning } of members()) {
    if (!isRunning) throw new Error(`${name} has exited`)
    await until(`${name} reaches all the others`, async () => {
      const status = await cluster.json("cluster", "status", "--api-server", `https://${address}:7861`)
      return status.leader && status.members.every(({ reachable }) => reachable)
    })
  }
}

async function inflictFaults() {
  const inflicted = []
  let deck = []
  while (Date.now() < endsAt) {
    if (deck.length === 0) deck = shuffled(Object.keys(FAULTS))
    const name = deck.pop()
    const leader = await cluster.leader()
    const victim = Math.random() < 0.5 ? leader : shuffled(members())[0]
    console.error(`${new Date().toISOString()} ${name}: ${victim.name}${victim === leader ? ", the leader" : ""}`)
    await FAULTS[name]({ cluster, network, victim, others: shuffled(members().filter((node) => node !== victim)) })
    await untilHealed()
    inflicted.push(name)
  }
  return inflicted
}

function versionsIn(log) {
  const versions = {}
  for (const { type, spec } of log.flatMap(({ events }) => events))
    if (/^Namespace(Created|Updated)$/.test(type) && spec.name !== "default") {
      versions[spec.name] ??= []
      versions[spec.name].push(spec.description)
    }
  return versions
}

/** A write that is decided again changes nothing if its value is still there, so only its entry gives it away. */
const repeatsIn = (log) =>
  log
    .filter(
      ({ command, outcome, events }) =>
        command.type === "ApplyNamespace" && outcome === "success" && events.length === 0,
    )
    .map(({ index }) => `entry ${index} repeats a write`)

const labelOf = ({ kind, ifGeneration, fate }) => `${ifGeneration === undefined ? "" : "conditional "}${kind}, ${fate}`

function printCounts(names) {
  for (const name of new Set(names.toSorted()))
    console.log(`${String(names.filter((other) => other === name).length).padStart(8)}  ${name}`)
}

function scarcities(history) {
  const needed = Math.ceil(MIN_ANSWERS_PER_MINUTE * minutes)
  return ["read, ok", "write, ok", "conditional write, ok", "conditional write, conflict"]
    .filter((label) => history.filter((operation) => labelOf(operation) === label).length < needed)
    .map((label) => `fewer than ${needed} operations were "${label}"`)
}

async function run() {
  await cluster.addServers(serverHosts.map((host) => ({ host })))
  const stopClients = startScript("clients.ts")
  endsAt = Math.min(endsAt, Date.now() + minutes * 60_000)
  const faults = await inflictFaults()
  const history = await stopClients()
  const log = await startScript("logs.ts")()
  const { alarms, term } = await cluster.json("cluster", "status")

  console.log(`${faults.length} faults, in ${term} terms:`)
  printCounts(faults)
  console.log(`${history.length} operations:`)
  printCounts(history.map(labelOf))
  console.log(`All servers have the same ${log.length} entries.`)
  const findings = [...violations(history, versionsIn(log)), ...repeatsIn(log), ...alarms, ...scarcities(history)]
  if (findings.length === 0) return console.log("The history is linearizable, and no write is lost or duplicated.")
  const evidence = join(tmpdir(), `rune-faults-${Date.now()}.json`)
  writeFileSync(evidence, JSON.stringify({ findings, history, log }))
  throw new Error(`${findings.slice(0, 10).join("\n")}\n${evidence} has all ${findings.length} findings.`)
}

try {
  await run()
} catch (error) {
  for (const { name, output } of cluster.nodes) console.error(`--- ${name}\n${output}`)
  console.error(error)
  process.exitCode = 1
} finally {
  await cluster.destroy().finally(network.destroy)
}
