import { existsSync } from "node:fs"
import { join } from "node:path"
import * as Result from "effect/Result"
import { same } from "../../domain/core/same.ts"
import { acmeCredential } from "../../domain/ingress/sites.ts"
import { CLUSTER_ITEM, ingressTopic } from "../../domain/ingress/topic.ts"
import { endpointsTopic, rangesTopic, servicesTopic } from "../../domain/network/topics.ts"
import type { NodeFacts } from "../../domain/node/model.ts"
import { isAlive } from "../contract/process-table.ts"
import { messageOf } from "../contract/thrown.ts"
import { Bell } from "../ports/bell.ts"
import { OpenCredential, ServedThumbprint } from "../ports/credentials.ts"
import { capFile } from "../ports/files.ts"
import type { Link } from "../ports/link.ts"
import type { NodeView } from "../ports/node-view.ts"
import { sleep, type Time } from "../ports/time.ts"
import { call, dismiss, edgeIn, launch, logFileOf, ownEdition, replace, terminate } from "./process.ts"
import {
  type Counters,
  type DnsSettings,
  type IngressSettings,
  type Items,
  type Line,
  PROTOCOL,
  type ProcessRecord,
  type Settings,
  type Status,
  TABLE_FILE,
} from "./protocol.ts"
import { Relay } from "./relay.ts"

const CHECK_EVERY_MS = 1_000
const ASK_TIMEOUT_MS = 3_000
const CREDENTIALS_AT_ONCE = 64
const MAX_LOG_BYTES = 4 * 1024 * 1024

export interface EdgeOptions {
  readonly folder: string
  readonly view: NodeView["Service"]
  readonly link: Link["Service"]
  readonly time: Time["Service"]
  readonly servers: () => readonly string[]
  /** With `overlay`, the node serves DNS, and says where by `serveDns`. */
  readonly reach: Settings["reach"]
  readonly ingress: IngressSettings
  /** Its process ends with this one. */
  readonly isTethered: boolean
  /** It opens no port until something is exposed. */
  readonly isLazy: boolean
  readonly onFacts: (facts: NodeFacts["ingress"]) => void
  readonly onFault: (fault: string) => void
}

/** Keeps the edge process running while the node needs it, and tells it all that the node hears. */
export class EdgeSupervisor {
  private readonly bell: Bell
  private readonly table: Relay<"ingress">
  private readonly relays: readonly Pick<Relay<keyof Items>, "all" | "take" | "forget" | "stop">[]
  private record: ProcessRecord | undefined
  private dns: DnsSettings | undefined
  private told: Settings | undefined
  private facts: NodeFacts["ingress"]
  private credentials: Line[] = []
  private isFetching = false
  private waiters: (() => void)[] = []
  private hasNews = false
  private isStopped = false
  private hasTriedReplacing = false
  private readonly running: Promise<void>

  constructor(private readonly options: EdgeOptions) {
    const { view, link, time, folder } = options
    const wake = (): void => void (this.record && this.wake())
    this.bell = new Bell(time)
    this.record = edgeIn(folder)
    this.table = new Relay("ingress", ingressTopic, view, () => this.wake())
    this.relays = [
      new Relay("services", servicesTopic, view, wake),
      new Relay("endpoints", endpointsTopic, view, wake),
      new Relay("ranges", rangesTopic, view, wake),
      this.table,
    ]
    link.handle(ServedThumbprint, async (host) => {
      const heard = this.table.all?.get(acmeCredential(host))
      await this.settled()
      return heard?.thumbprint
    })
    this.running = this.run()
  }

  /** Resolves once the process serves all that the node has heard, or there is none. */
  settled(): Promise<void> {
    return new Promise((resolve) => {
      this.waiters.push(resolve)
      this.wake()
    })
  }

  serveDns(dns: DnsSettings): Promise<void> {
    this.dns = dns
    return this.settled()
  }

  /** Nothing while no edge process runs. */
  async counters(): Promise<Counters | undefined> {
    return this.record && call<Counters>(this.record).catch(() => undefined)
  }

  async stop(): Promise<void> {
    this.isStopped = true
    for (const relay of this.relays) relay.stop()
    this.wake()
    if (!this.options.isTethered) return
    await this.running
    await this.dismiss()
  }

  private wake(): void {
    this.hasNews = true
    this.bell.ring()
  }

