import * as Schema from "effect/Schema"
import { atMost } from "../access/policy-spec.ts"
import { between, Choice, type Fault, Labels, Name, Port, RefFields, repeatFinder } from "../core/fields.ts"
import { Host, isCertifiable, NOT_CERTIFIABLE, SecretRef } from "./fields-spec.ts"

const optional = Schema.optionalKey

/** They stand for an edge node's own two listeners, wherever those are. */
export const HTTP_PORT = 80
export const HTTPS_PORT = 443

const GatewayPort = Schema.Struct({ port: Port, protocol: Choice("HTTP", "HTTPS", "TCP", "TLS"), name: optional(Name) })
export type GatewayPort = typeof GatewayPort.Type

/** What a listener reads first. HTTPS and TLS can share a port, since the server name tells them apart. */
export type Wire = "http" | "tls" | "tcp"

export const wireOf = ({ protocol }: GatewayPort): Wire =>
  protocol === "HTTP" ? "http" : protocol === "TCP" ? "tcp" : "tls"

const TlsVersion = Choice("1.2", "1.3", "TLSv1.2", "TLSv1.3", "TLSV1_2", "TLSV1_3")

export const tlsVersionOf = (text: typeof TlsVersion.Type): "TLSv1.2" | "TLSv1.3" =>
  text.endsWith("2") ? "TLSv1.2" : "TLSv1.3"

const GatewayTls = Schema.Struct({
  mode: Choice("SIMPLE", "MUTUAL", "PASSTHROUGH"),
  secretName: optional(SecretRef),
  /** Gets a certificate for each host by ACME. */
  auto: optional(Schema.Boolean),
  /** Holds `ca.crt`, if `secretName` does not. */
  caSecret: optional(SecretRef),
  minVersion: optional(TlsVersion),
  maxVersion: optional(TlsVersion),
  clientCertificate: optional(Schema.Boolean),
})
export type GatewayTls = typeof GatewayTls.Type

export const isMutual = (tls: GatewayTls): boolean => tls.mode === "MUTUAL" || tls.clientCertificate === true

function checkTls({ mode, ...rest }: GatewayTls, fault: Fault): void {
  const { secretName, auto, caSecret, minVersion = "1.2", maxVersion = "1.3" } = rest
  if (mode === "PASSTHROUGH") {
    for (const [key, value] of Object.entries(rest)) if (value) fault("cannot be used when mode is PASSTHROUGH", key)
    return
  }
  if (!secretName === !auto) fault(auto ? "cannot be used with auto" : "is required, unless auto is true", "secretName")
  if (!isMutual({ mode, ...rest }) && caSecret) fault("needs mode MUTUAL", "caSecret")
  if (isMutual({ mode, ...rest }) && auto && !caSecret) fault("is required to check clients with auto", "caSecret")
  if (tlsVersionOf(minVersion) > tlsVersionOf(maxVersion)) fault("must not be above maxVersion", "minVersion")
}

function checkPorts(ports: readonly GatewayPort[], fault: Fault): void {
  const repeats = repeatFinder()
  for (const [at, one] of ports.entries()) {
    if (repeats(`${one.port}`)) fault("is used by an earlier port", at, "port")
    if (one.port === HTTP_PORT && wireOf(one) !== "http") fault("must be HTTP on port 80", at, "protocol")
    if (one.port === HTTPS_PORT && wireOf(one) !== "tls") fault("must be HTTPS or TLS on port 443", at, "protocol")
  }
}

export const GatewaySpec = Schema.Struct({
  ...RefFields,
  labels: optional(Labels),
  enabled: optional(Schema.Boolean),
  hostname: optional(Host),
  internal: optional(Schema.Boolean),
  ports: Schema.Array(GatewayPort).check(
    Schema.isMinLength(1, { message: "must not be empty" }),
    atMost(16),
    between(checkPorts),
  ),
  tls: optional(GatewayTls.check(between(checkTls))),
}).check(
  between(({ ports, tls, hostname }, fault) => {
    const hasTlsPort = ports?.some((port) => wireOf(port) === "tls")
    if (hasTlsPort && !tls) fault("is required for an HTTPS or TLS port", "tls")
    if (hasTlsPort === false && tls) fault("needs an HTTPS or TLS port", "tls")
    if (tls?.auto && hostname && !hostname.startsWith("*") && !isCertifiable(hostname))
      fault(NOT_CERTIFIABLE, "hostname")
  }),
)
export type GatewaySpec = typeof GatewaySpec.Type
