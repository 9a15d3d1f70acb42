import { nodeIdOfMember } from "../../../domain/node/model.ts"
import { AlertState } from "../../../domain/observe/model.ts"
import type { Replica } from "../../ports/replica.ts"
import type { Reading } from "./readings.ts"

/** What a server knows of Raft and of the cluster. */
export function clusterReadings(replica: Replica["Service"]): Reading[] {
  const [raft, state] = [replica.raft.status(), replica.state()]
  const [nodes, rules] = [[...state.nodes.values()], [...state.alertRules.values()]]
  const peer = (id: string): Record<string, string> => ({ peer: state.nodes.get(nodeIdOfMember(id))?.name ?? id })
  const tally = (label: string, kinds: readonly string[], values: readonly string[]): Reading[2] =>
    [...new Set([...kinds, ...values])].map((kind) => [{ [label]: kind }, values.filter((one) => one === kind).length])
  // biome-ignore format: one line a metric
  return [
    ["raft_is_leader", "Whether this server leads.", Number(raft.leading)],
    ["raft_has_leader", "Whether this server knows of a leader.", Number(raft.leader !== undefined)],
    ["raft_term", "The term, which rises with each election.", raft.term],
    ["raft_last_record", "The last record in this server's log.", raft.lastIndex],
    ["raft_committed_record", "The last record known to be committed.", raft.commit],
    ["raft_applied_record", "The last record applied here.", raft.applied],
    ["raft_snapshot_record", "The record of the last snapshot.", raft.snapshotIndex],
    ["raft_members", "Servers, by role.", tally("role", ["voter", "learner"], raft.members.map(({ role }) => role))],
    ["raft_peer_lag_records", "On the leader, the records that each other server has yet to sync.", raft.peers.map(({ id, match }) => [peer(id), raft.lastIndex - match])],
    ["raft_peer_active", "On the leader, whether each other server answers.", raft.peers.map(({ id, active }) => [peer(id), Number(active)])],
    ["log_index", "The last entry applied here.", state.index],
    ["nodes", "Nodes, by condition.", tally("condition", ["Ready", "Silent", "Lost"], nodes.map(({ condition }) => condition))],
    ["services", "Services.", state.services.size],
    ["scheduler_placed_instances", "Live instances on each node.", nodes.map(({ id, name }) => [{ node: name }, state.instances.count("liveOnNode", id)])],
    ["scheduler_waiting_instances", "Instances that await their placement, or a backoff.", [...state.instances.sorted("due")].length],
    ["scheduler_unplaceable_instances", "Instances that fit on no node.", [...state.instances.sorted("unplaceable")].length],
    ["alert_rules", "Alert rules, by state.", tally("state", AlertState.literals, rules.map((rule) => rule.state))],
    ["alert_undelivered_notices", "Notices that channels have yet to take.", rules.reduce((sum, { outbox }) => sum + outbox.length, 0)],
  ]
}