  private async run(): Promise<void> {
    while (!this.isStopped) {
      const waiters = this.waiters.splice(0)
      this.hasNews = false
      try {
        this.report(await this.step())
        for (const resolve of waiters) resolve()
        if (!this.hasNews) await this.bell.wait(CHECK_EVERY_MS)
      } catch (error) {
        this.report({ faults: [`The edge process is not working: ${messageOf(error)}.`], wanted: [] })
        this.waiters.push(...waiters)
        // It may have handed over at the request of the last `rune`.
        this.record = edgeIn(this.options.folder) ?? this.record
        this.forget()
        await sleep(this.options.time, CHECK_EVERY_MS)
      }
    }
  }

  private forget(): void {
    this.told = undefined
    for (const relay of this.relays) relay.forget()
  }

  /** Nothing until the node has heard from the cluster. Meanwhile the process goes on as it was. */
  private get settings(): Settings | undefined {
    const { view, reach, ingress, isLazy } = this.options
    const { all } = this.table
    if (!all) return undefined
    const isEdge = all.has(CLUSTER_ITEM) && (!isLazy || all.size > 1 || Boolean(this.told?.ingress))
    const dns = reach === "overlay" ? this.dns && { dns: this.dns } : { dns: null }
    return { nodeId: view.nodeId, reach, ingress: isEdge ? ingress : null, ...dns }
  }

  private async step(): Promise<Status | undefined> {
    const { folder, isTethered, reach, onFault } = this.options
    const { settings } = this
    const hasServed = this.record !== undefined || existsSync(join(folder, TABLE_FILE))
    const isNeeded = settings ? settings.ingress !== null || reach === "overlay" : hasServed && !isTethered
    if (!isNeeded) return hasServed ? this.dismiss() : undefined
    if (this.record?.protocol !== PROTOCOL || !isAlive(this.record)) {
      await terminate(folder)
      this.forget()
      this.record = await launch(folder, isTethered, onFault)
    }
    if (!this.hasTriedReplacing && this.record.edition !== ownEdition()) this.record = await this.replace(this.record)
    const changed = settings && !same(settings, this.told) ? [{ settings }] : []
    const lines = [...changed, ...this.relays.flatMap((relay) => relay.take()), ...this.credentials.splice(0)]
    const status = await call<Status>(this.record, lines)
    this.told = settings
    if (lines.length === 0) await capFile(logFileOf(folder), MAX_LOG_BYTES)
    void this.fetch(status.wanted)
    return status
  }

  /** An old process that works is better than a new one that does not. */
  private replace(old: ProcessRecord): Promise<ProcessRecord> {
    const { folder, onFault } = this.options
    this.hasTriedReplacing = true
    return replace(old).catch(() => {
      onFault(
        `The edge process could not hand over to this version, and goes on as it was; see ${logFileOf(folder)}. To replace it anyway, which drops its connections, kill process ${old.pid}.`,
      )
      return old
    })
  }

  private async dismiss(): Promise<undefined> {
    await dismiss(this.options.folder)
    this.record = undefined
    this.forget()
    return undefined
  }

  /** Beside the updates, which must not wait for a server that is gone. */
  private async fetch(wanted: readonly string[]): Promise<void> {
    const { link, servers } = this.options
    if (wanted.length === 0 || this.isFetching || this.credentials.length > 0) return
    this.isFetching = true
    const ask = async (name: string): Promise<void> => {
      for (const server of servers().toSorted((a, b) => Number(b === link.self) - Number(a === link.self))) {
        const credential = Result.getOrUndefined(
          await link.call(server, OpenCredential, name, { timeoutMs: ASK_TIMEOUT_MS }),
        )
        if (!credential || credential.version !== (this.table.all?.get(name) ?? credential).version) continue
        this.credentials.push({ name, credential })
        return this.wake()
      }
    }
    await Promise.all(wanted.slice(0, CREDENTIALS_AT_ONCE).map(ask))
    this.isFetching = false
  }

  private report(status: Status | undefined): void {
    const { httpPort, httpsPort, faults = [] } = status ?? {}
    const fault = faults.slice(0, 3).join(" ") || undefined
    const given = Object.entries({ httpPort, httpsPort, fault }).filter(([, value]) => value !== undefined)
    const facts = given.length > 0 ? Object.fromEntries(given) : undefined
    if (fault && fault !== this.facts?.fault) this.options.onFault(fault)
    if (!same(facts, this.facts)) this.options.onFacts(facts)
    this.facts = facts
  }
}
