import { acmeHostOf, secretUsersOf } from "../../../domain/ingress/sites.ts"
import { ingressTopic } from "../../../domain/ingress/topic.ts"
import { reaches } from "../../../domain/node/topic.ts"
import type { State } from "../../../domain/state.ts"
import { type Credential, OpenCredential } from "../../ports/credentials.ts"
import type { Link } from "../../ports/link.ts"
import type { Replica } from "../../ports/replica.ts"
import type { Cancel } from "../../ports/time.ts"
import type { ClusterKeys } from "./keys.ts"
import { type Context, type Ring, secretContext } from "./ring.ts"

export const certificateContext = (host: string): Context => ["certificate", host]

/** Of a secret, only the keys that its use calls for: an authority's own `tls.key` stays on the servers. */
function textsOf(state: State, ring: Ring, name: string): Omit<Credential, "version"> {
  const host = acmeHostOf(name)
  const issued = host && state.certificates.get(host)?.issued
  if (issued) return { cert: issued.chain, key: ring.open(issued.key, certificateContext(host))?.toString() }
  const secret = state.secrets.get(name.slice("secret ".length))
  if (!secret) return {}
  const uses = secretUsersOf(state, secret).map(({ as }) => as)
  const open = (key: string): string => ring.open(secret.data[key] ?? "", secretContext(secret, key))?.toString() ?? ""
  return {
    ...(uses.includes("certificate") && { cert: open("tls.crt"), key: open("tls.key") }),
    ...(uses.includes("authority") && { ca: open("ca.crt") }),
  }
}

/** Gives edge nodes, and no others, the credentials that the routing table names. That takes no quorum. */
export const serveCredentials = (
  replica: Pick<Replica["Service"], "state">,
  keys: ClusterKeys,
  link: Link["Service"],
): Cancel =>
  link.handle(OpenCredential, (name, from) => {
    const state = replica.state()
    const ring = keys.ringFor(state)
    if (typeof name !== "string" || !ring || !reaches(ingressTopic, state.nodes.get(from))) return undefined
    const version = ingressTopic.item(state, name, from)?.version
    return version === undefined ? undefined : { version, ...textsOf(state, ring, name) }
  })
