import { type Instance, isLive } from "../../../domain/instance/model.ts"
import { targetPortOf } from "../../../domain/instance/template.ts"
import type { Endpoint } from "../../../domain/network/topics.ts"
import { isLoopback } from "../../contract/address.ts"
import { publicationOf } from "../launch.ts"
import { addressesOf, type Chain, chainsFor, type Group, membershipOf, socketsOf } from "./policy-rules.ts"
import type { NftTable } from "./table.ts"

type Element = readonly [set: string, key: string, value?: string]

interface Resident {
  readonly chains: readonly Chain[]
  readonly elements: readonly Element[]
}

/** Docker would relay a neighbour's connection to a published port in the node's name, which policy lets in. */
const publishedBy = (instance: Instance): Element[] =>
  (instance.template.ports ?? []).flatMap((declared): Element[] => {
    const { host, port } = publicationOf(instance, declared)
    return port === undefined || isLoopback(host)
      ? []
      : [["published", `${declared.protocol} . ${port}`, `${instance.address} . ${targetPortOf(declared)}`]]
  })

function residentOf(instance: Instance, address: string): Resident {
  const { ingress, egress } = chainsFor(instance)
  const elements: Element[] = [
    ["residents", address],
    ["hairpins", `${address} . ${address}`],
  ]
  if (ingress) elements.push(["ingress_policies", address, `jump ${ingress.name}`], ...publishedBy(instance))
  if (egress) elements.push(["egress_policies", address, `jump ${egress.name}`])
  return { chains: [ingress, egress].filter((chain) => chain !== undefined), elements }
}

/** Keeps this node's containers in a table, with their policies and the peers that those select. */
export class Residents {
  private readonly residents = new Map<string, Resident>()
  private readonly groups = new Map<string, Group>()
  /** How many share each chain and group. */
  private readonly users = new Map<string, number>()

  constructor(
    private readonly table: NftTable,
    private readonly endpoints: ReadonlyMap<string, Endpoint>,
  ) {}

  /** An instance's address and policy never change. */
  admit(instance: Instance): void {
    const { id, address } = instance
    if (!address || !isLive(instance) || this.residents.has(id)) return
    const resident = residentOf(instance, address)
    this.residents.set(id, resident)
    for (const chain of resident.chains) if (this.count(chain, 1) === 1) this.declare(chain)
    for (const element of resident.elements) this.table.put(...element)
  }

  evict(id: string): void {
    const { chains = [], elements = [] } = this.residents.get(id) ?? {}
    this.residents.delete(id)
    for (const [set, key] of elements) this.table.remove(set, key)
    for (const chain of chains) if (this.count(chain, -1) === 0) this.undeclare(chain)
  }

  replaceEndpoint(before: Endpoint | undefined, after: Endpoint | undefined): void {
    for (const group of this.groups.values()) {
      if (before) for (const [set, key] of membershipOf(group, before)) this.table.remove(set, key)
      if (after) this.enrol(group, after)
    }
  }

  private enrol(group: Group, endpoint: Endpoint): void {
    for (const [set, key] of membershipOf(group, endpoint)) this.table.put(set, key)
  }

  private declare({ name, rules, groups }: Chain): void {
    for (const group of groups) {
      if (this.count(group, 1) > 1) continue
      this.groups.set(group.name, group)
      this.table.declare(`set ${addressesOf(group)}`, ["type ipv4_addr"])
      this.table.declare(`set ${socketsOf(group)}`, ["type ipv4_addr . inet_proto . inet_service"])
      for (const endpoint of this.endpoints.values()) this.enrol(group, endpoint)
    }
    this.table.declare(`chain ${name}`, rules)
  }

  private undeclare({ name, groups }: Chain): void {
    this.table.undeclare(`chain ${name}`)
    for (const group of groups) {
      if (this.count(group, -1) > 0) continue
      this.groups.delete(group.name)
      for (const set of [addressesOf(group), socketsOf(group)]) {
        this.table.empty(set)
        this.table.undeclare(`set ${set}`)
      }
    }
  }

  private count({ name }: Chain | Group, step: 1 | -1): number {
    const users = (this.users.get(name) ?? 0) + step
    if (users === 0) this.users.delete(name)
    else this.users.set(name, users)
    return users
  }
}
