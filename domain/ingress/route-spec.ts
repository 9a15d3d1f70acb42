import * as Schema from "effect/Schema"
import ipaddr from "ipaddr.js"
import { atMost } from "../access/policy-spec.ts"
import { between, Labels, MapOf, Name, Port, RefFields, rule, Text, Whole } from "../core/fields.ts"
import { GuardFields, Host, refOf, UrlPath } from "./fields-spec.ts"

const optional = Schema.optionalKey

const TOKEN = /^[\w!#$%&'*+.^`|~-]{1,128}$/

/** They frame a message or belong to one connection, so the proxy sets them itself. */
const FRAMING = "host|connection|keep-alive|proxy-connection|te|trailer|transfer-encoding|upgrade|content-length|expect"

const Token = Schema.String.check(Schema.isPattern(TOKEN, { message: "must be one word, as in an HTTP header" }))
const Tokens = Schema.Array(Token).check(atMost(64))
const HeaderValue = Schema.String.check(
  Schema.isPattern(/^[ -~]{0,4096}$/, { message: "must be at most 4,096 printable ASCII characters" }),
)
const few = Schema.isMaxProperties(32, { message: "must have at most 32 keys" })
const AddedHeaders = MapOf(
  new RegExp(`^(?!(${FRAMING})$)${TOKEN.source.slice(1)}`, "i"),
  "is not a header that a route can set",
  HeaderValue,
).check(few)

/** `10.0.1.5:80` or `[fd00::5]:80`. */
export function upstreamOf(text: string): { readonly host: string; readonly port: number } | undefined {
  const [, v6, v4 = "", digits] = /^(?:\[([\da-f:]+)\]|([\d.]+)):([1-9]\d{0,4})$/i.exec(text) ?? []
  const isAddress = v6 ? ipaddr.IPv6.isValid(v6) : ipaddr.IPv4.isValidFourPartDecimal(v4)
  return isAddress && Number(digits) <= 65_535 ? { host: v6 ?? v4, port: Number(digits) } : undefined
}

const isWebUrl = (text: string): boolean => /^https?:\/\/[!-~]{1,2048}$/.test(text) && URL.canParse(text)

const Destination = Schema.Struct({
  service: optional(Name),
  namespace: optional(Name),
  port: optional(Schema.Union([Port, Name])),
  upstream: optional(
    Schema.String.check(
      rule((text: string) => upstreamOf(text) !== undefined, "must be an IP address and a port, such as 10.0.1.5:80"),
    ),
  ),
  redirect: optional(Schema.String.check(rule(isWebUrl, "must be an http:// or https:// URL"))),
  weight: optional(Whole(0, 100)),
})
  .annotate({ unsupported: ["subset"] })
  .check(
    between(({ service, namespace, port, upstream, redirect }, fault) => {
      if ([service, upstream, redirect].filter(Boolean).length !== 1)
        fault("must have exactly one of service, upstream and redirect")
      else if (service && port === undefined) fault("is required", "port")
      else if (!service && (port ?? namespace) !== undefined) fault("goes with service", port ? "port" : "namespace")
    }),
  )
export type Destination = typeof Destination.Type

const Milliseconds = Whole(1, 24 * 3_600_000)

const Origin = Schema.String.check(
  Schema.isPattern(/^(\*|https?:\/\/[a-z0-9.:[\]-]{1,260})$/, {
    message: "must be * or a lower-case origin with no path, such as https://example.com",
  }),
)

const Cors = Schema.Struct({
  allowOrigins: Schema.Array(Origin).check(Schema.isMinLength(1, { message: "must not be empty" }), atMost(64)),
  allowMethods: optional(Tokens),
  allowHeaders: optional(Tokens),
  exposeHeaders: optional(Tokens),
  maxAge: optional(Whole(0, 365 * 24 * 3600)),
  allowCredentials: optional(Schema.Boolean),
}).check(
  between(({ allowOrigins, allowCredentials }, fault) => {
    if (allowCredentials && allowOrigins.includes("*"))
      fault("cannot be true when any origin is allowed", "allowCredentials")
  }),
)
export type Cors = typeof Cors.Type

const HttpRule = Schema.Struct({
  enabled: optional(Schema.Boolean),
  path: optional(UrlPath),
  pathPrefix: optional(UrlPath),
  methods: optional(Tokens),
  headers: optional(MapOf(TOKEN, "is not a header name", HeaderValue).check(few)),
  queryParams: optional(MapOf(/^.{1,256}$/, "is not a parameter name", Text).check(few)),
  destination: Destination,
  rewrite: optional(
    Schema.Struct({
      uri: optional(UrlPath),
      host: optional(
        Schema.String.check(Schema.isPattern(/^[\w.-]{1,253}(:\d{1,5})?$/, { message: "must be a host name" })),
      ),
    }),
  ),
  addRequestHeaders: optional(AddedHeaders),
  addResponseHeaders: optional(AddedHeaders),
  timeout: optional(Milliseconds),
  retries: optional(
    Schema.Struct({
      attempts: Whole(0, 10),
      perTryTimeout: optional(Milliseconds),
      retryOn: optional(Schema.Array(Whole(400, 599)).check(atMost(32))),
    }),
  ),
  cors: optional(Cors),
}).check(
  between((one, fault) => {
    if (one.path && one.pathPrefix) fault("cannot be used with path", "pathPrefix")
    for (const key of ["rewrite", "addRequestHeaders", "timeout", "retries"])
      if (one.destination.redirect && key in one) fault("cannot be used with a redirect", key)
  }),
)
export type HttpRule = typeof HttpRule.Type

const TcpRule = Schema.Struct({
  enabled: optional(Schema.Boolean),
  port: Port,
  destination: Destination.check(rule(({ redirect }: Destination) => !redirect, "cannot be a redirect")),
})

export const RouteSpec = Schema.Struct({
  ...RefFields,
  labels: optional(Labels),
  enabled: optional(Schema.Boolean),
  gateway: Schema.String.check(
    rule((text: string) => refOf(text, "default") !== undefined, "must be NAME or NAMESPACE/NAME"),
  ),
  hosts: optional(Schema.Array(Host).check(atMost(32))),
  priority: optional(Whole(-1_000_000, 1_000_000)),
  http: optional(Schema.Array(HttpRule).check(atMost(128))),
  tcp: optional(Schema.Array(TcpRule).check(atMost(128))),
  ...GuardFields,
}).check(
  between((spec, fault) => {
    if (spec.http?.length) return
    if (!spec.tcp?.length) fault("must have a rule, unless tcp has", "http")
    for (const key of ["rateLimit", "gzip"]) if (key in spec) fault("is for http rules", key)
  }),
)
export type RouteSpec = typeof RouteSpec.Type

export const destinationsOf = ({ http = [], tcp = [] }: RouteSpec): Destination[] =>
  [...http, ...tcp].map(({ destination }) => destination)
