import { setImmediate } from "node:timers/promises"
import { chunksOf } from "effect/Array"
import { same } from "../../../domain/core/same.ts"
import type { Instance } from "../../../domain/instance/model.ts"
import { NETWORK } from "../../../domain/network/model.ts"
import {
  type Endpoint,
  endpointsTopic,
  type Ranges,
  rangesTopic,
  type ServiceEntry,
  type SubnetRoute,
  servicesTopic,
  subnetsTopic,
} from "../../../domain/network/topics.ts"
import type { TopicUpdate } from "../../../domain/node/topic.ts"
import type { NodeView } from "../../ports/node-view.ts"
import type { Cancel } from "../../ports/time.ts"
import type { Site } from "./rules.ts"
import { Ruleset } from "./ruleset.ts"

const SLICE_MS = 5
const ITEMS_PER_STEP = 50

type Step = (ruleset: Ruleset) => void

const stepsOf = <Item>(items: readonly Item[], take: (ruleset: Ruleset, some: Item[]) => void): Step[] =>
  chunksOf(items, ITEMS_PER_STEP).map((some) => (ruleset) => take(ruleset, some))

const serviceSteps = ({ items, removed }: Omit<TopicUpdate<ServiceEntry>, "whole">): Step[] => [
  ...stepsOf(removed, (ruleset, some) => ruleset.hearServices({ items: [], removed: some })),
  ...stepsOf(items, (ruleset, some) => ruleset.hearServices({ items: some, removed: [] })),
]

const endpointSteps = ({ items, removed }: Omit<TopicUpdate<Endpoint>, "whole">): Step[] => [
  ...stepsOf(removed, (ruleset, some) => ruleset.hearEndpoints({ items: [], removed: some })),
  ...stepsOf(items, (ruleset, some) => ruleset.hearEndpoints({ items: some, removed: [] })),
]

/** A node has few of its own. */
const instanceSteps = (update: Parameters<Ruleset["hearInstances"]>[0]): Step[] => [
  (ruleset) => ruleset.hearInstances(update),
]

/** Keeps a ruleset in step with a node's view: by changes as a rule, and afresh after a gap. */
export class Hearing {
  subnets: ReadonlyMap<string, SubnetRoute> = new Map()
  private ranges: Ranges | undefined
  private services: ReadonlyMap<string, ServiceEntry> = new Map()
  private endpoints: ReadonlyMap<string, Endpoint> = new Map()
  private readonly instances = new Map<string, Instance>()
  private keepUnknown: boolean | undefined
  private current: Ruleset | undefined
  /** What it has yet to take in. A whole cluster at once would hold up the node. */
  private backlog: Step[] = []

  constructor(private readonly view: NodeView["Service"]) {}

  /** Nothing until the node has its subnet. */
  site(): Site | undefined {
    const { ranges, keepUnknown } = this
    const own = this.subnets.get(this.view.nodeId)
    return ranges && own && keepUnknown !== undefined ? { ...ranges, own, keepUnknown } : undefined
  }

  /** With all that has been heard. Once it is another object, the kernel needs all of it. */
  async ruleset(): Promise<Ruleset | undefined> {
    for (; ; await setImmediate()) {
      const site = this.site()
      if (!site) return undefined
      if (!this.current || !same(site, this.current.site)) this.current = this.begin(site)
      const pauseAt = performance.now() + SLICE_MS
      while (this.backlog.length > 0 && performance.now() < pauseAt) this.backlog.shift()?.(this.current)
      if (this.backlog.length === 0) return this.current
    }
  }

  listen(onNews: (about: "nodes" | "rules") => void): Cancel {
    const { view } = this
    const hear = (isWhole: boolean, about: "nodes" | "rules", steps: () => Step[]): void => {
      if (isWhole) this.current = undefined
      if (this.current) this.backlog.push(...steps())
      onNews(about)
    }
    const stops = [
      view.follow(rangesTopic, (_, all) => {
        this.ranges = all.get(NETWORK)
      }),
      view.follow(subnetsTopic, (_, all) => {
        this.subnets = all
        hear(false, "nodes", () => [(ruleset) => ruleset.setNodes(all.values())])
      }),
      view.follow(servicesTopic, (update, all) => {
        this.services = all
        hear(update.whole, "rules", () => serviceSteps(update))
      }),
      view.follow(endpointsTopic, (update, all) => {
        this.endpoints = all
        hear(update.whole, "rules", () => endpointSteps(update))
      }),
      view.subscribe((update) => {
        this.keepUnknown = update.keepUnknown
        if (update.whole) this.instances.clear()
        for (const id of update.removed) this.instances.delete(id)
        for (const instance of update.instances) this.instances.set(instance.id, instance)
        hear(update.whole, "rules", () => instanceSteps(update))
      }),
    ]
    return () => {
      for (const stop of stops) stop()
    }
  }

  private begin(site: Site): Ruleset {
    this.backlog = [
      (ruleset) => ruleset.setNodes(this.subnets.values()),
      ...serviceSteps({ items: [...this.services], removed: [] }),
      ...endpointSteps({ items: [...this.endpoints], removed: [] }),
      ...instanceSteps({ instances: [...this.instances.values()], removed: [] }),
    ]
    return new Ruleset(site)
  }
}
