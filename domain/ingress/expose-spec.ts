import * as Schema from "effect/Schema"
import { between, Choice, type Fault, NonEmptyText, Port } from "../core/fields.ts"
import type { ServicePort } from "../instance/template.ts"
import { GuardFields, Host, isCertifiable, NOT_CERTIFIABLE, SecretRef, UrlPath } from "./fields-spec.ts"

const optional = Schema.optionalKey

const TlsFields = Schema.Struct({
  secret: optional(SecretRef),
  auto: optional(Schema.Boolean),
  mode: optional(Choice("manual", "acme", "auto")),
})

export const isAcme = (tls: typeof TlsFields.Type | undefined): boolean =>
  tls?.auto === true || tls?.mode === "acme" || tls?.mode === "auto"

const Tls = TlsFields.check(
  between((tls, fault) => {
    if (tls.auto && tls.mode === "manual") fault("cannot be true when mode is manual", "auto")
    else if (isAcme(tls) && tls.secret) fault("cannot be used with ACME, which gets the certificate itself", "secret")
    else if (!isAcme(tls) && !tls.secret) fault("is required, unless mode is acme", "secret")
  }),
)

export const Expose = Schema.Struct({
  port: Schema.Union([NonEmptyText, Port]),
  host: optional(Host),
  path: optional(UrlPath),
  tls: optional(Tls),
  clientCert: optional(Schema.Struct({ caSecret: SecretRef, mode: optional(Choice("require")) })),
  ...GuardFields,
}).check(
  between(({ host, tls, clientCert }, fault) => {
    if (isAcme(tls) && !host) fault("is required to get a certificate by ACME", "host")
    else if (isAcme(tls) && !isCertifiable(host ?? "")) fault(NOT_CERTIFIABLE, "host")
    if (clientCert && !tls) fault("needs tls", "clientCert")
  }),
)
export type Expose = typeof Expose.Type

type Declared = Pick<ServicePort, "name" | "port" | "protocol">

/** The TCP port that a name or a number stands for. */
export const tcpPortOf = <One extends Declared>(
  ports: readonly One[] | undefined,
  wanted: string | number,
): One | undefined =>
  ports?.find(({ name, port, protocol }) => protocol === "tcp" && (name === wanted || `${port}` === `${wanted}`))

export function checkExpose({ expose, ports }: { expose?: Expose; ports?: readonly Declared[] }, fault: Fault): void {
  if (expose && !tcpPortOf(ports, expose.port))
    fault("must be the name or number of one of the service's TCP ports", "expose", "port")
}
