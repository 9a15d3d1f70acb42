import type { Clock, StateMachine } from "../api.ts"
import { MAX_APPLY_SLICE_MS, MAX_APPLY_SLICE_RECORDS } from "../limits.ts"
import { type Host, untilStopped } from "./host.ts"

/** Brings the machine up to the commit index, in slices short enough for heartbeats to pass between them. */
export class Applier {
  /** The index of the snapshot being restored. */
  restoring: number | undefined
  private readonly host: Host
  private readonly machine: StateMachine
  private readonly clock: Clock

  constructor(host: Host, machine: StateMachine, clock: Clock) {
    this.host = host
    this.machine = machine
    this.clock = clock
  }

  get needsRestore(): boolean {
    const { applied, log } = this.host.core.replica
    return applied < log.base.index
  }

  async restore(): Promise<void> {
    const { host } = this
    const { replica } = host.core
    const { index } = replica.log.checkpoint
    this.restoring = index
    await this.machine.restore(untilStopped(host, host.store.readSnapshot(index)))
    replica.applied = index
    this.restoring = undefined
  }

  applySlice(): void {
    const { host, clock } = this
    const { replica } = host.core
    const end = Math.min(replica.commit, replica.applied + MAX_APPLY_SLICE_RECORDS)
    const deadline = clock.monotonic() + MAX_APPLY_SLICE_MS
    while (replica.applied < end && !host.stopped) {
      const record = replica.log.at(++replica.applied)
      if (!record) throw new RangeError(`Committed record ${replica.applied} is not in the log`)
      this.machine.apply(record)
      if (clock.monotonic() >= deadline) break
    }
  }

  flush(): void {
    const { host } = this
    const { replica } = host.core
    if (this.restoring !== undefined) return
    if (this.needsRestore) void host.background(() => this.restore())
    else {
      this.applySlice()
      if (replica.applied < replica.commit) host.wake()
    }
  }
}
