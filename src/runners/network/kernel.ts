import { messageOf } from "../../contract/thrown.ts"
import { coalesced } from "../../ports/coalesce.ts"
import type { NodeView } from "../../ports/node-view.ts"
import { type Cancel, every, type Time } from "../../ports/time.ts"
import type { Arrival, Attachment, Overlay } from "../overlay.ts"
import { countElements, countHandles, watchForTampering } from "./audit.ts"
import { openForwarding, tendDevices } from "./devices.ts"
import { forgetStaleFlows } from "./flows.ts"
import { Hearing } from "./hearing.ts"
import { BRIDGE } from "./names.ts"
import { locateArrival, type Newcomer, tendPorts } from "./ports.ts"
import { run } from "./programs.ts"
import type { Ruleset } from "./ruleset.ts"

const CHECK_MS = 2_000
const CHECKS_PER_DEVICE_TENDING = 5
/** Listing every element costs in proportion to the cluster. */
const CHECKS_PER_FULL_AUDIT = 15

export interface KernelOptions {
  readonly view: NodeView["Service"]
  readonly time: Time["Service"]
  /** Each time that the whole table has been written. */
  readonly onAttached: (attachment: Attachment, instanceCidr: string) => void
  readonly onFailure: (message: string) => void
  readonly warn: (message: string) => void
}

/** Keeps a host's devices, routes and rules in step with its node's view. Stopping leaves them as they are. */
export class Kernel implements Overlay {
  private readonly hearing: Hearing
  private readonly write = coalesced(() => this.writeNow())
  private readonly sweep = coalesced(() => this.sweepNow())
  private readonly tendDevices = coalesced(() => this.tendDevicesNow())
  private readonly tendPorts = coalesced(() => this.tendPortsNow())
  private readonly newcomers: Newcomer[] = []
  private readonly stopped = new AbortController()
  /** The ruleset that the kernel holds, but for its changes. */
  private written: Ruleset | undefined
  /** Rises as each script begins and ends, so it is odd while the kernel's table is in doubt. */
  private edition = 0
  private sweeping: Promise<void> | undefined
  private isChecking = false
  private isWatching = false
  private isTampered = false

  constructor(private readonly options: KernelOptions) {
    this.hearing = new Hearing(options.view)
  }

  start(): Cancel {
    let checks = 0
    this.watch()
    const stopChecking = every(this.options.time, CHECK_MS, () => this.unwatched(this.check(++checks)))
    const stopHearing = this.hearing.listen((about) => {
      this.unwatched(this.write())
      if (about === "nodes" && this.written) this.unwatched(this.tendDevices())
    })
    return () => {
      this.stopped.abort()
      stopChecking()
      stopHearing()
    }
  }

  async attachment(): Promise<Attachment> {
    await this.write()
    if (!this.written) throw new Error("the node has no subnet yet")
    return { ...this.written.site.own, bridge: BRIDGE }
  }

  async welcome(arrival: Arrival): Promise<void> {
    this.newcomers.push(await locateArrival(arrival))
    await this.tendPorts()
  }

  /** Resolves once no new traffic goes to an endpoint whose withdrawal has been heard. */
  async settled(): Promise<void> {
    await this.attachment()
    await this.sweeping
  }

  private async writeNow(): Promise<void> {
    const ruleset = await this.hearing.ruleset()
    if (!ruleset || this.stopped.signal.aborted) return
    if (this.isTampered)
      this.options.warn("Someone changed the nftables tables of Runelog. They are being written again.")
    const isWhole = ruleset !== this.written || this.isTampered
    this.isTampered = false
    const script = isWhole ? ruleset.table.takeAll() : ruleset.table.takeChanges()
    if (script === "") return
    const mustSweep = isWhole || ruleset.balancer.hasWithdrawn
    ruleset.balancer.hasWithdrawn = false
    try {
      await this.apply(script)
      // The rules come first, so that the tunnel is never unguarded.
      if (isWhole) await this.tendDevices()
    } catch (error) {
      this.written = undefined
      // A change fails if someone has taken away what it changes.
      if (isWhole) throw error
      return this.writeNow()
    }
    this.written = ruleset
    if (mustSweep) this.sweeping = this.sweep().catch((error) => this.options.warn(messageOf(error)))
    if (isWhole) this.options.onAttached({ ...ruleset.site.own, bridge: BRIDGE }, ruleset.site.instanceCidr)
  }

  private async apply(script: string): Promise<void> {
    this.edition++
    await run("nft", ["--file", "-"], `${script}\n`).finally(() => this.edition++)
  }

  private async sweepNow(): Promise<void> {
    if (this.written) await forgetStaleFlows(this.written.site.serviceCidr, this.written.balancer)
  }

  private async tendDevicesNow(): Promise<void> {
    const site = this.hearing.site()
    if (!site || this.stopped.signal.aborted) return
    await tendDevices(site, site.own, [...this.hearing.subnets.values()])
    await openForwarding()
    await this.tendPorts()
  }

  private async tendPortsNow(): Promise<void> {
    const site = this.hearing.site()
    if (!site) throw new Error("the node has no subnet yet")
    if (!this.stopped.signal.aborted) await tendPorts(site.own.cidr, this.newcomers.splice(0))
  }

  private watch(): void {
    if (this.isWatching) return
    this.isWatching = true
    void watchForTampering(this.stopped.signal, () => this.unwatched(this.repair()))
      .catch(() => {})
      .finally(() => {
        this.isWatching = false
      })
  }

  private repair(): Promise<void> {
    this.isTampered = true
    return this.write()
  }

  private async check(round: number): Promise<void> {
    this.watch()
    if (this.isChecking) return
    this.isChecking = true
    try {
      await this.write()
      if (await this.isDamaged(round % CHECKS_PER_FULL_AUDIT === 0)) await this.repair()
      else if (round % CHECKS_PER_DEVICE_TENDING === 0) await this.tendDevices()
    } finally {
      this.isChecking = false
    }
  }

  /** It never holds a change up, so it has no verdict if one is made meanwhile. */
  private async isDamaged(isThorough: boolean): Promise<boolean> {
    const { written, edition } = this
    if (!written || edition % 2 === 1) return false
    const differs = async (count: () => Promise<number>, expected: number): Promise<boolean> =>
      (await count().catch(() => undefined)) !== expected
    const { handleCount, elementCount } = written.table
    const hasDiffered =
      (await differs(countHandles, handleCount)) || (isThorough && (await differs(countElements, elementCount)))
    return hasDiffered && edition === this.edition
  }

  private unwatched(work: Promise<void>): void {
    work.catch((error) => this.options.onFailure(messageOf(error)))
  }
}
