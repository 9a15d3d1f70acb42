import { isSilent, type Node, ROLE_LABEL } from "../node/model.ts"
import type { Service } from "../service/model.ts"
import type { State } from "../state.ts"
import { type IngressCertStatus, viewCertificate } from "./certificates.ts"
import { HTTP_PORT, HTTPS_PORT } from "./gateway-spec.ts"
import { acmeHostsOf, pathOf, type Site, sitesOfService, stemOf } from "./sites.ts"

/** Where an `expose` or a route is reached, or why it is not. */
export interface IngressView {
  readonly urls: readonly string[]
  readonly warning?: string
  /** No edge node has said yet that it listens. */
  readonly isStarting?: true
}

export const edgeNodesIn = (state: State): Node[] => state.nodes.within("edge", "")

function urlsOf({ wire, port, host, http }: Site, edge: Node | undefined): string[] {
  const listening = edge?.facts?.ingress
  const actual = (port === HTTP_PORT ? listening?.httpPort : port === HTTPS_PORT ? listening?.httpsPort : port) ?? port
  const scheme = !http ? wire : wire === "tls" ? "https" : "http"
  const isImplied = http && actual === (wire === "tls" ? HTTPS_PORT : HTTP_PORT)
  const address = edge?.address.includes(":") ? `[${edge.address}]` : (edge?.address ?? "*")
  const origin = `${scheme}://${host || address}${isImplied ? "" : `:${actual}`}`
  return http?.filter(({ enabled }) => enabled !== false).map((rule) => origin + stemOf(pathOf(rule))) ?? [origin]
}

function warningOf(state: State, edges: readonly Node[]): string | undefined {
  const candidate = state.nodes.size === 1 ? state.nodes.first()?.name : "NODE"
  if (edges.length === 0)
    return `No node runs ingress. Give one the role: rune node label ${candidate} ${ROLE_LABEL}=edge`
  if (edges.every(isSilent)) return "Every edge node is silent."
  const faulty = edges.find(({ facts }) => facts?.ingress?.fault)
  return faulty && `On node ${faulty.name}: ${faulty.facts?.ingress?.fault}`
}

export function viewIngress(state: State, sites: readonly Site[]): IngressView {
  const edges = edgeNodesIn(state)
  const reached = sites.filter(({ enabled, securedBy }) => enabled && !securedBy)
  const urls = [...new Set(reached.flatMap((site) => urlsOf(site, edges[0])))]
  const warning = warningOf(state, edges)
  const isStarting = urls.length > 0 && !warning && !edges.some(({ facts }) => facts?.ingress)
  return { urls, warning, ...(isStarting && { isStarting }) }
}

export const viewCertificates = (state: State, sites: readonly Site[]): IngressCertStatus[] =>
  acmeHostsOf(sites).map((host) => viewCertificate(state, host))

export interface Exposure {
  readonly ingress?: IngressView
  readonly ingressCert?: IngressCertStatus
}

export function exposureOf(state: State, service: Service): Exposure {
  const sites = sitesOfService(service)
  return { ingress: viewIngress(state, sites), ingressCert: viewCertificates(state, sites)[0] }
}
