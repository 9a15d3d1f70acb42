import pLimit from "p-limit"
import { type RuntimeName, runtimeOf } from "../../domain/instance/template.ts"
import type { NodeViewUpdate } from "../../domain/node/assignments.ts"
import type { NodeFacts } from "../../domain/node/model.ts"
import type { OutputQuery } from "../contract/output.ts"
import type { NodeView } from "../ports/node-view.ts"
import type { Submit } from "../ports/submit.ts"
import type { Time } from "../ports/time.ts"
import { Keeper, type Post, type Surroundings } from "./keeper.ts"
import type { Line, Runtime, RuntimeWatcher } from "./runtime.ts"
import { Waiters } from "./waiters.ts"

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
  readonly runtimes: Readonly<Record<RuntimeName, Runtime>>
  /** Called once every runtime has been probed, and on every change. */
  readonly onAvailability?: (unavailable: NodeFacts["unavailable"]) => void
}

export interface Runner {
  /** Stops and removes every workload, reports each as stopped, and starts nothing from then on. */
  stopWorkloads(): Promise<void>
  output(instanceId: string, query: OutputQuery, signal: AbortSignal): AsyncIterable<readonly Line[]>
  /** Leaves every workload running. */
  close(): void
}

/** Gives each instance a keeper, and passes on to it what the view and the runtimes say. It does no I/O itself. */
export function makeRunner({ view, submit, time, runtimes, onAvailability }: RunnerOptions): Runner {
  const limits = { starts: pLimit(MAX_STARTS), stops: pLimit(MAX_STOPS), chores: pLimit(MAX_CHORES) }
  const node: Surroundings = { view, submit, time, limits, phase: "unconfirmed", keepUnknown: true }
  const keepers = new Map<string, Keeper>()
  const headcount = new Map<Post, number>()
  const probes = new Map<RuntimeName, string | undefined>()
  const waiters = new Waiters()
  let epoch: string | undefined

  const postFor = (runtime: Runtime): Post => ({
    runtime,
    isAvailable: false,
    notify({ id, post }, news) {
      if (news === "done") {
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

  function noteProbe(name: RuntimeName, cause: string | undefined): void {
    const post = posts[name]
    post.isAvailable = cause === undefined
    for (const keeper of keepers.values()) {
      if (keeper.post !== post) continue
      keeper.doubt()
      if (post.isAvailable) keeper.hurry()
      void keeper.wake()
    }
    releaseIfIdle(post)
    if (probes.has(name) && probes.get(name) === cause) return
    probes.set(name, cause)
    if (isProbed()) onAvailability?.(Object.fromEntries([...probes].filter(([, text]) => text !== undefined)))
    waiters.check()
  }

  const isProbed = (): boolean => probes.size === RUNTIME_NAMES.length

  const watcherOf = (name: RuntimeName): RuntimeWatcher => ({
    available(ids) {
      for (const id of ids) keeperOf(id, posts[name])
      noteProbe(name, undefined)
    },
    unavailable: (cause) => noteProbe(name, cause),
    changed(id) {
      const keeper = keeperOf(id, posts[name])
      keeper.doubt()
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
        await wakeAll()
      }
      await Promise.all(Object.values(posts).map((post) => post.isAvailable && post.runtime.release()))
    },

    async *output(id, query, signal) {
      await waiters.until(isProbed, signal)
      const startsLater = (): boolean => keepers.get(id)?.isYetToStart ?? false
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
      if (runtime && !signal.aborted) yield* runtime.output(id, mustWait ? { follow: true } : query, signal)
    },

    close() {
      node.phase = "closed"
      for (const cancel of subscriptions) cancel()
      void wakeAll()
      waiters.close()
    },
  }
}
