import pLimit from "p-limit"
import { same } from "../../domain/core/same.ts"
import { type RuntimeName, runtimeOf } from "../../domain/instance/template.ts"
import type { NodeViewUpdate } from "../../domain/node/assignments.ts"
import type { InstanceHealthStatus } from "../contract/health.ts"
import type { OutputQuery } from "../contract/output.ts"
import type { NodeView } from "../ports/node-view.ts"
import type { Submit } from "../ports/submit.ts"
import type { Time } from "../ports/time.ts"
import type { Vault } from "../ports/vault.ts"
import { Keeper } from "./keeper.ts"
import type { Lacks, Line, Runtime, RuntimeWatcher } from "./runtime.ts"
import type { Post, Surroundings } from "./surroundings.ts"
import { Waiters } from "./waiters.ts"
import { partsOf, workloadIdOf } from "./workload-id.ts"

export const MAX_STARTS = 8
const MAX_STOPS = 128
const MAX_CHORES = 8
const DRAIN_ATTEMPTS = 3
/** A server can hear of an instance before the instance's node does. */
const ASSIGNMENT_WAIT_MS = 10_000

const RUNTIME_NAMES: readonly RuntimeName[] = ["container", "process"]

export interface RunnerOptions {
  readonly view: NodeView["Service"]
  readonly submit: Submit["Service"]
  readonly time: Time["Service"]
  readonly vault: Vault["Service"]
  readonly runtimes: Readonly<Record<RuntimeName, Runtime>>
  /** Called once every runtime has been probed, and on every change. */
  readonly onAvailability?: (unavailable: Lacks) => void
  readonly withdraw?: Surroundings["withdraw"]
  readonly warn?: (message: string) => void
}

export interface Runner {
  /** Stops and removes every workload, reports each as stopped, and starts nothing from then on. */
  stopWorkloads(): Promise<void>
  output(instanceId: string, query: OutputQuery, signal: AbortSignal): AsyncIterable<readonly Line[]>
  health(instanceId: string): InstanceHealthStatus | undefined
  /** Leaves every workload running. */
  close(): void
}

