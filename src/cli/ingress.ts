import { setTimeout as sleep } from "node:timers/promises"
import type { Target } from "../../domain/core/envelope.ts"
import { titleOf } from "../../domain/core/title.ts"
import type { IngressCertStatus } from "../../domain/ingress/certificates.ts"
import type { IngressView } from "../../domain/ingress/view.ts"
import type { Client, Point, ViewOf } from "../client/index.ts"
import { type Format, note, print } from "./output.ts"
import type { Column } from "./table.ts"
import { unlessMissing } from "./waiting.ts"

const MAX_TOLD = 50
const START_POLL_MS = 50
const START_POLLS = 200

/** An exposed service or a route. */
export interface Ingress extends Target, IngressView {
  readonly certificates: readonly IngressCertStatus[]
}

type Source = ViewOf<"services" | "routes">

export const ingressesIn = (views: readonly Source[]): Ingress[] =>
  views.flatMap((view) => {
    const { namespace, name, ingress } = view
    const isRoute = "ingressCerts" in view
    const certificates = isRoute ? view.ingressCerts : view.ingressCert ? [view.ingressCert] : []
    return ingress ? { kind: isRoute ? "route" : "service", namespace, name, ...ingress, certificates } : []
  })

export async function listIngresses(
  client: Client,
  options: {
    readonly allNamespaces?: boolean
    readonly labels?: string
    readonly stale?: boolean
    readonly at?: Point
  },
): Promise<Ingress[]> {
  return ingressesIn((await Promise.all([client.list("services", options), client.list("routes", options)])).flat())
}

export const INGRESS_COLUMNS: readonly Column<Ingress>[] = [
  ["NAME", ({ kind, name }) => `${kind}/${name}`],
  ["URLS", ({ urls }) => urls.join(",")],
  ["CERTIFICATE", ({ certificates }) => [...new Set(certificates.map(({ state }) => state))].join(",")],
  ["EXPIRES", ({ certificates }) => certificates.flatMap(({ expiresAt }) => expiresAt ?? []).sort()[0]],
  ["REASON", ({ warning, certificates }) => warning ?? certificates.find(({ lastError }) => lastError)?.lastError],
]

/** What keeps these from being reached, each once. */
export const warningsOf = (ingresses: readonly Ingress[]): string[] => [
  ...new Set(
    ingresses.flatMap(({ warning, certificates }) => [
      ...(warning ? [warning] : []),
      ...certificates.flatMap(({ host, lastError }) =>
        lastError ? `No new certificate for ${host}: ${lastError}` : [],
      ),
    ]),
  ),
]

/** Reads what a cast exposed, once an edge that it has caused to start is listening. */
async function readIngresses(client: Client, targets: readonly Target[]): Promise<Ingress[]> {
  const read = ({ kind, namespace, name }: Target): Promise<Source | undefined> =>
    unlessMissing(client.get(kind === "route" ? "routes" : "services", name, { namespace }))
  for (let polls = 1; ; polls++) {
    const ingresses = ingressesIn((await Promise.all(targets.map(read))).filter((view) => view !== undefined))
    if (polls === START_POLLS || !ingresses.some(({ isStarting }) => isStarting)) return ingresses
    await sleep(START_POLL_MS)
  }
}

/** Says where a cast's routes and exposed services are reached. The cast stands even if that cannot be read. */
export async function tellIngresses(
  client: Client,
  impacts: readonly Target[],
  services: readonly { readonly namespace?: string; readonly name: string; readonly expose?: unknown }[],
  output: Format,
): Promise<Ingress[] | undefined> {
  const targets = [
    ...services.flatMap(({ namespace = "", name, expose }) => (expose ? { kind: "service", namespace, name } : [])),
    ...impacts.filter(({ kind }) => kind === "route"),
  ]
  if (targets.length === 0) return undefined
  const ingresses = await readIngresses(client, targets.slice(0, MAX_TOLD)).catch(() => [])
  for (const ingress of output === "table" ? ingresses : [])
    for (const url of ingress.urls) print(`${titleOf(ingress)} is exposed at ${url}`)
  for (const warning of warningsOf(ingresses)) note(`Warning: ${warning}`)
  return ingresses
}
