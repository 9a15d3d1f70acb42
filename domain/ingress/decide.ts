import * as Result from "effect/Result"
import type { Right } from "../access/model.ts"
import { right } from "../access/rights.ts"
import { keyOf, type Ref, type Target } from "../core/envelope.ts"
import { ConditionFields, RefFields } from "../core/fields.ts"
import { MAX_OBJECT_BYTES } from "../core/limits.ts"
import { existing, writable } from "../core/precondition.ts"
import { describe, type Refusal, refuse } from "../core/refusal.ts"
import { same } from "../core/same.ts"
import { accept, decider } from "../decider.ts"
import { ensureNamespace } from "../namespace/decide.ts"
import type { State } from "../state.ts"
import { refusalOfSecrets, refusalOfSites, rightsToUse } from "./claims.ts"
import { isCertifiable, NOT_CERTIFIABLE } from "./fields-spec.ts"
import { GatewaySpec, HTTP_PORT, HTTPS_PORT, wireOf } from "./gateway-spec.ts"
import { gatewayRefOf, portGroup, secretsOfGateway } from "./model.ts"
import { destinationsOf, RouteSpec } from "./route-spec.ts"
import { acmeHostOf, carriesHttp, covers, gatewayOf, routesOn, sitesOfRoute } from "./sites.ts"

const gatewayTarget = ({ namespace, name }: Ref): Target => ({ kind: "gateway", namespace, name })
const routeTarget = ({ namespace, name }: Ref): Target => ({ kind: "route", namespace, name })

const isOwnPort = ({ port }: { readonly port: number }): boolean => port !== HTTP_PORT && port !== HTTPS_PORT

function refusalOfPorts(state: State, spec: GatewaySpec): Refusal | undefined {
  const taken = spec.ports.filter(isOwnPort).find((ours) =>
    state.gateways
      .within("ingress", portGroup(ours.port))
      .filter((other) => keyOf(other) !== keyOf(spec))
      .flatMap((other) => other.spec.ports)
      .some((theirs) => theirs.port === ours.port && (wireOf(theirs) !== wireOf(ours) || wireOf(ours) === "tcp")),
  )
  return taken && { reason: "Conflict", message: `Port ${taken.port} is taken by another gateway.`, field: "ports" }
}

export const ApplyGateway = decider(
  "ApplyGateway",
  { spec: GatewaySpec, ...ConditionFields },
  {
    from: (state, { spec }) => [
      right(state.gateways.get(keyOf(spec)) ? "update" : "create", "gateways", spec.namespace),
      ...rightsToUse(secretsOfGateway(spec)),
      // It opens a port on every edge node.
      ...(spec.ports.some(isOwnPort) ? [right("privileged", "gateways", spec.namespace)] : []),
    ],
    target: ({ spec }) => gatewayTarget(spec),
    before: (state, { spec }) => ensureNamespace(state, spec.namespace),
    decide: (state, { spec, ifGeneration }, { newId }) =>
      Result.flatMap(writable(state.gateways.get(keyOf(spec)), gatewayTarget(spec), ifGeneration), (current) => {
        if (same(current?.spec, spec)) return accept()
        const sites = routesOn(state, spec).flatMap((route) => sitesOfRoute(route.spec, spec))
        const refusal =
          refusalOfSecrets(state, secretsOfGateway(spec)) ??
          refusalOfPorts(state, spec) ??
          refusalOfSites(state, sites, "hostname")
        if (refusal) return Result.fail(refusal)
        return accept(current ? { type: "GatewayUpdated", spec } : { type: "GatewayCreated", id: newId(), spec })
      }),
  },
)

export const DeleteGateway = decider(
  "DeleteGateway",
  { ...RefFields, ...ConditionFields },
  {
    from: (_, { namespace }) => [right("delete", "gateways", namespace)],
    target: gatewayTarget,
    decide: (state, { namespace, name, ifGeneration }) => {
      const target = gatewayTarget({ namespace, name })
      return Result.flatMap(existing(state.gateways.get(keyOf(target)), target, ifGeneration), () => {
        const [route] = routesOn(state, target)
        if (!route) return accept({ type: "GatewayDeleted", namespace, name })
        const who = route.namespace === namespace ? `route "${route.name}"` : "a route of another namespace"
        return refuse("Conflict", `The ${describe(target)} is used by ${who}.`)
      })
    },
  },
)

