import type { NetworkPolicy, Peer } from "../../domain/network/policy-spec.ts"
import type { ViewOf } from "../client/index.ts"
import { type Column, labelsText } from "./table.ts"

/** A service's policy, under the service's name. */
export type Policy = NetworkPolicy & Pick<ViewOf<"services">, "name" | "namespace" | "labels">

export const policiesOf = (services: readonly ViewOf<"services">[]): Policy[] =>
  services.flatMap(({ name, namespace, labels, networkPolicy }) =>
    networkPolicy?.ingress || networkPolicy?.egress ? { name, namespace, labels, ...networkPolicy } : [],
  )

function peerText({ cidr, service, namespace, serviceSelector }: Peer): string {
  const services = `${service ?? ""}${serviceSelector ? `{${labelsText(serviceSelector)}}` : ""}` || "*"
  return cidr ?? (namespace ? `${namespace}/${services}` : services)
}

const ruleText = (peers: readonly Peer[], ports: readonly string[] = []): string =>
  `${peers.map(peerText).join(",")}${ports.length > 0 ? ` on ${ports.join(",")}` : ""}`

const directionText = (rules: readonly string[] | undefined): string => (rules ? rules.join("; ") || "none" : "any")

export const POLICY_COLUMNS: readonly Column<Policy>[] = [
  ["SERVICE", ({ name }) => name],
  ["FROM", ({ ingress }) => directionText(ingress?.map(({ from, ports }) => ruleText(from, ports)))],
  ["TO", ({ egress }) => directionText(egress?.map(({ to, ports }) => ruleText(to, ports)))],
]
