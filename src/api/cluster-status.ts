import { CLUSTER, formatOf } from "../../domain/cluster/model.ts"
import { memberIdOf, nodeIdOfMember } from "../../domain/node/model.ts"
import type { State } from "../../domain/state.ts"
import type { ClusterStatus, Finding } from "../contract/api.ts"
import type { Backend } from "./route.ts"

/** Where clients reach the servers. */
export const serverUrls = (state: State, except?: string): string[] =>
  state.nodes.within("role", "server").flatMap(({ id, facts }) => (id === except ? [] : (facts?.apiUrls ?? [])))

export function alarmsOf({ engine, blobKeeper }: Backend): Finding[] {
  const state = engine.state()
  const alarm = (subject: string, message: string, remedy: string): Finding => ({
    subject,
    level: "problem",
    message,
    remedy,
  })
  const { shortfall, trouble } = engine.archive
  const diverged = state.nodes.within("role", "server").filter(({ divergedAt }) => divergedAt !== undefined)
  return [
    ...(engine.raft.status().leader === undefined
      ? [
          alarm(
            "quorum",
            "There is no leader.",
            "Start a majority of the servers. If they are gone for good, run `rune cluster recover`.",
          ),
        ]
      : []),
    ...diverged.map(({ name, divergedAt }) =>
      alarm(
        `server ${name}`,
        `The state of server ${name} differed from the leader's at index ${divergedAt}.`,
        "Stop it, run `rune cluster rejoin` on its data directory, and please report this.",
      ),
    ),
    ...(shortfall ? [alarm("history", shortfall, "Raise --history-max-size, or lower --history-max-age.")] : []),
    ...blobKeeper
      .alarms()
      .map((gap) => alarm("blobs", gap, "Bring back a server that has it, or delete what holds it.")),
    ...(trouble ? [alarm("history", trouble, "Check this server's disk, run `rune log verify`, and restart it.")] : []),
    ...(state.cluster.get(CLUSTER)?.unconfirmed
      ? [
          alarm(
            "epoch",
            "The cluster was restored or recovered, and keeps workloads that it does not know.",
            "Check the nodes, then run `rune cluster confirm`.",
          ),
        ]
      : []),
  ]
}

export function clusterStatus(backend: Backend): ClusterStatus {
  const { engine, link } = backend
  const state = engine.state()
  const { leader, term, members } = engine.raft.status()
  const cluster = state.cluster.get(CLUSTER)
  return {
    id: cluster?.id ?? "",
    epoch: cluster?.epoch ?? "",
    format: formatOf(state),
    leader: (leader && state.nodes.get(nodeIdOfMember(leader))?.name) ?? null,
    term,
    members: [...state.nodes.sorted("name")]
      .filter(({ role }) => role === "server")
      .map((node) => ({
        name: node.name,
        id: node.id,
        address: node.address,
        role: members.find(({ id }) => id === memberIdOf(node))?.role ?? "learner",
        applied: node.id === link.self ? state.index : (engine.presence.lastBeatOf(node.id)?.applied?.index ?? 0),
        reachable: node.id === link.self || engine.presence.clockOf(node.id) !== undefined,
      })),
    alarms: alarmsOf(backend).map(({ message, remedy }) => `${message} ${remedy}`),
  }
}
