import type { RaftOptions, Status } from "../api.ts"
import { decode, encode } from "../codec.ts"
import type { Core } from "../core/core.ts"
import { type Outcome, refuse, StorageError } from "../errors.ts"
import { LINGER_MS } from "../limits.ts"
import type { Store } from "../store.ts"
import { Applier } from "./applier.ts"
import { Freight } from "./freight.ts"
import { Abandoned, deferred, type Host } from "./host.ts"
import { Reads } from "./reads.ts"
import type { Envelope, Traffic } from "./wire.ts"

export const STOPPED: Outcome<never> = refuse("Stopped", "This member has stopped")

/** The loop that joins a core to its clock, network, disk and machine. Events change the core; a flush acts on it. */
export class Driver implements Host {
  readonly core: Core
  readonly store: Store
  readonly reads: Reads
  stopped = false
  ticks = 0
  private readonly options: RaftOptions
  private readonly tickMs: number
  private readonly applier: Applier
  private readonly freight = new Freight(this)
  private readonly tasks = new Set<Promise<void>>()
  private readonly waiters = new Map<() => Outcome | undefined, (outcome: Outcome) => void>()
  private announced: Status | undefined
  private oldestSnapshot = 0
  private flushDue = false
  private applyDue = false
  private failed = false
  private stopping: Promise<void> | undefined
  private cancelTick = (): void => {}
  private cancelRelease: (() => void) | undefined
  private stopListening = (): void => {}

  constructor(core: Core, options: RaftOptions, tickMs: number) {
    this.core = core
    this.store = options.store
    this.options = options
    this.tickMs = tickMs
    this.reads = new Reads(core)
    this.applier = new Applier(this, options.machine, options.clock)
  }

  async start(): Promise<void> {
    const { clock, transport, random } = this.options
    const { replica } = this.core
    if (this.applier.needsRestore) await this.applier.restore()
    for (this.applier.applySlice(); replica.applied < replica.commit; this.applier.applySlice()) {
      await new Promise<void>((resolve) => clock.soon(resolve))
    }
    this.stopListening = transport.listen((bytes) => this.guard(() => this.receive(bytes)))
    // Members that start together would otherwise tick, time out and split the vote together.
    this.tickAfter(random() * this.tickMs)
    this.wake()
  }

  stop(): Promise<void> {
    this.halt()
    this.stopping ??= this.finish()
    return this.stopping
  }

  /** Resolves with the first outcome that `probe` gives after a flush. */
  waitFor(probe: () => Outcome | undefined): Promise<Outcome> {
    if (this.stopped) return Promise.resolve(STOPPED)
    const { promise, resolve } = deferred<Outcome>()
    this.waiters.set(probe, resolve)
    this.wake()
    return promise
  }

  /** Resolves a turn after the flush, by when the transport has written the messages. */
  excuse(ms: number): Promise<void> {
    const { clock } = this.options
    if (this.core.role.name !== "leader") return Promise.resolve()
    this.core.excuse(Math.ceil(ms / this.tickMs))
    this.wake()
    return new Promise((resolve) => clock.soon(() => clock.soon(resolve)))
  }

  send(to: string, message: Traffic, term: number): void {
    const { epoch, id } = this.core.replica
    if (!this.stopped) this.options.transport.send(to, encode({ epoch, from: id, term, message } satisfies Envelope))
  }

  wake(): void {
    if (this.flushDue || this.stopped) return
    this.flushDue = true
    this.options.clock.soon(() => this.guard(() => this.flush()))
  }

  background(work: () => Promise<void>): Promise<void> {
    const finish = (): void => {
      this.tasks.delete(task)
      this.wake()
    }
    const task = work().then(finish, (error: unknown) => {
      if (!(error instanceof Abandoned)) this.fail(error)
      finish()
    })
    this.tasks.add(task)
    return task
  }

  /** Each tick schedules the next, so a stalled process counts one tick for its stall and then reads its mail. */
  private tickAfter(ms: number): void {
    this.cancelTick = this.options.clock.after(ms, () =>
      this.guard(() => {
        this.tickAfter(this.tickMs)
        this.ticks++
        this.core.tick()
        this.reads.tick()
        this.freight.tick()
        this.dropUnusedSnapshots()
        this.wake()
      }),
    )
  }

