import { keyOf } from "../../domain/core/envelope.ts"
import type { Endpoint, ServiceEntry } from "../../domain/network/topics.ts"
import type { Items, Line, TopicLine } from "./protocol.ts"

/** A map of items that also finds them by the groups that each is in. */
class Grouped<Item> extends Map<string, Item> {
  private readonly groups = new Map<string, Set<Item>>()

  constructor(
    private readonly groupsOf: (item: Item) => readonly string[] = () => [],
    private readonly onChange: (item: Item) => void = () => {},
  ) {
    super()
  }

  override set(key: string, item: Item): this {
    this.delete(key)
    for (const group of this.groupsOf(item)) this.groups.set(group, (this.groups.get(group) ?? new Set()).add(item))
    this.onChange(item)
    return super.set(key, item)
  }

  override delete(key: string): boolean {
    const item = this.get(key)
    if (item === undefined) return false
    for (const group of this.groupsOf(item)) {
      const members = this.groups.get(group)
      if (members?.delete(item) && members.size === 0) this.groups.delete(group)
    }
    this.onChange(item)
    return super.delete(key)
  }

  hasGroup(group: string): boolean {
    return this.groups.has(group)
  }

  within(group: string): Item[] {
    return [...(this.groups.get(group) ?? [])]
  }
}

const serviceKeyOf = ({ namespace, owner }: Endpoint): string => `${namespace}/${owner.name}`

/** The edge process's copy of the node's topics. */
export class Catalog {
  readonly topics: { readonly [Name in keyof Items]: Grouped<Items[Name]> }

  /** `onServiceChange` hears the key of a service whose entry or endpoints have changed. */
  constructor(onServiceChange: (key: string) => void = () => {}) {
    this.topics = {
      ingress: new Grouped(),
      ranges: new Grouped(),
      services: new Grouped<ServiceEntry>(
        ({ namespace, name, aliases }) => [
          `/${namespace}`,
          ...[name, ...aliases].map((one) => `${one.toLowerCase()}.${namespace}`),
        ],
        (service) => onServiceChange(keyOf(service)),
      ),
      endpoints: new Grouped<Endpoint>(
        (endpoint) => [
          ...(endpoint.runtime === "container" ? [endpoint.address] : []),
          ...(endpoint.ready && endpoint.owner.kind === "service" ? [serviceKeyOf(endpoint)] : []),
        ],
        (endpoint) => onServiceChange(serviceKeyOf(endpoint)),
      ),
    }
  }

  apply({ topic, whole, items, removed }: TopicLine): void {
    const map: Map<string, unknown> = this.topics[topic]
    for (const key of whole ? [...map.keys()] : removed) map.delete(key)
    for (const [key, item] of items) map.set(key, item)
  }

  lines(): Line[] {
    return Object.entries(this.topics).map(
      ([topic, map]) => ({ topic, whole: true, items: [...map], removed: [] }) as Line,
    )
  }

  /** The service of `name.namespace`, or else those that have it as an alias. */
  servicesNamed(name: string): ServiceEntry[] {
    const all = name.startsWith("/") ? [] : this.topics.services.within(name)
    const own = all.filter((service) => `${service.name}.${service.namespace}` === name)
    return own.length > 0 ? own : all
  }

  hasNamespace(namespace: string): boolean {
    return this.topics.services.hasGroup(`/${namespace}`)
  }

  /** Those on silent nodes count only when there are no others. */
  readyEndpointsOf(serviceKey: string, isUsable: (endpoint: Endpoint) => boolean = () => true): Endpoint[] {
    const ready = this.topics.endpoints.within(serviceKey).filter(isUsable)
    const heard = ready.filter(({ silent }) => !silent)
    return heard.length > 0 ? heard : ready
  }

  hasOwnResolvers(address: string): boolean {
    return this.topics.endpoints.within(address).some(({ onOverlay, hasResolvers }) => onOverlay && hasResolvers)
  }

  /** The namespace of the container that has this address. */
  namespaceAt(address: string): string | undefined {
    return this.topics.endpoints.within(address).find(({ onOverlay }) => onOverlay)?.namespace
  }
}
