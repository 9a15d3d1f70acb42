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
import type { NodeView } from "../../ports/node-view.ts"
import type { Cancel } from "../../ports/time.ts"
import type { Site } from "./rules.ts"
import { Ruleset } from "./ruleset.ts"

/** Keeps a ruleset in step with a node's view: by changes as a rule, and afresh after a gap. */
export class Hearing {
  subnets: ReadonlyMap<string, SubnetRoute> = new Map()
  private ranges: Ranges | undefined
  private services: ReadonlyMap<string, ServiceEntry> = new Map()
  private endpoints: ReadonlyMap<string, Endpoint> = new Map()
  private readonly instances = new Map<string, Instance>()
  private keepUnknown: boolean | undefined
  private current: Ruleset | undefined

  constructor(private readonly view: NodeView["Service"]) {}

  /** Nothing until the node has its subnet. Once it is another object, the kernel needs all of it. */
  ruleset(): Ruleset | undefined {
    const { ranges, keepUnknown } = this
    const own = this.subnets.get(this.view.nodeId)
    const site = ranges && own && keepUnknown !== undefined ? { ...ranges, own, keepUnknown } : undefined
    if (!same(site, this.current?.site)) this.current = site && this.build(site)
    return this.current
  }

  listen(onNews: (about: "nodes" | "rules") => void): Cancel {
    const { view } = this
    const hear = (isWhole: boolean, about: "nodes" | "rules", apply: (ruleset: Ruleset) => void): void => {
      if (isWhole) this.current = undefined
      if (this.current) apply(this.current)
      onNews(about)
    }
    const stops = [
      view.follow(rangesTopic, (_, all) => {
        this.ranges = all.get(NETWORK)
      }),
      view.follow(subnetsTopic, (_, all) => {
        this.subnets = all
        hear(false, "nodes", (ruleset) => ruleset.setNodes(all.values()))
      }),
      view.follow(servicesTopic, (update, all) => {
        this.services = all
        hear(update.whole, "rules", (ruleset) => ruleset.hearServices(update))
      }),
      view.follow(endpointsTopic, (update, all) => {
        this.endpoints = all
        hear(update.whole, "rules", (ruleset) => ruleset.hearEndpoints(update))
      }),
      view.subscribe((update) => {
        this.keepUnknown = update.keepUnknown
        if (update.whole) this.instances.clear()
        for (const id of update.removed) this.instances.delete(id)
        for (const instance of update.instances) this.instances.set(instance.id, instance)
        hear(update.whole, "rules", (ruleset) => ruleset.hearInstances(update))
      }),
    ]
    return () => {
      for (const stop of stops) stop()
    }
  }

  private build(site: Site): Ruleset {
    const ruleset = new Ruleset(site)
    ruleset.setNodes(this.subnets.values())
    ruleset.hearServices({ items: [...this.services], removed: [] })
    ruleset.hearEndpoints({ items: [...this.endpoints], removed: [] })
    ruleset.hearInstances({ instances: [...this.instances.values()], removed: [] })
    return ruleset
  }
}
