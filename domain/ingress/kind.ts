import { type Envelope, isoTime, keyOf } from "../core/envelope.ts"
import { describe } from "../core/refusal.ts"
import { type Kind, prefixOf } from "../kind.ts"
import type { State } from "../state.ts"
import type { IngressCertStatus } from "./certificates.ts"
import { ApplyGateway, ApplyRoute, DeleteGateway, DeleteRoute, misfitOf } from "./decide.ts"
import { tcpPortOf } from "./expose-spec.ts"
import { GatewaySpec } from "./gateway-spec.ts"
import type { Gateway, Route } from "./model.ts"
import { destinationsOf, RouteSpec } from "./route-spec.ts"
import { gatewayOf, routesOn, sitesOfRoute } from "./sites.ts"
import { type IngressView, viewCertificates, viewIngress } from "./view.ts"

interface Stamps {
  readonly id: string
  readonly generation: number
  readonly createdAt: string
  readonly updatedAt: string
}

export interface GatewayView extends GatewaySpec, Stamps {
  readonly status: "Active" | "Disabled"
  readonly routeCount: number
}

export interface RouteView extends RouteSpec, Stamps {
  readonly status: "Active" | "Disabled" | "Degraded"
  readonly statusMessage?: string
  readonly ingress: IngressView
  readonly ingressCerts: readonly IngressCertStatus[]
}

const stampsOf = ({ id, generation, createdAt, updatedAt }: Envelope): Stamps => ({
  id,
  generation,
  createdAt: isoTime(createdAt),
  updatedAt: isoTime(updatedAt),
})

function deadEndOf(state: State, spec: RouteSpec): string | undefined {
  for (const { service: name, namespace = spec.namespace, port = 0 } of destinationsOf(spec)) {
    if (name === undefined) continue
    const target = { kind: "service", namespace, name }
    const service = state.services.get(keyOf(target))
    if (!service) return `There is no ${describe(target)}.`
    if (!tcpPortOf(service.template.ports, port)) return `The ${describe(target)} has no TCP port ${port}.`
  }
  return undefined
}

function viewRoute(state: State, route: Route): RouteView {
  const { spec } = route
  const gateway = gatewayOf(state, spec)
  const sites = sitesOfRoute(spec, gateway)
  const statusMessage = misfitOf(spec, gateway)?.message ?? deadEndOf(state, spec)
  const isDisabled = spec.enabled === false || gateway?.enabled === false
  return {
    ...spec,
    status: isDisabled ? "Disabled" : statusMessage ? "Degraded" : "Active",
    statusMessage,
    ingress: viewIngress(state, sites),
    ingressCerts: viewCertificates(state, sites),
    ...stampsOf(route),
  }
}

export const gatewayKind: Kind<Gateway, GatewayView> = {
  name: "gateway",
  plural: "gateways",
  aliases: ["gw"],
  namespaced: true,
  table: "gateways",
  find: (state, ref) => state.gateways.get(keyOf(ref)),
  list: (state, namespace, from) => state.gateways.values(prefixOf(namespace), from && keyOf(from)),
  view: (state, gateway) => ({
    ...gateway.spec,
    status: gateway.spec.enabled === false ? "Disabled" : "Active",
    routeCount: routesOn(state, gateway).length,
    ...stampsOf(gateway),
  }),
  cast: { spec: GatewaySpec, command: ApplyGateway.type },
  deletion: DeleteGateway.type,
}

export const routeKind: Kind<Route, RouteView> = {
  name: "route",
  plural: "routes",
  aliases: [],
  namespaced: true,
  table: "routes",
  find: (state, ref) => state.routes.get(keyOf(ref)),
  list: (state, namespace, from) => state.routes.values(prefixOf(namespace), from && keyOf(from)),
  view: viewRoute,
  cast: { spec: RouteSpec, command: ApplyRoute.type },
  deletion: DeleteRoute.type,
}
