import { X509Certificate } from "node:crypto"
import { setImmediate } from "node:timers/promises"
import { holds, right } from "../../../domain/access/rights.ts"
import type { Resources } from "../../../domain/commands.ts"
import type { Actor } from "../../../domain/core/actor.ts"
import { keyOf, type Ref } from "../../../domain/core/envelope.ts"
import { describe } from "../../../domain/core/refusal.ts"
import { type SecretUse, secretsOfExpose, secretsOfGateway } from "../../../domain/ingress/model.ts"
import { secretUsersOf } from "../../../domain/ingress/sites.ts"
import type { State } from "../../../domain/state.ts"
import { type Ring, secretContext } from "../../cluster/vault/ring.ts"
import { type Problem, problem } from "../../contract/problem.ts"
import { faultOfAuthority, faultOfPair } from "../../ports/pem.ts"
import type { Plain, Written } from "./values.ts"

type Read = (key: string) => string

function faultOf({ as, host }: SecretUse, read: Read): string | undefined {
  if (as === "authority") return faultOfAuthority(read("ca.crt"))
  const fault = faultOfPair(read("tls.crt"), read("tls.key"))
  if (fault) return fault
  const leaf = new X509Certificate(read("tls.crt"))
  if (Date.parse(leaf.validTo) < Date.now()) return "the certificate has expired"
  // Only a wildcard certificate covers this name.
  const name = host?.replace("*", "any--name")
  const isCovered =
    name === undefined || leaf.checkHost(name) || (/^[\d.]+$/.test(name) && leaf.subjectAltName?.includes(name))
  return isCovered ? undefined : "the certificate is not for the host"
}

/**
 * Only a server can see into a secret, so this part of checking TLS is admission's. It looks at what a command changes:
 * a new use of a secret, and new values of one that is in use.
 */
export async function problemOfCertificates(
  { state, ring, actor }: { readonly state: State; readonly ring: Ring; readonly actor: Actor },
  { services = [], gateways = [] }: Pick<Resources, "services" | "gateways">,
  plain: ReadonlyMap<Written, Plain>,
): Promise<Problem | undefined> {
  const written = new Map([...plain].map(([secret, values]) => [keyOf(secret), { secret, values }]))
  const by = (kind: string, user: Ref, uses: readonly SecretUse[]): ReturnType<typeof secretUsersOf> =>
    uses.map((use) => ({ ...use, user: { kind, namespace: user.namespace, name: user.name } }))
  const cast = [
    ...services.flatMap((spec) => by("service", spec, spec.expose ? secretsOfExpose(spec.expose, spec.namespace) : [])),
    ...gateways.flatMap((spec) => by("gateway", spec, secretsOfGateway(spec))),
  ]
  const recast = new Set([
    ...services.map((spec) => `service ${keyOf(spec)}`),
    ...gateways.map((spec) => `gateway ${keyOf(spec)}`),
  ])
  const staying = [...plain.keys()]
    .flatMap((secret) => secretUsersOf(state, secret))
    .filter(({ user }) => !recast.has(`${user.kind} ${keyOf(user)}`))
  const isNew = (use: SecretUse): boolean =>
    !secretUsersOf(state, use).some(({ as, host }) => as === use.as && host === use.host)
  const may = (verb: "use" | "update", { namespace }: Ref): boolean =>
    holds(state, actor, right(verb, "secrets", namespace))

  // Whoever lacks the right is refused for that, and learns nothing of the secret.
  const uses = [
    ...cast.filter((use) => may("use", use) && (written.has(keyOf(use)) || isNew(use))),
    ...staying.filter((use) => may("update", use)).map((use) => ({ ...use, field: "data" })),
  ]
  for (const use of uses) {
    const [given, stored] = [written.get(keyOf(use)), state.secrets.get(keyOf(use))]
    if (!given && !stored) continue
    const kept = (key: string): Uint8Array | undefined =>
      given && !given.secret.isPartial ? undefined : ring.open(stored?.data[key] ?? "", secretContext(use, key))
    const fault = faultOf(use, (key) => Buffer.from(given?.values.get(key) ?? kept(key) ?? []).toString())
    if (fault)
      return problem("Invalid", `The ${describe({ ...use, kind: "secret" })} cannot serve TLS: ${fault}.`, {
        field: use.field,
      })
    await setImmediate()
  }
  return undefined
}
