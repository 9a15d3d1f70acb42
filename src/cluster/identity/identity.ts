import { isIP } from "node:net"
import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import * as Struct from "effect/Struct"
import { Admission, type Authority, Peer, type Ports } from "../../contract/join.ts"
import { NodeError } from "../../ports/node-error.ts"
import { createAuthority } from "./authority.ts"
import { isDue, issue, type Validity } from "./certificates.ts"
import { generateKey, keyPinOf, publicKeyOf } from "./keys.ts"

/** Who a node is and how it proves it. Only a server has `memberId`, `authority` and `routeCertificate`. */
export const Identity = Schema.Struct({
  ...Struct.omit(Peer.fields, ["keyPin"]),
  ...Admission.fields,
  /** Never leaves the node and never changes. */
  key: Schema.String,
  routeCertificate: Schema.optional(Schema.String),
  apiNames: Schema.Array(Schema.String),
})
export type Identity = typeof Identity.Type

const DNS_NAME = /^(?=.{1,253}$)(\*\.)?[\w-]{1,63}(\.[\w-]{1,63})*$/

export const peerOf = ({
  id,
  name,
  role,
  address,
  ports,
  key,
}: Pick<Identity, Exclude<keyof Peer, "keyPin"> | "key">): Peer => ({
  id,
  name,
  role,
  address,
  ports,
  keyPin: keyPinOf(key),
})

export const withoutClusterKey = (identity: Identity): Identity =>
  identity.authority ? { ...identity, authority: Struct.omit(identity.authority, ["clusterKey"]) } : identity

export const needsRenewal = (identity: Identity, now: number): boolean => isDue(identity.certificate, now)

/** The chain ends in the CA, so that a client with only its fingerprint can find it. */
export const apiTls = ({ key, certificate, ca }: Identity): { key: string; cert: string } => ({
  key,
  cert: certificate + ca,
})

export interface Reissue extends Validity {
  readonly address?: string | undefined
  readonly ports?: Ports | undefined
  readonly apiNames?: readonly string[] | undefined
}

/** A server's identity with fresh certificates, signed by itself. The caller saves it. */
export const reissue = Effect.fnUntraced(function* (
  identity: Omit<Identity, "certificate">,
  { address = identity.address, ports = identity.ports, apiNames = identity.apiNames, ...validity }: Reissue = {},
): Effect.fn.Return<Identity, NodeError> {
  const { id, key, authority } = identity
  if (!authority) {
    return yield* new NodeError({ message: "This data directory belongs to an agent. Start it with `rune agent`." })
  }
  if (!Schema.is(Peer.fields.address)(address)) {
    return yield* new NodeError({ message: `"${address}" is not an IP address. Give --advertise one of this host's.` })
  }
  const unfit = apiNames.find((name) => !isIP(name) && !DNS_NAME.test(name))
  if (unfit !== undefined) {
    const message = `"${unfit}" cannot go in a certificate. Give --api-name a DNS name or an IP address, with no port.`
    return yield* new NodeError({ message })
  }

  const publicKey = publicKeyOf(key)
  const [certificate, routeCertificate] = yield* Effect.promise(() =>
    Promise.all([
      issue(authority.clusterCa, { id, publicKey, hosts: [address, ...apiNames] }, validity),
      issue(authority.routeCa, { id, publicKey, hosts: [address] }, validity),
    ]),
  )
  const roster = identity.roster.map((peer) => (peer.id === id ? { ...peer, address, ports } : peer))
  return { ...identity, address, ports, apiNames, roster, certificate, routeCertificate }
})

export interface Founding
  extends Pick<Identity, "id" | "name" | "clusterId" | "epoch" | "address" | "ports">,
    Validity {
  readonly memberId: string
  readonly apiNames?: readonly string[] | undefined
  /** From a backup, so that the restored cluster is the one its clients have pinned. */
  readonly authority?: Authority | undefined
}

/** The identity of a cluster's first server. The caller saves it. */
export const foundIdentity = Effect.fnUntraced(function* (founding: Founding): Effect.fn.Return<Identity, NodeError> {
  const { id, name, clusterId, epoch, memberId, address, ports, apiNames = [], now, lifetimeMs } = founding
  const authority = founding.authority ?? (yield* Effect.promise(() => createAuthority(now)))
  const node = { id, name, role: "server", address, ports, key: generateKey() } as const
  const ca = authority.clusterCa.certificate
  return yield* reissue(
    { ...node, clusterId, epoch, memberId, apiNames, authority, ca, roster: [peerOf(node)] },
    { now, lifetimeMs },
  )
})
