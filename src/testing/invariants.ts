import { groupBy } from "effect/Array"
import { keyOf } from "../../domain/core/envelope.ts"
import { type Instance, isLive } from "../../domain/instance/model.ts"
import { ownerRowOf } from "../../domain/instance/owners.ts"
import { portsHeldBy } from "../../domain/network/leases.ts"
import { FIRST_OFFSET, NETWORK } from "../../domain/network/model.ts"
import type { State } from "../../domain/state.ts"
import { holdersOf } from "../../domain/volume/lookup.ts"
import { isExclusive } from "../../domain/volume/model.ts"

const repeated = (values: readonly string[]): string[] =>
  Object.entries(groupBy(values, (value) => value)).flatMap(([value, group]) => (group.length > 1 ? [value] : []))

function addressViolations(state: State): string[] {
  const services = [...state.services.values()]
  const addresses = [...state.vips.values(), ...state.freeVips.values()].map(({ address }) => address)
  const given = (state.network.get(NETWORK)?.next ?? FIRST_OFFSET) - FIRST_OFFSET
  return [
    ...repeated(addresses).map((address) => `VIP ${address} is held twice`),
    ...services.filter(({ id }) => !state.vips.get(id)).map((service) => `service ${keyOf(service)} has no VIP`),
    ...(state.vips.size > services.length ? ["a VIP has outlived its service"] : []),
    ...(addresses.length === given ? [] : [`${given} VIPs were given out, and ${addresses.length} are accounted for`]),
  ]
}

function leaseViolations(state: State): string[] {
  const leased = [...state.instances.values()].filter((one) => isLive(one) && state.subnets.get(one.nodeId ?? ""))
  const addresses = [...leased, ...state.freeAddresses.values()].flatMap(({ address }) => address ?? [])
  const given = [...state.subnets.values()].reduce((sum, { next }) => sum + next - FIRST_OFFSET, 0)
  return [
    ...repeated(addresses).map((address) => `address ${address} is held twice`),
    ...(addresses.length === given
      ? []
      : [`${given} addresses were given out, and ${addresses.length} are accounted for`]),
  ]
}

function instanceViolations(state: State): string[] {
  const instances = [...state.instances.values()]
  const live = instances.filter(isLive)
  const isOrphan = (instance: Instance): boolean => ownerRowOf(state, instance)?.id !== instance.owner.id
  const slots = Object.values(groupBy(live, ({ owner, ordinal }) => `${owner.id} ${ordinal}`))
  const ports = live.flatMap((one) => (one.nodeId ? portsHeldBy(one).map((port) => `${port} of ${one.nodeId}`) : []))
  return [
    ...instances.filter(isOrphan).map(({ name, owner }) => `instance ${name} has outlived its ${owner.kind}`),
    ...slots
      .filter((slot) => slot.length > 1 && slot.some(({ template }) => template.atMostOne))
      .map(([{ name }]) => `at-most-one instance ${name} shares its ordinal`),
    ...repeated(ports).map((port) => `port ${port} is taken twice`),
  ]
}

const volumeViolations = (state: State): string[] =>
  [...state.volumes.values()]
    .filter((volume) => isExclusive(volume) && holdersOf(state, volume).length > 1)
    .map((volume) => `ReadWriteOnce volume ${keyOf(volume)} has two holders`)

/** What must never be true of any state. It reads every row, so it is for tests. */
export const violationsIn = (state: State): string[] => [
  ...addressViolations(state),
  ...leaseViolations(state),
  ...instanceViolations(state),
  ...volumeViolations(state),
  ...[...state.services.values()]
    .filter(({ namespace }) => !state.namespaces.get(namespace))
    .map((service) => `service ${keyOf(service)} has outlived its namespace`),
]
