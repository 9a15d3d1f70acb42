import * as Schema from "effect/Schema"
import { Env } from "../config/reference-spec.ts"
import { parseDuration } from "../core/duration.ts"
import { between, Labels, Name, NonEmptyText, RefFields, rule, Whole, withDefault } from "../core/fields.ts"
import { parseBytes, parseCpu } from "../core/quantity.ts"
import { ImageReference } from "../instance/init-spec.ts"
import { type Language, Template } from "../instance/template.ts"
import { Ipv4Cidr } from "../network/address-spec.ts"
import { isPortRange, type Peer } from "../network/policy-spec.ts"

const optional = Schema.optionalKey

const RUNTIME = /^(?:(node)(?:js)?(\d+)?(?:\.x)?|(python)(3(?:\.\d+)?)?|shell|sh)$/i

/** `nodejs20` is Node, in version 20. */
export function languageOf(runtime: string): { readonly language: Language; readonly version?: string } {
  const [, node, nodeVersion, python, pythonVersion] = RUNTIME.exec(runtime) ?? []
  return { language: node ? "node" : python ? "python" : "shell", version: nodeVersion ?? pythonVersion }
}

const durationUpTo = (most: string): Schema.String =>
  Schema.String.check(
    rule((text: string) => {
      const milliseconds = parseDuration(text) ?? 0
      return milliseconds >= 1 && milliseconds <= (parseDuration(most) ?? 0)
    }, `must be a duration of at most ${most}, such as 30s or 2m`),
  )

export const Timeout = durationUpTo("15m")

export const millisecondsOf = (duration: string): number => Math.ceil(parseDuration(duration) ?? 0)

const [isName, isCidr] = [Schema.is(Name), Schema.is(Ipv4Cidr)]
const DOMAIN_NAME = /^(?=.{1,253}$)([a-z0-9]([a-z0-9-]*[a-z0-9])?\.)+[a-z]([a-z0-9-]*[a-z0-9])?$/

/** An address, a range or a service. Nothing for a name outside the cluster, which has to be looked up. */
export function peerOf(host: string): Peer | undefined {
  const cidr = [host, `${host}/32`].find((text) => isCidr(text))
  if (cidr) return { cidr }
  const [service, namespace] = /^([^.]+)\.([^.]+)\.rune$/.exec(host)?.slice(1) ?? [host]
  if (!isName(service)) return undefined
  return namespace === undefined ? { service } : isName(namespace) ? { service, namespace } : undefined
}

const few = Schema.isMaxLength(32, { message: "must have at most 32 items" })

const AllowRule = Schema.Struct({
  host: Schema.String.check(
    rule(
      (host: string) => peerOf(host) !== undefined || (DOMAIN_NAME.test(host) && !host.endsWith(".rune")),
      "must be an IPv4 address or range, a service as NAME or NAME.NAMESPACE.rune, or a domain name in lower case",
    ),
  ),
  /** Left out, all of them. */
  ports: optional(
    Schema.Array(Schema.String.check(rule(isPortRange, "must be a port or range, such as 443/tcp"))).check(
      few,
      Schema.isMinLength(1, { message: "must not be empty; leave it out to allow every port" }),
    ),
  ),
})

export const FunctionDefinition = Schema.Struct({
  runtime: Schema.String.check(
    Schema.isPattern(RUNTIME, {
      message: "must be node, python or shell, or a version such as nodejs22 or python3.12",
    }),
  ),
  handler: optional(
    Schema.String.check(
      Schema.isPattern(/^([\w-]{1,64}\.)?[A-Za-z_]\w{0,63}$/, { message: "must be NAME or MODULE.NAME" }),
    ),
  ),
  code: Schema.Struct({ inline: NonEmptyText }),
  timeout: withDefault(Timeout, "30s"),
  memoryLimit: withDefault(
    Schema.String.check(
      rule((text: string) => (parseBytes(text) ?? 0) >= 2 ** 24, "must be a size of at least 16Mi, such as 128Mi"),
    ),
    "128Mi",
  ),
  cpuLimit: withDefault(
    Schema.String.check(rule((text: string) => (parseCpu(text) ?? 0) >= 10, "must be at least 10m, such as 0.5")),
    "1",
  ),
  env: optional(Env),
  networkPolicy: optional(Schema.Struct({ allow: Schema.Array(AllowRule).check(few) })),
  image: optional(ImageReference),
  imagePull: Template.fields.imagePull,
  maxInstances: withDefault(Whole(1, 100), 4),
  idleTimeout: withDefault(durationUpTo("24h"), "5m"),
}).check(
  between(({ runtime, handler }, fault) => {
    if (handler?.includes(".") && languageOf(runtime).language === "shell")
      fault("must be the name of a shell function, or be left out to run the whole script", "handler")
  }),
)
export type FunctionDefinition = typeof FunctionDefinition.Type

export const FunctionSpec = Schema.Struct({ ...RefFields, labels: optional(Labels), spec: FunctionDefinition })
export type FunctionSpec = typeof FunctionSpec.Type

/** The names in the allow-list that lie outside the cluster. */
export const domainNamesOf = ({ networkPolicy }: FunctionDefinition): string[] => [
  ...new Set(networkPolicy?.allow.map(({ host }) => host).filter((host) => !peerOf(host))),
]
