import { fold } from "../../../projections/fold.ts"
import { entriesOf, isIntact, openBatch } from "../../../src/engine/batch.ts"
import { FIRST_EDITION } from "../../../src/engine/snapshot.ts"
import { rehash } from "../../../src/engine/state-hash.ts"
import { violationsIn } from "../../../src/testing/invariants.ts"

/** The rare paths that show as events. */
const PATHS = {
  NodeRemoved: () => "node removed",
  NodeRejoined: () => "server rejoined",
  NodeVotingChanged: ({ demoted }) => demoted && "server demoted",
  NodeConditionChanged: ({ condition }) => condition === "Lost" && "node evicted",
  ServiceDeleted: () => "service deleted",
  VipAllocated: ({ reused }) => reused && "VIP reused",
}

/** Folds the committed log on its own, checks each entry, and holds every server's state and history to the result. */
export class LogCheck {
  state = FIRST_EDITION.state
  /** Each is called with an entry and the state that it was decided on. */
  entryListeners = []
  #batches = []
  #editions = new Map([[0, FIRST_EDITION]])

  constructor(world) {
    this.world = world
  }

  commit(record) {
    const batch = openBatch(record.data)
    const before = this.#editions.get(this.state.index)
    if (batch.first !== this.state.index + 1 || batch.previousHash !== before.chainHash || !isIntact(batch))
      return this.world.fail("one chain", `record ${record.index} does not follow entry ${this.state.index}`)
    const changes = entriesOf(batch).flatMap((entry) => this.#apply(entry))
    this.#batches.push({ ...batch, recordIndex: record.index })
    this.#editions.set(batch.last, { chainHash: batch.hash, stateHash: rehash(before.stateHash, changes) })
  }

  compare(memberId, { state, chainHash, stateHash }) {
    const expected = this.#editions.get(state.index)
    if (expected?.chainHash !== chainHash)
      this.world.fail("state machine safety", `${memberId} has applied an entry ${state.index} that did not commit`)
    else if (expected.stateHash !== stateHash)
      this.world.fail("equal states", `${memberId} has another state at entry ${state.index}`)
  }

  /** Once a snapshot has replaced a batch, only a history can bring it back. */
  trimmed({ memberId, log }, disks) {
    const histories = [...disks.values()].map(({ history }) => history)
    const lost = this.#batches.find(
      ({ first, recordIndex }) => recordIndex <= log.head.checkpoint.index && !histories.some((one) => one.has(first)),
    )
    if (lost) this.world.fail("history", `${memberId} trims entry ${lost.first}, which is in no history`)
  }

  /** A history has only committed batches, and every one that it claims. */
  checkHistory({ memberId, history, completeThrough }) {
    const isKept = ({ first, bytes }) => history.has(first) && Buffer.compare(history.get(first).bytes, bytes) === 0
    const missing = this.#batches.find((batch) => batch.first <= completeThrough && !isKept(batch))
    if (missing) this.world.fail("history", `${memberId} claims entry ${missing.first}, and does not have it`)
    if (this.#batches.filter(isKept).length < history.size)
      this.world.fail("history", `${memberId} has a batch that did not commit`)
  }

  #apply(entry) {
    const { world, state: before } = this
    const { state, changes } = fold(before, [entry])
    const fail = (check, message) => world.fail(check, `entry ${entry.index}, ${entry.command.type}: ${message}`)
    this.state = state
    world.note(`  ${entry.index} ${entry.actor} ${entry.command.type} ${entry.command.name ?? ""}: ${gistOf(entry)}`)
    if (entry.time < before.time) fail("log time", `it is ${before.time - entry.time} ms before the last`)
    if (entry.refusal?.reason === "Internal") fail("domain invariants", entry.refusal.message)
    if (entry.events.length > 0) for (const violation of violationsIn(state)) fail("domain invariants", violation)
    for (const event of entry.events) {
      if (event.type === "NodeDiverged") fail("equal states", `an alarm is raised on ${event.id}`)
      const path = PATHS[event.type]?.(event)
      if (path) world.count(path)
    }
    for (const listener of this.entryListeners) listener(entry, before)
    return changes
  }
}

const gistOf = ({ refusal, events }) =>
  refusal?.message ?? events.map((event) => event.condition ?? event.type).join(" ")
