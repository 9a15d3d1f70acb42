import { type Envelope, keyOf, type Ref } from "../core/envelope.ts"
import { Table } from "../core/table.ts"
import { type Expose, isAcme } from "./expose-spec.ts"
import { refOf, secretRefOf } from "./fields-spec.ts"
import { type GatewaySpec, isMutual } from "./gateway-spec.ts"
import type { RouteSpec } from "./route-spec.ts"

export interface Gateway extends Envelope {
  readonly spec: GatewaySpec
}

export interface Route extends Envelope {
  readonly spec: RouteSpec
}

export interface Issued {
  readonly directory: string
  readonly chain: string
  /** Sealed. */
  readonly key: string
  readonly issuedAt: number
  readonly expiresAt: number
  readonly renewAt: number
}

/** A host's certificate from ACME, and how getting the next one stands. */
export interface Certificate {
  readonly host: string
  readonly issued?: Issued
  /** The authority of the latest attempt. */
  readonly directory: string
  /** Counts claims. Only the holder of the latest may report. */
  readonly attempt: number
  /**
   * Of the account's key. With it an edge answers any challenge for the host, which only that account can profit from,
   * so a renewal succeeds even through an edge that is cut off from the cluster.
   */
  readonly thumbprint?: string
  /** Attempts in a row that gave no certificate. */
  readonly failures: number
  readonly lastError?: string
  /** No attempt starts before this time. */
  readonly notBefore: number
}

export interface AcmeAccount {
  readonly directory: string
  /** Sealed. */
  readonly key: string
}

export type IngressEvent =
  | { type: "GatewayCreated"; id: string; spec: GatewaySpec }
  | { type: "GatewayUpdated"; spec: GatewaySpec }
  | ({ type: "GatewayDeleted" } & Ref)
  | { type: "RouteCreated"; id: string; spec: RouteSpec }
  | { type: "RouteUpdated"; spec: RouteSpec }
  | ({ type: "RouteDeleted" } & Ref)
  | ({ type: "AcmeAccountCreated" } & AcmeAccount)
  | { type: "CertificateOrdered"; host: string; directory: string; attempt: number; notBefore: number }
  | { type: "CertificateChallenged"; host: string; thumbprint: string }
  | { type: "CertificateIssued"; host: string; issued: Issued }
  | { type: "CertificateFailed"; host: string; message: string; retryAt: number }
  | { type: "CertificateDropped"; host: string }

/** A secret that ingress reads, as a server's certificate and key or as the authority of clients. */
export interface SecretUse extends Ref {
  readonly as: "certificate" | "authority"
  readonly field: string
  readonly host?: string
}

function useOf(as: SecretUse["as"], text: string | undefined, home: string, field: string, host?: string): SecretUse[] {
  const ref = text === undefined ? undefined : secretRefOf(text, home)
  return ref ? [{ ...ref, as, field, host }] : []
}

export const secretsOfExpose = ({ tls, clientCert, host }: Expose, namespace: string): SecretUse[] => [
  ...useOf("certificate", tls?.secret, namespace, "expose.tls.secret", host),
  ...useOf("authority", clientCert?.caSecret, namespace, "expose.clientCert.caSecret"),
]

export const secretsOfGateway = ({ tls, namespace, hostname }: GatewaySpec): SecretUse[] => [
  ...useOf("certificate", tls?.secretName, namespace, "tls.secretName", hostname),
  ...(tls && isMutual(tls)
    ? useOf("authority", tls.caSecret ?? tls.secretName, namespace, tls.caSecret ? "tls.caSecret" : "tls.secretName")
    : []),
]

/** Groups of the `ingress` index that services, gateways and routes each have. No host means any. */
export const hostGroup = (host = ""): string => `host ${host.toLowerCase()}`
export const secretGroup = (secret: Ref): string => `secret ${keyOf(secret)}`
export const gatewayGroup = (gateway: Ref): string => `gateway ${keyOf(gateway)}`
export const portGroup = (port: number): string => `port ${port}`
export const ACME_GROUP = "acme"

export const groupsOfExpose = (expose: Expose, namespace: string): string[] => [
  hostGroup(expose.host),
  ...secretsOfExpose(expose, namespace).map(secretGroup),
  ...(isAcme(expose.tls) ? [ACME_GROUP] : []),
]

export const gatewayRefOf = ({ gateway, namespace }: RouteSpec): Ref => refOf(gateway, namespace) as Ref

export const gateways = Table.empty({
  key: (gateway: Gateway) => keyOf(gateway),
  indexes: {
    ingress: ({ spec }) => [
      hostGroup(spec.hostname),
      ...spec.ports.map(({ port }) => portGroup(port)),
      ...secretsOfGateway(spec).map(secretGroup),
      ...(spec.tls?.auto ? [ACME_GROUP] : []),
    ],
  },
})

export const routes = Table.empty({
  key: (route: Route) => keyOf(route),
  indexes: { ingress: ({ spec }) => [gatewayGroup(gatewayRefOf(spec)), ...(spec.hosts ?? []).map(hostGroup)] },
})

export const certificates = Table.empty<Certificate>({ key: ({ host }) => host })
export const acmeAccounts = Table.empty<AcmeAccount>({ key: ({ directory }) => directory })
