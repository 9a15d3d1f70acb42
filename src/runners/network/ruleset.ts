import { isLive } from "../../../domain/instance/model.ts"
import type { Endpoint, ServiceEntry, SubnetRoute } from "../../../domain/network/topics.ts"
import type { NodeViewUpdate } from "../../../domain/node/assignments.ts"
import type { TopicUpdate } from "../../../domain/node/topic.ts"
import { Balancer } from "./balancer.ts"
import { Residents } from "./residents.ts"
import { declareRules, type Site } from "./rules.ts"
import { NftTable } from "./table.ts"

/** Turns what a node hears into the contents of its table. It does no I/O. Each update is taken as a change. */
export class Ruleset {
  readonly table = new NftTable()
  readonly balancer: Balancer
  private readonly endpoints = new Map<string, Endpoint>()
  private readonly residents = new Residents(this.table, this.endpoints)

  constructor(readonly site: Site) {
    declareRules(this.table, site)
    this.balancer = new Balancer(this.table, site.own.nodeId)
  }

  setNodes(routes: Iterable<SubnetRoute>): void {
    for (const set of ["members", "gateways"]) this.table.empty(set)
    for (const { address, gateway } of routes) {
      this.table.put("members", address)
      this.table.put("gateways", gateway)
    }
  }

  hearServices({ items, removed }: Omit<TopicUpdate<ServiceEntry>, "whole">): void {
    for (const key of removed) this.balancer.setService(key, undefined)
    for (const [key, entry] of items) this.balancer.setService(key, entry)
  }

  /** Those that have ended go first, here and below: a newcomer may have the address or port of one. */
  hearEndpoints({ items, removed }: Omit<TopicUpdate<Endpoint>, "whole">): void {
    for (const id of removed) this.setEndpoint(id, undefined)
    for (const [id, endpoint] of items) this.setEndpoint(id, endpoint)
  }

  hearInstances({ instances, removed }: Pick<NodeViewUpdate, "instances" | "removed">): void {
    for (const id of removed) this.residents.evict(id)
    for (const instance of instances) if (!isLive(instance)) this.residents.evict(instance.id)
    for (const instance of instances) this.residents.admit(instance)
  }

  private setEndpoint(id: string, after: Endpoint | undefined): void {
    const before = this.endpoints.get(id)
    if (after) this.endpoints.set(id, after)
    else this.endpoints.delete(id)
    this.balancer.replaceEndpoint(before, after)
    this.residents.replaceEndpoint(before, after)
  }
}
