import { Disclose } from "../../domain/cluster/decide.ts"
import { isSilent, SILENCE_LIMIT_MS } from "../../domain/node/model.ts"
import { unfinishedWork } from "./checks/liveness.ts"
import { isMajority, listOf } from "./checks/raft.ts"
import { ADMIN } from "./clients.ts"
import { MAX_STRAGGLE_MS } from "./network.ts"

/** Outlasts the latest message and a leader's memory of a voter, so that no change of members counts on a lost one. */
const BLACKOUT_MS = MAX_STRAGGLE_MS + 1
const WRITE_DEADLINE_MS = 10_000
/** A log that is ahead of the clock runs at half speed. */
const SILENCE_DEADLINE_MS = 2 * SILENCE_LIMIT_MS + 2_000
/** The longest backoff, at the half speed of a log that is ahead of the clock, and as much again. */
const CONVERGENCE_DEADLINE_MS = 240_000
const LOOK_EVERY_MS = 100

/** Servers that are only just a majority, in whichever membership wins. */
function bareMajority({ world, inService, memberships }, mainstay) {
  const chosen = [mainstay]
  const isChosen = (id) => chosen.some(({ disk }) => disk.memberId === id)
  for (const host of world.shuffled(inService.filter(({ disk }) => disk))) {
    const isNeededBy = (members) =>
      !isMajority(members, isChosen) && members.some(({ id, role }) => role === "voter" && id === host.disk.memberId)
    if (host !== mainstay && memberships.some(isNeededBy)) chosen.push(host)
  }
  return chosen
}

/** Mends some hosts, and returns the others. Those go on running, and may still be heard, but hear nothing. */
async function heal(cluster, mainstay) {
  const { world, network } = cluster
  network.heal()
  const endBlackout = network.cut(() => true)
  for (const host of cluster.inService) {
    if (host.disk) host.disk.hangsUntil = 0
    host.clockErrorMs = 0
    void host.start()
  }
  await world.sleep(BLACKOUT_MS)
  const majority = bareMajority(cluster, mainstay)
  const isLeftOut = (host) => (host.disk ? !majority.includes(host) : world.chance(0.5))
  const lost = world.chance(0.75) ? cluster.inService.filter(isLeftOut) : []
  for (const host of lost) host.isLost = true
  const areHeard = world.chance(0.5)
  world.note(`heal all but: ${lost.map(({ id }) => id).join(" ")}`)
  network.cut((from, to) => to.isLost || (from.isLost && !areHeard))
  endBlackout()
  return lost
}

function standingOf({ engine }) {
  const { id, role, term, commit, lastIndex, members } = engine.raft.status()
  return `${id}: ${role} in term ${term}, with ${commit} of ${lastIndex} committed, among ${listOf(members)}`
}

async function demand(world, deadlineMs, shortfall) {
  const deadline = world.now + deadlineMs
  for (let lacking = await shortfall(); lacking; lacking = await shortfall()) {
    if (world.now > deadline) world.fail("liveness", `after ${deadlineMs / 1000} s, ${lacking}`)
    await world.sleep(LOOK_EVERY_MS)
  }
}

/** Heals a bare majority, and demands that it writes, converges and then falls quiet. */
export async function recover(cluster, operator, { isPatient }) {
  const { world } = cluster
  const lost = await heal(cluster, operator.mainstay)
  const healed = () => cluster.serving.filter((host) => !host.isLost)
  const remaining = () => lost.filter(({ id }) => cluster.state.nodes.get(id))

  await demand(world, WRITE_DEADLINE_MS, async () => {
    const isAnswered = await operator.send(Disclose.make({ what: "backup" }), ADMIN, healed())
    return !isAnswered && ["no write commits", ...cluster.serving.map(standingOf)].join("\n")
  })
  if (isPatient)
    await demand(world, SILENCE_DEADLINE_MS, () => {
      const nodes = remaining().map(({ id }) => cluster.state.nodes.get(id))
      const unnoticed = nodes.find((node) => !isSilent(node) && node.condition !== "Restarting")
      return unnoticed && `${unnoticed.id} is still ${unnoticed.condition}`
    })

  // Longer than the slowest timer that could write: a heartbeat's, or the limit on a node's silence.
  const quietMs = isPatient ? 11_000 : 1_100
  let last = { index: -1, at: 0 }
  await demand(world, CONVERGENCE_DEADLINE_MS, async () => {
    await Promise.all(remaining().map((host) => operator.writeOff(host, healed())))
    await operator.shrinkToFit(healed())
    const { index } = cluster.raft.committed
    if (index !== last.index) last = { index, at: world.now }
    return unfinishedWork(cluster).join("; ") || (world.now - last.at < quietMs && "the idle cluster goes on writing")
  })
}
