import * as Effect from "effect/Effect"
import { decodeCredential } from "../../contract/credential.ts"
import { apiUrl, JOIN_PATH, type JoinRequest, type Ports, RENEW_PATH, type Role } from "../../contract/join.ts"
import { caFingerprintOf } from "../../contract/pin.ts"
import { NodeError } from "../../ports/node-error.ts"
import { type Identity, reissue, withoutClusterKey } from "./identity.ts"
import { publicKeyOf } from "./keys.ts"
import { type AdmissionError, petition } from "./petition.ts"
import { signRenewal } from "./renewal.ts"
import { applicantIn, saveIdentity } from "./store.ts"

interface Whereabouts {
  readonly dataDir: string
  readonly address: string
  readonly ports: Ports
  /** For a server's own certificates. An agent's lifetime is set by the server that admits it. */
  readonly apiNames?: readonly string[] | undefined
  readonly lifetimeMs?: number | undefined
  /** How long to keep trying. Every server is tried at least once. */
  readonly patienceMs?: number | undefined
}

export interface Joining extends Whereabouts {
  readonly token: string
  readonly role: Role
  readonly name: string
  /** The server has the cluster key from elsewhere, and must not store it. */
  readonly isKeyGiven?: boolean
}

export interface Renewing extends Whereabouts {
  /** Asks for a new Raft membership, for a server that has lost its log. */
  readonly rejoin?: boolean | undefined
  /** API URLs to try before the roster's. */
  readonly hints?: readonly string[] | undefined
}

const settle = (
  admitted: Identity,
  { dataDir, apiNames, lifetimeMs }: Whereabouts,
): Effect.Effect<Identity, NodeError> =>
  (admitted.role === "server" ? reissue(admitted, { apiNames, lifetimeMs }) : Effect.succeed(admitted)).pipe(
    Effect.tap((identity) => saveIdentity(dataDir, identity)),
  )

/** Trades a join token for an identity, and saves it. Safe to repeat after any interruption. */
export const join = Effect.fnUntraced(
  function* (joining: Joining) {
    const { dataDir, token, role, name, address, ports, patienceMs = 60_000 } = joining
    const { servers, caFingerprint, secret } = yield* Effect.fromResult(decodeCredential(token, "join"))
    const { id, key } = yield* applicantIn(dataDir)
    const request: JoinRequest = { secret, role, id, name, address, ports, publicKey: publicKeyOf(key) }
    const admission = yield* petition({ servers, caFingerprint, path: JOIN_PATH, body: () => request, patienceMs })
    if (admission.role !== role) {
      const message = `The token is for the role ${admission.role}. Use one from \`rune cluster token --role ${role}\`.`
      return yield* new NodeError({ message })
    }
    const admitted = { ...admission, id, name, address, ports, key, apiNames: [] }
    return yield* settle(joining.isKeyGiven ? withoutClusterKey(admitted) : admitted, joining)
  },
  Effect.mapError(({ message }) => new NodeError({ message: `Cannot join the cluster. ${message}` })),
)

/** Gets a fresh certificate and roster from another node, and saves them. The old certificate may have expired. */
export const renew = Effect.fnUntraced(function* (
  identity: Identity,
  renewing: Renewing,
): Effect.fn.Return<Identity, AdmissionError | NodeError> {
  const { id, key, role, authority } = identity
  const { address, ports, rejoin, hints = [], patienceMs = 10_000 } = renewing
  const others = identity.roster.filter((peer) => peer.role === "server" && peer.id !== id)
  const admission = yield* petition({
    servers: [...hints, ...others.map((peer) => apiUrl(peer.address, peer.ports.api))],
    caFingerprint: caFingerprintOf(identity.ca),
    path: RENEW_PATH,
    body: () => signRenewal(key, { id, address, ports, rejoin, time: Date.now() }),
    patienceMs,
  })
  const memberId = admission.memberId ?? identity.memberId
  return yield* settle({ ...identity, ...admission, role, authority, memberId, address, ports }, renewing)
})
