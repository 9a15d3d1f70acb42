import { createPublicKey } from "node:crypto"
import { isIP } from "node:net"
import * as Result from "effect/Result"
import * as Schema from "effect/Schema"

export { apiUrl, hostPort, isLoopback } from "./address.ts"

export const JOIN_PATH = "/v1/cluster/join"
export const RENEW_PATH = "/v1/cluster/renew"

const isP256PublicKey = (pem: string): boolean =>
  pem.startsWith("-----BEGIN PUBLIC KEY-----") &&
  Result.getOrUndefined(Result.try(() => createPublicKey(pem).asymmetricKeyDetails?.namedCurve)) === "prime256v1"

/** Goes into NATS subjects and certificate names, so it can hold no dot, wildcard or comma. */
const NodeId = Schema.String.check(Schema.isPattern(/^[0-9A-Za-z_-]{1,64}$/))
const NodeName = Schema.String.check(Schema.isBetweenLength(1, 253))
const Address = Schema.String.check(
  Schema.makeFilter((text) => (isIP(text) !== 0 && !text.includes("%")) || "Expected an IP address"),
)
const Port = Schema.Int.check(Schema.isBetween({ minimum: 1, maximum: 65535 }))
const PublicKey = Schema.String.check(
  Schema.makeFilter((pem) => (pem.length < 512 && isP256PublicKey(pem)) || "Expected a P-256 public key in PEM"),
)

export const Role = Schema.Literals(["server", "agent"])
export type Role = typeof Role.Type

export const Ports = Schema.Struct({ api: Port, nats: Port, route: Port })
export type Ports = typeof Ports.Type

export const DEFAULT_PORTS: Ports = { api: 7861, nats: 7864, route: 7865 }

export const Peer = Schema.Struct({
  id: NodeId,
  name: NodeName,
  role: Role,
  address: Address,
  ports: Ports,
  /** SHA-256 of the node's SubjectPublicKeyInfo, in hex. */
  keyPin: Schema.String.check(Schema.isPattern(/^[0-9a-f]{64}$/)),
})
export type Peer = typeof Peer.Type

export const Roster = Schema.Array(Peer)
export type Roster = typeof Roster.Type

const CertifiedKey = Schema.Struct({ certificate: Schema.String, key: Schema.String })
export type CertifiedKey = typeof CertifiedKey.Type

export const ClusterKey = Schema.String.check(
  Schema.isPattern(/^[0-9A-Za-z+/]{43}=$/, { message: "must be 32 bytes in base64" }),
)

/** The secrets that every server holds and no agent does. */
export const Authority = Schema.Struct({
  clusterCa: CertifiedKey,
  routeCa: CertifiedKey,
  /** Absent where the operator gives it at each start. */
  clusterKey: Schema.optional(ClusterKey),
})
export type Authority = typeof Authority.Type

export const JoinRequest = Schema.Struct({
  secret: Schema.String.check(Schema.isMaxLength(512)),
  /** What the node was started as, so that a token for the other role can be refused before anything is recorded. */
  role: Role,
  id: Schema.String.check(Schema.isULID()),
  name: NodeName,
  address: Address,
  ports: Ports,
  publicKey: PublicKey,
})
export type JoinRequest = typeof JoinRequest.Type

export const RenewRequest = Schema.Struct({
  id: NodeId,
  address: Address,
  ports: Ports,
  publicKey: PublicKey,
  time: Schema.Natural,
  rejoin: Schema.optional(Schema.Boolean),
  /** By the node's key, over every other field. */
  signature: Schema.String.check(Schema.isMaxLength(256)),
})
export type RenewRequest = typeof RenewRequest.Type

export const Admission = Schema.Struct({
  clusterId: Schema.String,
  epoch: Schema.String,
  memberId: Schema.optional(Schema.String),
  role: Role,
  roster: Roster,
  certificate: Schema.String,
  ca: Schema.String,
  authority: Schema.optional(Authority),
})
export type Admission = typeof Admission.Type
