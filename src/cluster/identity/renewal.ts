import { sign, verify } from "node:crypto"
import * as Result from "effect/Result"
import type { Peer, RenewRequest, Roster } from "../../contract/join.ts"
import { NodeError } from "../../ports/node-error.ts"
import { keyPinOf, publicKeyOf } from "./keys.ts"

const MAX_SKEW_MS = 5 * 60 * 1000

/** Answer with `status`: 403 tells a node that it is no member, which a wrong clock must not. */
export class RenewalRefusal extends NodeError {
  constructor(
    readonly status: 400 | 403,
    message: string,
  ) {
    super({ message })
  }
}

type Claim = Omit<RenewRequest, "publicKey" | "signature">

const signedBytes = ({ id, address, ports, time, rejoin = false }: Claim): Buffer =>
  Buffer.from(JSON.stringify(["runelog renewal", id, address, ports.api, ports.nats, ports.route, time, rejoin]))

export const signRenewal = (key: string, claim: Claim): RenewRequest => ({
  ...claim,
  publicKey: publicKeyOf(key),
  signature: sign("sha256", signedBytes(claim), key).toString("base64"),
})

/** The member that signed a decoded request, as the roster has it: the request may ask for another address. */
export const verifyRenewal = (
  request: RenewRequest,
  roster: Roster,
  now: number,
): Result.Result<Peer, RenewalRefusal> => {
  const { id, publicKey, signature, time } = request
  if (!verify("sha256", signedBytes(request), publicKey, Buffer.from(signature, "base64"))) {
    return Result.fail(new RenewalRefusal(400, "The request's signature does not match its content."))
  }
  const member = roster.find((peer) => peer.id === id)
  if (member?.keyPin !== keyPinOf(publicKey)) {
    const message = `Node ${id} is not a member of this cluster. Join again with a new token and an empty data directory.`
    return Result.fail(new RenewalRefusal(403, message))
  }
  const skewMs = Math.abs(now - time)
  if (skewMs > MAX_SKEW_MS) {
    const message = `The clocks of node ${member.name} and the server are ${Math.round(skewMs / 1000)} s apart. Synchronise them.`
    return Result.fail(new RenewalRefusal(400, message))
  }
  return Result.succeed(member)
}
