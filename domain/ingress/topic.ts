import { keyOf, type Ref } from "../core/envelope.ts"
import { isEdge } from "../node/model.ts"
import type { Topic } from "../node/topic.ts"
import type { Change, State } from "../state.ts"
import { secretGroup, secretsOfExpose, secretsOfGateway } from "./model.ts"
import { acmeCredential, routesOn, type Site, secretUsersOf, sitesOfService, sitesOfStoredRoute } from "./sites.ts"

/** A key is a word and what it names: `service NS/NAME`, `route NS/NAME`, `secret NS/NAME`, `acme HOST` or `cluster`. */
export interface IngressItem {
  readonly sites?: readonly Site[]
  /** Of a credential. The node asks a server for what is in it. */
  readonly version?: string
  readonly thumbprint?: string
  /** The addresses and ranges that an internal gateway admits. */
  readonly insiders?: readonly string[]
}

/** Every edge node has this item, so it also tells a node that it is one. */
export const CLUSTER_ITEM = "cluster"

const sourceKey = (kind: string, ref: Ref): string => `${kind} ${keyOf(ref)}`

function keysTouchedBy(change: Change, state: State): string[] {
  switch (change.kind) {
    case "services": {
      const { before, after } = change
      if (before?.policy?.expose === after?.policy?.expose && before?.deletedAt === after?.deletedAt) return []
      const uses = [before, after].flatMap((one) =>
        one?.policy?.expose ? secretsOfExpose(one.policy.expose, one.namespace) : [],
      )
      return before?.policy?.expose || after?.policy?.expose ? [`service ${change.id}`, ...uses.map(secretGroup)] : []
    }
    case "gateways":
      return [change.before, change.after].flatMap((one) =>
        one
          ? [
              ...routesOn(state, one).map((route) => sourceKey("route", route)),
              ...secretsOfGateway(one.spec).map(secretGroup),
            ]
          : [],
      )
    case "routes":
      return [`route ${change.id}`]
    case "secrets":
      return change.after && secretUsersOf(state, change.after).length === 0 ? [] : [`secret ${change.id}`]
    case "certificates":
      return [acmeCredential(change.id)]
    case "nodes":
      return change.before?.address === change.after?.address ? [] : [CLUSTER_ITEM]
    default:
      return []
  }
}

const withSites = (sites: readonly Site[]): IngressItem | undefined => {
  const enabled = sites.filter((site) => site.enabled)
  return enabled.length > 0 ? { sites: enabled } : undefined
}

function itemOf(state: State, key: string): IngressItem | undefined {
  const [kind, name = ""] = key.split(" ")
  switch (kind) {
    case "service":
      return withSites(sitesOfService(state.services.get(name)))
    case "route":
      return withSites(sitesOfStoredRoute(state, state.routes.get(name)))
    case "secret": {
      const secret = state.secrets.get(name)
      // What the node is given of it depends on what it is used as.
      const uses = [...new Set(secret ? secretUsersOf(state, secret).map(({ as }) => as) : [])].sort()
      return secret && uses.length > 0 ? { version: `${secret.id} ${secret.generation} ${uses}` } : undefined
    }
    case "acme": {
      const certificate = state.certificates.get(name)
      return certificate && { version: certificate.issued?.issuedAt.toString(), thumbprint: certificate.thumbprint }
    }
    default:
      return { insiders: Array.from(state.nodes.values(), ({ address }) => address) }
  }
}

function* keysIn(state: State): Generator<string> {
  yield CLUSTER_ITEM
  for (const service of state.services.sorted("ingress", "host ")) {
    yield sourceKey("service", service)
    if (service.policy?.expose) yield* secretsOfExpose(service.policy.expose, service.namespace).map(secretGroup)
  }
  for (const { spec } of state.gateways.values()) yield* secretsOfGateway(spec).map(secretGroup)
  for (const route of state.routes.values()) yield sourceKey("route", route)
  for (const { host } of state.certificates.values()) yield acmeCredential(host)
}

/** The one routing table, for edge nodes. */
export const ingressTopic: Topic<IngressItem> = {
  name: "ingress",
  watches: ["services", "gateways", "routes", "secrets", "certificates", "nodes"],
  reaches: isEdge,
  touchedBy: (change, state) => keysTouchedBy(change, state).map((key) => ({ key })),
  keys: (state) => new Set(keysIn(state)),
  item: itemOf,
}
