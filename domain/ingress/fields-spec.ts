import * as Schema from "effect/Schema"
import ipaddr from "ipaddr.js"
import { atMost } from "../access/policy-spec.ts"
import { parseReference } from "../config/reference-spec.ts"
import type { Ref } from "../core/envelope.ts"
import { Name, rule, Whole } from "../core/fields.ts"

const LABEL = "[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?"

export const HOST_PATTERN = new RegExp(String.raw`^(?=.{1,253}$)(\*\.)?${LABEL}(\.${LABEL})*$`, "i")

export const Host = Schema.String.check(
  Schema.isPattern(HOST_PATTERN, {
    message: "must be a host name such as shop.example.com or *.example.com, with no scheme, port or path",
  }),
)

/** An HTTP-01 challenge proves neither a wildcard nor an address. */
export const isCertifiable = (host: string): boolean => !host.startsWith("*") && !ipaddr.IPv4.isValid(host)

export const NOT_CERTIFIABLE = "must be one DNS name, and no wildcard, to get a certificate by ACME"

/** In the form that requests are brought to before they are matched. */
const isPlainPath = (path: string): boolean =>
  /^\/([\w.~!$&'()*+,;=:@/-]|%[0-9A-F]{2})*$/.test(path) &&
  path.length <= 1024 &&
  !/\/\/|\/\.\.?(\/|$)|%(2[DEF]|3\d|[46][1-9A-F]|[57][0-9A]|5[CF]|7E)/.test(path)

export const UrlPath = Schema.String.check(
  rule(isPlainPath, "must be a path that starts with /, with no query, space, //, dot segment or needless escape"),
)

/** A lone address stands for itself. */
export function isRange(text: string): boolean {
  const cidr = text.includes("/") ? text : `${text}/32`
  return ipaddr.IPv4.isValidCIDRFourPartDecimal(cidr) || (!text.includes("%") && ipaddr.IPv6.isValidCIDR(cidr))
}

export const Ranges = Schema.Array(
  Schema.String.check(rule(isRange, "must be an address range, such as 203.0.113.0/24")),
).check(atMost(256))

const isName = Schema.is(Name)

/** `name` or `namespace/name`. */
export function refOf(text: string, home: string): Ref | undefined {
  const [name = "", namespace = home, ...rest] = text.split("/").reverse()
  return rest.length === 0 && isName(name) && isName(namespace) ? { namespace, name } : undefined
}

/** Those, or `secret:name.namespace.rune`. */
export function secretRefOf(text: string, home: string): Ref | undefined {
  const reference = text.startsWith("secret:") ? parseReference(text, home) : undefined
  if (!reference) return refOf(text, home)
  return reference.key === undefined ? { namespace: reference.namespace, name: reference.name } : undefined
}

export const SecretRef = Schema.String.check(
  rule(
    (text: string) => secretRefOf(text, "default") !== undefined,
    "must be NAME, NAMESPACE/NAME or secret:NAME.NAMESPACE.rune",
  ),
)

/** What `expose` and a route have in common. */
export const GuardFields = {
  allowCidrs: Schema.optionalKey(Ranges),
  rateLimit: Schema.optionalKey(
    Schema.Struct({ requestsPerSecond: Whole(1, 1_000_000), burst: Schema.optionalKey(Whole(1, 1_000_000)) }),
  ),
  gzip: Schema.optionalKey(Schema.Boolean),
}
export type Guards = Schema.Struct<typeof GuardFields>["Type"]
