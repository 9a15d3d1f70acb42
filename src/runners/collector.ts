import pLimit from "p-limit"
import type { RuntimeName } from "../../domain/instance/template.ts"
import { messageOf } from "../contract/thrown.ts"
import type { LogSink, Origin, Portion } from "../ports/logs.ts"
import type { NodeView } from "../ports/node-view.ts"
import { type Cancel, sleep, type Time } from "../ports/time.ts"
import type { Runtime } from "./runtime.ts"
import { partsOf } from "./workload-id.ts"

/** Following waits this long, so that it does not compete with a burst of starts. */
const FOLLOW_AFTER_MS = 250
const RETRY_MS = 2_000
const DRAIN_TIMEOUT_MS = 60_000
const CATCH_UPS_AT_ONCE = 4

export interface Tapping {
  /** From an earlier portion. Without it, reading begins with the first line. */
  readonly position: string | undefined
  /** Go on until the workload ends. */
  readonly follow: boolean
  readonly signal: AbortSignal
}

export interface Tapped extends Runtime {
  /** A workload's output, each line once however often reading is broken off. It throws when reading fails. */
  tap(workloadId: string, tapping: Tapping): AsyncIterable<Portion>
}

export interface CollectorOptions {
  readonly sink: LogSink
  readonly view: NodeView["Service"]
  readonly time: Time["Service"]
  readonly warn: (message: string) => void
}

interface Reading {
  readonly stop: AbortController
  readonly done: Promise<void>
}

/** Copies workloads' output to the sink as it comes, and what is left of it before a workload is removed. */
export class Collector {
  private readonly origins = new Map<string, Origin>()
  private readonly readings = new Map<string, Reading>()
  /** Those that were found before the view said whose they are. */
  private readonly strangers = new Map<string, Tapped>()
  private readonly catchUps = pLimit(CATCH_UPS_AT_ONCE)
  /** The runtimes that are yet to be probed, and the workloads whose earlier output is yet to be read. */
  private behind = 0
  private readonly unsubscribe: Cancel
  private isClosed = false

  constructor(private readonly options: CollectorOptions) {
    this.unsubscribe = options.view.subscribe(({ instances }) => {
      for (const { id, namespace, name, owner } of instances)
        if (!this.origins.has(id)) this.origins.set(id, { namespace, service: owner.name, instance: name })
      for (const [id, runtime] of this.strangers) if (this.origins.has(partsOf(id).instanceId)) this.adopt(id, runtime)
    })
  }

  around(runtimes: Readonly<Record<RuntimeName, Tapped>>): Record<RuntimeName, Runtime> {
    return { container: this.wrap(runtimes.container), process: this.wrap(runtimes.process) }
  }

  close(): void {
    this.isClosed = true
    this.unsubscribe()
    for (const { stop } of this.readings.values()) stop.abort()
  }

  private wrap(runtime: Tapped): Runtime {
    const probed = this.fallBehind()
    return {
      ...runtime,
      watch: (watcher) =>
        runtime.watch({
          ...watcher,
          available: (ids, lacks) => {
            for (const id of ids) this.adopt(id, runtime)
            probed()
            watcher.available(ids, lacks)
          },
          unavailable: (cause) => {
            probed()
            watcher.unavailable(cause)
          },
        }),
      start: async (instance, launch) => {
        const started = await runtime.start(instance, launch)
        void this.replace(instance.id, (signal) => this.follow(instance.id, runtime, signal))
        return started
      },
      remove: async (id) => {
        await this.drain(id, runtime)
        const removed = await runtime.remove(id)
        // Removal trims a process's file, and a restart in place goes on from its new end.
        await this.drain(id, runtime)
        return removed
      },
      forget: async (id) => {
        await this.drain(id, runtime)
        await this.options.sink.end(id)
        this.origins.delete(id)
        this.strangers.delete(id)
        return runtime.forget(id)
      },
    }
  }

  /** Until the function that it gives is first called. */
  private fallBehind(): () => void {
    const { sink } = this.options
    let isCounted = true
    this.behind += 1
    sink.isCaughtUp = false
    return () => {
      if (isCounted) this.behind -= 1
      isCounted = false
      sink.isCaughtUp = this.behind === 0
    }
  }

  private adopt(id: string, runtime: Tapped): void {
    this.strangers.delete(id)
    const caughtUp = this.fallBehind()
    void this.replace(id, async (signal) => {
      await this.catchUps(() => this.read(id, runtime, false, signal)).finally(caughtUp)
      await this.follow(id, runtime, signal)
    })
  }

  private drain(id: string, runtime: Tapped): Promise<void> {
    return this.replace(id, () => this.read(id, runtime, false, AbortSignal.timeout(DRAIN_TIMEOUT_MS)).then(() => {}))
  }

  private async follow(id: string, runtime: Tapped, signal: AbortSignal): Promise<void> {
    const stopped = new Promise((resolve) => signal.addEventListener("abort", resolve))
    for (let waitMs = FOLLOW_AFTER_MS; !signal.aborted; waitMs = RETRY_MS) {
      await Promise.race([sleep(this.options.time, waitMs), stopped])
      if (await this.read(id, runtime, true, signal)) return
    }
  }

  /** A workload has one reader at a time. */
  private replace(id: string, work: (signal: AbortSignal) => Promise<void>): Promise<void> {
    const [earlier, stop] = [this.readings.get(id), new AbortController()]
    earlier?.stop.abort()
    const done = Promise.resolve(earlier?.done).then(async () => {
      if (this.isClosed) stop.abort()
      await work(stop.signal)
      if (this.readings.get(id)?.stop === stop) this.readings.delete(id)
    })
    this.readings.set(id, { stop, done })
    return done
  }

  /** Says whether nothing went wrong. What it has read is then on disk. */
  private async read(id: string, runtime: Tapped, follow: boolean, signal: AbortSignal): Promise<boolean> {
    const { sink, warn } = this.options
    if (signal.aborted) return true
    try {
      const place = await sink.placeOf(id)
      const origin = place?.origin ?? this.origins.get(partsOf(id).instanceId)
      if (!origin) this.strangers.set(id, runtime)
      else
        for await (const portion of runtime.tap(id, { position: place?.position, follow, signal }))
          await sink.append(id, origin, portion)
      await sink.placeOf(id)
      return true
    } catch (error) {
      if (!follow)
        warn(`Some output of ${this.origins.get(id)?.instance ?? id} may not be searchable: ${messageOf(error)}`)
      return false
    }
  }
}
