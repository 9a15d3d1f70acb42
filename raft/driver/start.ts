import * as Result from "effect/Result"
import type { Raft, RaftOptions, Status } from "../api.ts"
import { Core } from "../core/core.ts"
import { inTicks, Replica } from "../core/replica.ts"
import { changeMembers, handOver, membersAfter, propose } from "../core/requests.ts"
import { type Outcome, refuse, StorageError } from "../errors.ts"
import { DEFAULT_TIMING } from "../limits.ts"
import type { MemberChange } from "../record.ts"
import { Driver, STOPPED } from "./driver.ts"
import { untilStopped } from "./host.ts"

/**
 * Starts a member on an initialised store. Resolves once the snapshot is restored and the records known to be
 * committed are applied, and rejects with a `StorageError` if that fails.
 */
export async function startRaft(options: RaftOptions): Promise<Raft> {
  const timing = { ...DEFAULT_TIMING, ...options.timing }
  try {
    const stored = await options.store.load()
    if (!stored) throw new StorageError("Failed", "The store is not initialised")
    const core = new Core(new Replica(options.id, stored, inTicks(timing), options.random))
    const driver = new Driver(core, options, timing.heartbeatMs)
    await driver.start()
    return handleOf(driver)
  } catch (error) {
    throw StorageError.from(error)
  }
}

function handleOf(driver: Driver): Raft {
  const { core } = driver
  return {
    status: (): Status =>
      driver.stopped
        ? { ...core.status(), role: "follower", leader: undefined, leading: false, peers: [] }
        : core.status(),
    propose(data) {
      driver.wake()
      return driver.stopped ? STOPPED : propose(core, data)
    },
    read() {
      if (driver.stopped) return Promise.resolve(STOPPED)
      driver.wake()
      return driver.reads.read()
    },
    check: (change) => (driver.stopped ? STOPPED : Result.map(membersAfter(core, change), () => undefined)),
    change: async (change) => (driver.stopped ? STOPPED : commitChange(driver, change)),
    transfer: async (to) => (driver.stopped ? STOPPED : transfer(driver, to)),
    excuse: (ms) => driver.excuse(ms),
    attend: (id) => core.peers.find((peer) => peer.id === id)?.attend(),
    snapshot: (index, chunks) => snapshot(driver, index, chunks),
    stop: () => driver.stop(),
  }
}

async function commitChange(driver: Driver, change: MemberChange): Promise<Outcome> {
  const { core } = driver
  const { role, replica } = core
  const appended = changeMembers(core, change)
  if (Result.isFailure(appended)) return Result.fail(appended.failure)
  const position = appended.success
  if (!position) {
    const handedOver = await transfer(driver, undefined)
    return Result.flatMap(handedOver, () => refuse("NotLeader", "Leadership has moved; ask the new leader"))
  }
  return driver.waitFor(() => {
    if (core.role !== role) return refuse("NotLeader", "Leadership was lost, and the change may yet commit")
    return replica.applied >= position.index ? Result.void : undefined
  })
}

async function transfer(driver: Driver, to: string | undefined): Promise<Outcome> {
  const { core } = driver
  const begun = handOver(core, to)
  if (Result.isFailure(begun) || to === core.replica.id) return begun
  const deadline = driver.ticks + 4 * core.replica.ticks.electionMax
  return driver.waitFor(() => {
    const { role } = core
    const undecided = role.name === "leader" ? role.handover !== undefined : role.leader === undefined
    if (undecided && driver.ticks < deadline) return undefined
    const moved = role.name === "follower" && role.leader !== undefined && (to ?? role.leader) === role.leader
    return moved ? Result.void : refuse("TransferFailed", `${to ?? "Another voter"} did not take over in time`)
  })
}

async function snapshot(driver: Driver, index: number, chunks: AsyncIterable<Uint8Array>): Promise<void> {
  const { replica } = driver.core
  const { log } = replica
  if (driver.stopped || index <= log.checkpoint.index) return
  if (index > replica.applied) throw new RangeError(`Record ${index} has not been applied`)
  const checkpoint = { ...log.positionAt(index), members: log.membersAt(index) }
  await driver.background(async () => {
    await driver.store.saveSnapshot(index, untilStopped(driver, chunks))
    driver.core.compact(checkpoint)
  })
  await driver.waitFor(() => (replica.saved.checkpoint.index >= index ? Result.void : undefined))
}
