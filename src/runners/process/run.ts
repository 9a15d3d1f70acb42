import { isAlive, startTimeOf } from "../../contract/process-table.ts"
import { sleep, type Time } from "../../ports/time.ts"
import type { Exit, Workload } from "../runtime.ts"
import { hasMembers, signalGroup } from "./group.ts"
import type { ProcessRecord } from "./record.ts"

const FIRST_POLL_MS = 5
const LONGEST_POLL_MS = 100

/**
 * One run of a process, with its group. A group's id is not reused while the group has a member, so it is signalled
 * only from when its leader was seen alive until it is first seen empty.
 */
export class Run {
  private killAt: number | undefined
  private isEmpty = false
  private ending: Promise<Exit> | undefined

  constructor(
    private readonly record: ProcessRecord,
    private readonly time: Time["Service"],
    /** Only of our own children does the system announce the exit, with its code. */
    private readonly isChild: boolean,
    /** Hears what is known of the exit, and gives all that can be learned of it. */
    private readonly conclude: (exit: Exit) => Promise<Exit>,
  ) {}

  get isOver(): boolean {
    return this.isEmpty
  }

  async workload(): Promise<Workload> {
    this.poll()
    if (this.ending) return { state: "ended", exit: await this.ending }
    return { state: "running", whereabouts: this.record.whereabouts }
  }

  poll(): void {
    const { leader } = this.record
    if (this.isChild || this.ending || (leader && isAlive(leader))) return
    // Another process with the leader's pid shows that the group had gone.
    this.isEmpty ||= leader !== undefined && startTimeOf(leader.pid) !== undefined
    this.leaderEnded({})
  }

  /** Takes down the rest of the group: at once, unless a stop has promised it time. */
  leaderEnded(exit: Exit): void {
    this.ending ??= this.empty().then(() => this.conclude(exit))
  }

  /** For a run whose group is gone, or is someone else's by now. */
  endedUnseen(): void {
    this.isEmpty = true
    this.ending = this.conclude({})
  }

  async stop(graceMs: number): Promise<void> {
    this.poll()
    if (!this.ending) {
      this.killAt = this.time.monotonic() + graceMs
      this.signal(this.record.stopSignal ?? "SIGTERM")
    }
    await this.empty()
  }

  /** To the leader alone, since its children may not expect it. */
  hangUp(): void {
    const { leader } = this.record
    if (leader && !this.ending && isAlive(leader)) process.kill(leader.pid, "SIGHUP")
  }

  signal(signal: NodeJS.Signals): void {
    if (this.record.leader && !this.isEmpty) signalGroup(this.record.leader.pid, signal)
  }

  private async empty(): Promise<void> {
    const { leader } = this.record
    for (let waitMs = FIRST_POLL_MS; ; waitMs = Math.min(2 * waitMs, LONGEST_POLL_MS)) {
      this.isEmpty ||= !leader || !hasMembers(leader.pid)
      if (this.isEmpty) return
      if (this.killAt === undefined || this.time.monotonic() >= this.killAt) this.signal("SIGKILL")
      await sleep(this.time, waitMs)
    }
  }
}
