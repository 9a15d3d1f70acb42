import { Clients } from "./clients.ts"
import { Cluster } from "./cluster.ts"
import { Faults } from "./faults.ts"
import { Operator } from "./operator.ts"
import { recover } from "./recovery.ts"
import { World } from "./world.ts"

/** A run of many seeds must take each of these at least once. */
export const RARE_PATHS = [
  "answered not-applied",
  "answered unknown",
  "conditional write overtaken",
  "history backfilled",
  "log truncated",
  "node evicted",
  "node removed",
  "repeat answered from a receipt",
  "server demoted",
  "server rejoined",
  "service deleted",
  "snapshot installed",
  "unsynced write lost",
  "VIP reused",
  "workload restarted in place",
]

/** Only a long run outlasts the limit on a node's silence. */
const LONG_RUN_EVERY = 32

/** One cluster's life: founding, faults under load, recovery. The seed decides all of it. */
export async function simulate(seed) {
  const world = new World(seed)
  await world.run(async () => {
    const cluster = new Cluster(world)
    const clients = new Clients(cluster)
    const operator = new Operator(cluster, clients)
    await operator.found(world.pick([3, 3, 4, 4, 5]), world.pick([1, 1, 2]))
    clients.start()
    await world.sleep(world.between(300, 700))
    const isLong = seed % LONG_RUN_EVERY === 0
    const faults = new Faults(cluster, operator)
    await (isLong ? faults.siege() : faults.storm())
    clients.stop()
    await recover(cluster, operator, { isPatient: isLong })
    for (const disk of cluster.raft.disks.values()) cluster.log.checkHistory(disk)
  })
  const { failure, trace, counts, notes, now } = world
  return { seed, failure, trace, counts, notes, simulatedMs: now }
}
