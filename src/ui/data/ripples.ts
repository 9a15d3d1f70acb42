import type { Plural, ViewOf } from "../../../domain/kinds.ts"
import type { Reach, View } from "./collection.ts"
import { pluralOf } from "./place.ts"

type Ripple = readonly [Plural | undefined, Reach | false | undefined]

const within =
  (changed: View): Reach =>
  ({ namespace }) =>
    namespace === changed.namespace

const all: Reach = () => true

const RIPPLES: { readonly [Kind in Plural]?: (changed: ViewOf<Kind>) => readonly Ripple[] } = {
  instances: (instance) => [
    [pluralOf(instance.ownerKind), instance.serviceId],
    ["apps", ({ name }) => name === instance.serviceName],
    ["nodes", instance.nodeId],
    ["jobruns", instance.jobRun !== undefined && (({ name }) => name === instance.jobRun)],
    ["volumes", instance.metadata.volumeMounts && within(instance)],
  ],
  // An app is a release seen another way, and the watch sends it as a release only.
  releases: ({ manifest }) => [["apps", manifest?.app !== undefined]],
  jobruns: ({ jobId }) => [["jobs", jobId]],
  functionruns: (run) => [["functions", within(run)]],
  routes: (route) => [["gateways", within(route)]],
  gateways: (gateway) => [["routes", within(gateway)]],
  services: (service) => [
    ["routes", within(service)],
    ["apps", ({ name }) => name === service.name],
    ["namespaces", ({ name }) => name === service.namespace],
  ],
  nodes: () => (["instances", "services", "volumes", "routes"] as const).map((plural) => [plural, all]),
}

/** The rows of other kinds whose views may change with this one. */
export const ripplesOf = (plural: Plural, changed: unknown): readonly Ripple[] =>
  RIPPLES[plural]?.(changed as never) ?? []
