import * as Result from "effect/Result"
import { IssueJoinToken } from "../../domain/access/join-tokens.ts"
import { IssueAdminToken } from "../../domain/access/tokens.ts"
import { FoundCluster } from "../../domain/cluster/decide.ts"
import { isDeleting } from "../../domain/core/envelope.ts"
import { hostPortsOf } from "../../domain/instance/template.ts"
import { JoinNode, RemoveNode, RenewNode, SetNodeVoting } from "../../domain/node/decide.ts"
import { memberIdOf } from "../../domain/node/model.ts"
import { ScaleService } from "../../domain/service/decide.ts"
import { isMajority } from "./checks/raft.ts"
import { ADMIN } from "./clients.ts"
import { EPOCH } from "./disk.ts"
import { CLUSTER_ID } from "./node.ts"

const SECRET_HASHES = { admin: "a".repeat(64), server: "b".repeat(64), agent: "c".repeat(64) }
const TEND_EVERY_MS = 100

/** Founds the cluster and changes its nodes, with the commands that `rune` would send. */
export class Operator {
  /** A server that is never removed, demoted or wiped, so that the services always have somewhere to go. */
  mainstay = undefined
  #applicants = new Set()

  constructor(cluster, clients) {
    this.cluster = cluster
    this.world = cluster.world
    this.clients = clients
  }

  async found(servers, agents) {
    const founder = this.cluster.addHost("server")
    await founder.replaceDisk(1, { isFounder: true })
    await founder.start()
    const cluster = { id: CLUSTER_ID, epoch: EPOCH, keyFingerprint: "key", serviceCidr: "10.96.0.0/28" }
    await this.send(FoundCluster.make({ ...cluster, founder: founder.identity }), "system:founding")
    await this.send(IssueAdminToken.make({ secretHash: SECRET_HASHES.admin }), "system:founding")
    for (const role of ["server", "agent"])
      await this.send(IssueJoinToken.make({ role, secretHash: SECRET_HASHES[role], lifetimeSeconds: 86_400 }))
    const roles = [...Array(servers - 1).fill("server"), ...Array(agents).fill("agent")]
    await Promise.all(roles.map((role) => this.join(role)))
    this.mainstay = this.world.pick(this.cluster.hosts.filter(({ role }) => role === "server"))
    void this.#tend()
  }

  /** Gives whether the cluster answered. */
  async send(command, actor = ADMIN, servers = undefined) {
    const answer = await this.clients.submit({ id: this.world.id(), actor, command }, servers)
    return answer !== undefined && Result.isSuccess(answer)
  }

  join(role) {
    const host = this.cluster.addHost(role)
    // It stays off until the log has it.
    host.isRetired = true
    this.#applicants.add(host)
    return this.send(JoinNode.make({ node: host.identity, secretHash: SECRET_HASHES[role] }), "system:joining")
  }

  remove(host) {
    return this.send(RemoveNode.make({ name: host.id }))
  }

  /** Force vouches that the host's workloads have stopped, so it is switched off first. */
  writeOff(host, servers = undefined) {
    host.retire()
    return this.send(RemoveNode.make({ name: host.id, force: true }), ADMIN, servers)
  }

  /** A host port fits once on a node. A service that needs more nodes than stay would hold up rollouts and drains. */
  async shrinkToFit(servers) {
    const { nodes, services } = this.cluster.state
    const room = [...nodes.values()].filter((node) => !isDeleting(node)).length
    for (const service of services.values()) {
      const { namespace, name, scale, template } = service
      if (scale > room && hostPortsOf(template).length > 0 && !isDeleting(service))
        await this.send(ScaleService.make({ namespace, name, scale: room }), ADMIN, servers)
    }
  }

  setVoting(host, voting) {
    return this.send(SetNodeVoting.make({ name: host.id, voting }))
  }

  /** If the answer is lost, the server starts again on its old log, whatever the cluster has decided. */
  async rejoin(host) {
    const { address, ports } = host.identity
    host.crash()
    const command = RenewNode.make({ id: host.id, location: { address, ports }, rejoin: true })
    if (await this.send(command, "system:joining")) await this.world.sleep(1_000)
    await host.start()
  }

  /** Starts the hosts that have joined, switches off those that have left, and wipes those that are to rejoin. */
  async #tend() {
    for (; ; await this.world.sleep(TEND_EVERY_MS)) {
      for (const host of this.cluster.hosts) {
        const node = this.cluster.state.nodes.get(host.id)
        if (node && this.#applicants.delete(host)) {
          host.isRetired = false
          await this.#install(host, node)
        } else if (host.isRetired) continue
        else if (!node) host.retire()
        else if (host.disk && host.disk.memberId !== memberIdOf(node) && this.#canSpare(host.disk.memberId))
          await this.#install(host, node)
      }
    }
  }

  async #install(host, node) {
    this.world.note(`${host.id} starts afresh`)
    if (host.role === "server") await host.replaceDisk(node.incarnation)
    void host.start()
  }

  /** Destroying a vote that a majority needs, or is about to, would end the cluster through no fault of its own. */
  #canSpare(memberId) {
    const { hosts, memberships } = this.cluster
    const isOther = (id) => id !== memberId && hosts.some(({ disk, isLost }) => disk?.memberId === id && !isLost)
    const statuses = hosts.flatMap(({ engine }) => engine?.raft.status() ?? [])
    const isCountedOn = ({ id, role, peers }) =>
      (id === memberId && role === "leader") || peers.some((peer) => peer.id === memberId && peer.active)
    return !statuses.some(isCountedOn) && memberships.every((members) => isMajority(members, isOther))
  }
}
