import { randomInt } from "node:crypto"
import { setTimeout as sleep } from "node:timers/promises"

export const shuffled = (items) =>
  items
    .map((item) => ({ item, rank: Math.random() }))
    .sort((a, b) => a.rank - b.rank)
    .map(({ item }) => item)

/** From less than an election to more than it takes NATS to give a route up. */
const aWhile = () => sleep(randomInt(200, 6_000))

async function crash(nodes, kill) {
  await Promise.all(nodes.map(kill))
  await aWhile()
  await Promise.all(nodes.map((node) => node.start()))
}

async function freeze(pid) {
  process.kill(pid, "SIGSTOP")
  await aWhile()
  process.kill(pid, "SIGCONT")
}

/** Each pair is a sender and the server that no longer hears it. Clients go on reaching every server. */
async function partition(network, pairs) {
  await Promise.all(pairs.map(([from, to]) => network.cut(from.host, to.host)))
  await aWhile()
  await network.heal()
}

const bothWays = (pairs) =>
  pairs.flatMap(([a, b]) => [
    [a, b],
    [b, a],
  ])

/** Each does its harm to the victim, and undoes it. */
export const FAULTS = {
  "kill -9": ({ victim }) => crash([victim], (node) => node.stop("SIGKILL")),
  "kill -9 with NATS": ({ victim }) => crash([victim], (node) => node.crash()),
  "kill -9 of every server": ({ victim, others }) => crash([victim, ...others], (node) => node.crash()),
  "kill -9 of NATS": ({ victim }) => victim.killNats().then(aWhile),
  SIGSTOP: ({ victim }) => freeze(victim.child.pid),
  "SIGSTOP of NATS": ({ victim }) => freeze(victim.nats.pid),
  "full partition": ({ network, victim, others }) =>
    partition(network, bothWays(others.map((other) => [victim, other]))),
  "partial partition": ({ network, victim, others }) => partition(network, bothWays([[victim, others[0]]])),
  "one-way partition, unheard": ({ network, victim, others }) =>
    partition(
      network,
      others.map((other) => [victim, other]),
    ),
  "one-way partition, deaf": ({ network, victim, others }) =>
    partition(
      network,
      others.map((other) => [other, victim]),
    ),

  async "member replaced"({ cluster, victim }) {
    await victim.destroy()
    await cluster.must("cluster", "remove", victim.name, "--force")
    await cluster.add("server", `s${cluster.nodes.length + 1}`, { host: victim.host })
    await cluster.untilVoters(3)
  },
}