/** What of a route its gateway cannot serve. */
export function misfitOf(route: RouteSpec, gateway: GatewaySpec | undefined): Refusal | undefined {
  const invalid = (field: string, message: string): Refusal => ({ reason: "Invalid", message, field })
  if (!gateway)
    return { ...invalid("gateway", `There is no ${describe(gatewayTarget(gatewayRefOf(route)))}.`), reason: "NotFound" }
  const stray = route.hosts?.find((host) => !covers(gateway.hostname, host))
  if (stray) return invalid("hosts", `The gateway serves ${gateway.hostname}, which does not cover ${stray}.`)
  if (route.http?.length && !gateway.ports.some((port) => carriesHttp(port, gateway)))
    return invalid("http", "The gateway has no port that ends HTTP or HTTPS.")
  const streamPorts = gateway.ports.filter((port) => !carriesHttp(port, gateway))
  const portless = route.tcp?.find((rule) => !streamPorts.some(({ port }) => port === rule.port))
  if (portless) return invalid("tcp", `The gateway has no TCP, TLS or passthrough port ${portless.port}.`)
  const sites = sitesOfRoute(route, gateway)
  if (route.hosts?.length && sites.every(({ wire }) => wire === "tcp"))
    return invalid("hosts", "A plain TCP connection names no host, so the route cannot have hosts.")
  if (sites.length * JSON.stringify(route).length > MAX_OBJECT_BYTES)
    return invalid("hosts", "The route, once for each of its hosts and ports, is over the limit of 1 MiB.")
  const unprovable = sites.some(
    ({ tls, host }) => acmeHostOf(tls?.certificate) === host && !(host && isCertifiable(host)),
  )
  return unprovable ? invalid("hosts", `Each of the route's hosts ${NOT_CERTIFIABLE}.`) : undefined
}

/** To route to a service is to publish it, and a fixed address may be the node's own. */
function rightsToRoute(spec: RouteSpec): Right[] {
  const gateway = gatewayRefOf(spec)
  return [
    ...(gateway.namespace === spec.namespace ? [] : [right("use", "gateways", gateway.namespace)]),
    ...destinationsOf(spec).flatMap(({ upstream, namespace = spec.namespace }) => {
      if (upstream) return right("privileged", "routes", spec.namespace)
      return namespace === spec.namespace ? [] : right("update", "services", namespace)
    }),
  ]
}

export const ApplyRoute = decider(
  "ApplyRoute",
  { spec: RouteSpec, ...ConditionFields },
  {
    from: (state, { spec }) => [
      right(state.routes.get(keyOf(spec)) ? "update" : "create", "routes", spec.namespace),
      ...rightsToRoute(spec),
    ],
    target: ({ spec }) => routeTarget(spec),
    before: (state, { spec }) => ensureNamespace(state, spec.namespace),
    decide: (state, { spec, ifGeneration }, { newId }) =>
      Result.flatMap(writable(state.routes.get(keyOf(spec)), routeTarget(spec), ifGeneration), (current) => {
        const gateway = gatewayOf(state, spec)
        const refusal = misfitOf(spec, gateway) ?? refusalOfSites(state, sitesOfRoute(spec, gateway), "hosts")
        if (refusal) return Result.fail(refusal)
        if (!current) return accept({ type: "RouteCreated", id: newId(), spec })
        return same(current.spec, spec) ? accept() : accept({ type: "RouteUpdated", spec })
      }),
  },
)

export const DeleteRoute = decider(
  "DeleteRoute",
  { ...RefFields, ...ConditionFields },
  {
    from: (_, { namespace }) => [right("delete", "routes", namespace)],
    target: routeTarget,
    decide: (state, { namespace, name, ifGeneration }) => {
      const target = routeTarget({ namespace, name })
      return Result.flatMap(existing(state.routes.get(keyOf(target)), target, ifGeneration), () =>
        accept({ type: "RouteDeleted", namespace, name }),
      )
    },
  },
)

export const ingressDeciders = [ApplyGateway, DeleteGateway, ApplyRoute, DeleteRoute]
