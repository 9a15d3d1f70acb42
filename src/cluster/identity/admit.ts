import type { Admission, Peer, Roster } from "../../contract/join.ts"
import { issue, type Validity } from "./certificates.ts"
import type { Identity } from "./identity.ts"

export interface Terms extends Validity {
  /** Only a join, which took a token, hands a server the cluster's secrets. */
  readonly occasion: "join" | "renewal"
  readonly epoch: string
  readonly memberId?: string | undefined
  readonly roster: Roster
}

/** A server's answer to a peer whose token or signature it has checked. */
export const admit = async (
  { clusterId, ca, authority }: Identity,
  peer: Peer,
  publicKey: string,
  { occasion, epoch, memberId, roster, ...validity }: Terms,
): Promise<Admission> => {
  if (!authority) throw new Error("Only a server can admit a node")
  // Always for a client only: a server signs the certificates that it serves with itself.
  const certificate = await issue(authority.clusterCa, { id: peer.id, publicKey, hosts: [] }, validity)
  const admission: Admission = { clusterId, epoch, memberId, role: peer.role, roster, certificate, ca }
  return peer.role === "server" && occasion === "join" ? { ...admission, authority } : admission
}
