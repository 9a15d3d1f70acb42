import { hostPort, type Peer, type Roster } from "../../contract/join.ts"
import { subjectOf } from "../identity/certificates.ts"
import { type Identity, peerOf } from "../identity/identity.ts"
import { linkSubject, RAFT_SUBJECTS } from "./subjects.ts"

export const CONFIG_FILE = "nats.conf"
const HANDSHAKE_TIMEOUT_SECONDS = 5

/** File names and their content. */
export type NatsFiles = Readonly<Record<string, string>>

const userOf = ({ id, role }: Peer): object => {
  const raft = role === "server" ? [RAFT_SUBJECTS] : []
  return {
    user: subjectOf(id),
    permissions: {
      publish: { allow: [linkSubject(id, "*"), ...raft] },
      subscribe: { allow: [linkSubject("*", id), ...raft] },
    },
  }
}

// A removed server keeps the CA keys and can sign what it likes, so only pinned keys shut it out.
const tlsFor = (listener: "client" | "route", admitted: Roster): object => ({
  cert_file: `${listener}.pem`,
  ca_file: `${listener}-ca.pem`,
  key_file: "key.pem",
  timeout: HANDSHAKE_TIMEOUT_SECONDS,
  pinned_certs: admitted.map(({ keyPin }) => keyPin),
})

/**
 * NATS reads JSON as configuration. Paths are relative and nodes appear by id, so no text that a user chose is in it.
 */
export const natsFiles = (identity: Identity, roster: Roster): NatsFiles => {
  const { id, address, ports } = identity
  // This node is always listed: its own connection needs that, and to NATS an empty list of pins admits anyone.
  const nodes = [peerOf(identity), ...roster.filter((peer) => peer.id !== id)].sort((a, b) => (a.id < b.id ? -1 : 1))
  const servers = nodes.filter(({ role }) => role === "server")
  const config = {
    server_name: id,
    listen: hostPort(address, ports.nats),
    // A frozen reader blocks its writers for this long, and with them their traffic to healthy nodes.
    write_deadline: "1s",
    ping_interval: "1s",
    ping_max: 3,
    tls: { ...tlsFor("client", nodes), verify_and_map: true },
    authorization: { timeout: HANDSHAKE_TIMEOUT_SECONDS, users: nodes.map(userOf) },
    cluster: {
      name: "runelog",
      listen: hostPort(address, ports.route),
      no_advertise: true,
      tls: tlsFor("route", servers),
      routes: servers
        .filter((peer) => peer.id !== id)
        .map((peer) => `nats://${hostPort(peer.address, peer.ports.route)}`),
    },
  }
  return {
    "key.pem": identity.key,
    "client.pem": identity.certificate,
    "client-ca.pem": identity.ca,
    "route.pem": identity.routeCertificate ?? "",
    "route-ca.pem": identity.authority?.routeCa.certificate ?? "",
    [CONFIG_FILE]: `${JSON.stringify(config, null, 2)}\n`,
  }
}