  private receive(bytes: Uint8Array): void {
    const envelope = decode<Envelope>(bytes)
    if (typeof envelope === "string" || envelope.epoch !== this.core.replica.epoch) return
    this.route(envelope.from, envelope.term, envelope.message)
  }

  private route(from: string, term: number, message: Traffic): void {
    if (message.type === "readConfirmed") this.reads.confirm(message.id, message.index)
    else if (message.type === "parcel" || message.type === "receipt") this.freight.receive(from, term, message)
    else this.core.receive(from, term, message)
    this.wake()
  }

  private flush(): void {
    const { core } = this
    const { replica } = core
    this.flushDue = false
    this.reads.ask()
    const outgoing = core.flush()
    if (replica.unsaved && !replica.writing) void this.background(() => this.write())
    for (const { to, term, message } of outgoing) {
      if (to === replica.id) this.route(to, term, message)
      else this.send(to, message, term)
    }
    this.releaseLater()
    this.freight.flush()
    // Before applying, so that a deposed leader's machine knows it before it meets its successor's records.
    this.announce()
    this.apply(outgoing.length > 0)
    this.announce()
    this.reads.settle()
    for (const [probe, resolve] of this.waiters) {
      const outcome = probe()
      if (outcome && this.waiters.delete(probe)) resolve(outcome)
    }
  }

  /** The leader waits for a follower's answer, not for its machine, so that runs a turn after the answer has left. */
  private apply(hasSent: boolean): void {
    const { role, replica } = this.core
    const isAnswering = role.name === "follower" && (hasSent || replica.writing) && replica.applied < replica.commit
    const waits = isAnswering && !this.applyDue
    this.applyDue = waits && hasSent
    if (!waits) this.applier.flush()
    else if (hasSent) this.wake()
  }

  private releaseLater(): void {
    const { role } = this.core
    if (role.name !== "leader" || !role.thrift.isHolding) return
    this.cancelRelease ??= this.options.clock.after(LINGER_MS, () => {
      this.cancelRelease = undefined
      role.thrift.release()
      this.wake()
    })
  }

  private async write(): Promise<void> {
    const { replica } = this.core
    const batch = replica.beginWrite()
    await this.store.write(batch)
    replica.finishWrite(batch)
  }

  private announce(): void {
    const { announced: last, core } = this
    const { role, replica } = core
    const same =
      last?.role === role.name &&
      last.term === replica.term &&
      last.leader === role.leader &&
      last.leading === core.leading &&
      last.members === replica.members
    if (same || this.stopped) return
    this.announced = core.status()
    this.options.machine.changed(this.announced)
  }

  private dropUnusedSnapshots(): void {
    const { index } = this.core.replica.saved.checkpoint
    const oldest = Math.min(index, this.applier.restoring ?? index, ...this.freight.snapshotsInUse)
    if (oldest <= this.oldestSnapshot) return
    this.oldestSnapshot = oldest
    void this.background(() => this.store.dropSnapshotsBefore(oldest))
  }

  private guard(step: () => void): void {
    try {
      if (!this.stopped) step()
    } catch (error) {
      this.fail(error)
    }
  }

  /** After a failed sync nobody knows what the disk holds, so there is no retry. */
  private fail(cause: unknown): void {
    this.failed = true
    if (this.stopped) return
    this.halt()
    this.options.machine.failed(StorageError.from(cause))
  }

  private halt(): void {
    if (this.stopped) return
    this.stopped = true
    this.cancelTick()
    this.cancelRelease?.()
    this.stopListening()
    this.freight.close()
    this.reads.close(STOPPED)
    for (const resolve of this.waiters.values()) resolve(STOPPED)
    this.waiters.clear()
  }

  private async finish(): Promise<void> {
    const { replica } = this.core
    await Promise.all(this.tasks)
    while (!this.failed && (replica.unsaved || replica.saved.commit < replica.commit)) {
      await this.background(() => this.write())
    }
  }
}