/** Gives each instance a keeper, and passes on to it what the view and the runtimes say. It does no I/O itself. */
export function makeRunner({ runtimes, onAvailability, warn = () => {}, ...services }: RunnerOptions): Runner {
  const { view, time } = services
  const limits = { starts: pLimit(MAX_STARTS), stops: pLimit(MAX_STOPS), chores: pLimit(MAX_CHORES) }
  const node: Surroundings = { ...services, warn, limits, phase: "unconfirmed", keepUnknown: true }
  const keepers = new Map<string, Keeper>()
  const headcount = new Map<Post, number>()
  const probes = new Map<RuntimeName, Lacks>()
  const waiters = new Waiters()
  let epoch: string | undefined

  const postFor = (runtime: Runtime): Post => ({
    runtime,
    isAvailable: false,
    notify(id, news) {
      const post = keepers.get(id)?.post
      if (post && news === "done") {
        keepers.delete(id)
        headcount.set(post, (headcount.get(post) ?? 0) - 1)
        releaseIfIdle(post)
      }
      waiters.check()
    },
  })
  const posts = { container: postFor(runtimes.container), process: postFor(runtimes.process) }

  function keeperOf(id: string, post: Post): Keeper {
    const known = keepers.get(id)
    if (known) return known
    const keeper = new Keeper(id, post, node)
    keepers.set(id, keeper)
    headcount.set(post, (headcount.get(post) ?? 0) + 1)
    return keeper
  }

  /** Ended instances count, so a replacement never waits for what its predecessor used to be set up again. */
  function releaseIfIdle(post: Post): void {
    if (node.phase === "running" && post.isAvailable && !headcount.get(post)) void post.runtime.release()
  }

  const wakeAll = (): Promise<unknown> => Promise.all(Array.from(keepers.values(), (keeper) => keeper.wake()))

  function apply(update: NodeViewUpdate): void {
    const concernsAll = update.whole || update.keepUnknown !== node.keepUnknown
    if (node.phase === "unconfirmed") node.phase = "running"
    node.keepUnknown = update.keepUnknown
    if (update.epoch !== epoch) for (const keeper of keepers.values()) keeper.beginEpoch()
    epoch = update.epoch
    for (const id of update.whole ? keepers.keys() : update.removed) {
      keepers.get(id)?.assign(undefined)
      void keepers.get(id)?.wake()
    }
    for (const instance of update.instances) {
      const keeper = keeperOf(instance.id, posts[runtimeOf(instance.template)])
      keeper.assign(instance)
      void keeper.wake()
    }
    if (concernsAll) {
      void wakeAll()
      Object.values(posts).forEach(releaseIfIdle)
    }
    waiters.check()
  }

  function noteProbe(name: RuntimeName, lacks: Lacks): void {
    const post = posts[name]
    post.isAvailable = lacks[name] === undefined
    for (const keeper of keepers.values()) {
      if (keeper.post !== post) continue
      keeper.doubt()
      if (post.isAvailable) keeper.hurry()
      void keeper.wake()
    }
    releaseIfIdle(post)
    if (same(probes.get(name), lacks)) return
    probes.set(name, lacks)
    if (isProbed()) onAvailability?.(Object.assign({}, ...probes.values()))
    waiters.check()
  }

  const isProbed = (): boolean => probes.size === RUNTIME_NAMES.length

  const watcherOf = (name: RuntimeName): RuntimeWatcher => ({
    available(ids, lacks = {}) {
      for (const id of ids) keeperOf(partsOf(id).instanceId, posts[name]).doubt(id)
      noteProbe(name, lacks)
    },
    unavailable: (cause) => noteProbe(name, { [name]: cause }),
    changed(id) {
      const keeper = keeperOf(partsOf(id).instanceId, posts[name])
      keeper.doubt(id)
      void keeper.wake()
    },
  })

  const subscriptions = [...RUNTIME_NAMES.map((name) => runtimes[name].watch(watcherOf(name))), view.subscribe(apply)]

  return {
    async stopWorkloads() {
      if (node.phase === "closed") return
      node.phase = "draining"
      await waiters.until(isProbed)
      // A fixed number, since neither a dead engine nor a missing leader may hold up the exit.
      for (let attempt = 0; attempt < DRAIN_ATTEMPTS; attempt++) {
        for (const keeper of keepers.values()) keeper.hurry()
        await Promise.all(Array.from(keepers.values(), (keeper) => keeper.settle()))
      }
      await Promise.all(Object.values(posts).map((post) => post.isAvailable && post.runtime.release()))
    },

    async *output(id, query, signal) {
      await waiters.until(isProbed, signal)
      if (query.task) return yield keepers.get(id)?.stint?.tasks?.outputOf(query.task, query.tail) ?? []
      const startsLater = (): boolean => keepers.get(id)?.isYetToStart(query.initStep) ?? false
      const mustWait = query.follow && (startsLater() || !keepers.has(id))
      if (mustWait) {
        let isOverdue = false
        const cancel = time.after(ASSIGNMENT_WAIT_MS, () => {
          isOverdue = true
          waiters.check()
        })
        await waiters.until(() => keepers.has(id) || isOverdue, signal).finally(cancel)
        await waiters.until(() => !startsLater(), signal)
      }
      const runtime = keepers.get(id)?.post.runtime
      // All that was written during the wait is new to the reader, whatever tail it asked for.
      const asked = mustWait ? { ...query, tail: undefined } : query
      if (runtime && !signal.aborted) yield* runtime.output(workloadIdOf(id, query.initStep), asked, signal)
    },

    health: (id) => keepers.get(id)?.stint?.monitor.status,

    close() {
      node.phase = "closed"
      for (const cancel of subscriptions) cancel()
      void wakeAll()
      waiters.close()
    },
  }
}
