import type { Right } from "../access/model.ts"
import { right } from "../access/rights.ts"
import { isDeleting, keyOf, type Ref } from "../core/envelope.ts"
import { describe, type Refusal } from "../core/refusal.ts"
import { same } from "../core/same.ts"
import type { State } from "../state.ts"
import type { Expose } from "./expose-spec.ts"
import { type IngressEvent, type SecretUse, secretsOfExpose } from "./model.ts"
import { pathOf, type Site, sitesAt, sitesOfExpose, stemOf } from "./sites.ts"

const stemsOf = ({ http = [] }: Site): string[] => http.map((rule) => stemOf(pathOf(rule)))

/** One handshake serves every path of a host. Within a namespace, certificates may differ while one replaces another. */
function tlsClashes({ tls: ours, source }: Site, { tls: theirs, source: other }: Site): boolean {
  if (!ours || !theirs || source.namespace !== other.namespace) return !same(ours, theirs)
  return (["authority", "minVersion", "maxVersion"] as const).some(
    (key) => ours[key] && theirs[key] && ours[key] !== theirs[key],
  )
}

function clashOf(site: Site, other: Site): string | undefined {
  const isForeign = site.source.namespace !== other.source.namespace
  const host = site.host === "" ? "any host" : `the host ${site.host}`
  if (site.streams || other.streams) return `Port ${site.port}${site.wire === "tcp" ? "" : ` for ${host}`} is taken`
  const mayShare = !isForeign && (site.source.kind === "route" || other.source.kind === "route")
  const taken = new Set(mayShare ? [] : stemsOf(other))
  const path = stemsOf(site).find((stem) => taken.has(stem))
  if (path !== undefined) return `The path ${path || "/"} on ${host} is taken`
  return tlsClashes(site, other) ? `TLS for ${host} is set up differently` : undefined
}

/** Why these sites cannot join the table, in place of their sources' present ones. */
export function refusalOfSites(state: State, sites: readonly Site[], field: string): Refusal | undefined {
  const replaced = new Set(sites.map(({ source }) => describe(source)))
  for (const host of new Set(sites.map((site) => site.host))) {
    const ours = sites.filter((site) => site.host === host)
    const staying = sitesAt(state, host).filter(({ source }) => !replaced.has(describe(source)))
    for (const [at, site] of ours.entries())
      for (const other of [...staying, ...ours.slice(0, at)]) {
        const clash = other.port === site.port && clashOf(site, other)
        if (!clash) continue
        const { kind, namespace, name } = other.source
        const holder = namespace === site.source.namespace ? `${kind} "${name}"` : "another namespace"
        return { reason: "Conflict", message: `${clash} by ${holder}.`, field }
      }
  }
  return undefined
}

export const rightsToUse = (uses: readonly SecretUse[]): Right[] =>
  uses.map(({ namespace }) => right("use", "secrets", namespace))

export const KEYS_OF_USE = { certificate: ["tls.crt", "tls.key"], authority: ["ca.crt"] } as const

export function refusalOfKeys(data: object, { as, namespace, name, field }: SecretUse): Refusal | undefined {
  const lacking = KEYS_OF_USE[as].find((key) => !Object.hasOwn(data, key))
  const secret = describe({ kind: "secret", namespace, name })
  return lacking && { reason: "Invalid", message: `The ${secret} needs the key "${lacking}" for TLS.`, field }
}

export function refusalOfSecrets(state: State, uses: readonly SecretUse[]): Refusal | undefined {
  const refusalOf = (use: SecretUse): Refusal | undefined => {
    const secret = state.secrets.get(keyOf(use))
    if (secret) return refusalOfKeys(secret.data, use)
    return { reason: "Invalid", message: `There is no ${describe({ ...use, kind: "secret" })}.`, field: use.field }
  }
  return uses.map(refusalOf).find(Boolean)
}

export const refusalOfExpose = (state: State, service: Ref, expose: Expose): Refusal | undefined =>
  refusalOfSecrets(state, secretsOfExpose(expose, service.namespace)) ??
  refusalOfSites(state, sitesOfExpose(service, expose), "expose")

export const isTlsUsedElsewhere = (state: State, namespace: string): boolean =>
  [state.services, state.gateways]
    .flatMap((table) => [...table.sorted("ingress", `secret ${namespace}/`)])
    .some((user) => user.namespace !== namespace && !isDeleting(user))

/** For a namespace that goes with all that is in it. */
export const deletionsOfIngress = (state: State, namespace: string): IngressEvent[] => [
  ...Array.from(
    state.routes.values(`${namespace}/`),
    ({ name }) => ({ type: "RouteDeleted", namespace, name }) as const,
  ),
  ...Array.from(
    state.gateways.values(`${namespace}/`),
    ({ name }) => ({ type: "GatewayDeleted", namespace, name }) as const,
  ),
]
