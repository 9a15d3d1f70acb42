import { isDeleting } from "../../../domain/core/envelope.ts"
import { isLive } from "../../../domain/instance/model.ts"
import { memberIdOf, shouldVote } from "../../../domain/node/model.ts"
import { hasFallenBack } from "../../../domain/service/rollout.ts"

function* nodeWork({ state, inService, raft }) {
  for (const node of state.nodes.values()) {
    if (isDeleting(node) || !inService.some(({ id }) => id === node.id)) yield `${node.id} has not left`
    if (node.condition !== "Ready") yield `${node.id} is ${node.condition}`
  }
  const servers = state.nodes.within("role", "server")
  // A second voter waits for a third.
  const mayWait = servers.filter(shouldVote).length === 2
  for (const node of servers) {
    const role = raft.members.find(({ id }) => id === memberIdOf(node))?.role
    const isRight = role === (shouldVote(node) ? "voter" : "learner") || (role === "learner" && mayWait)
    if (!isRight) yield `${memberIdOf(node)} is ${role ?? "no member"}`
  }
  if (raft.members.length > servers.length) yield "Raft has a member that the log does not"
}

function* serviceWork({ state }) {
  for (const row of [...state.namespaces.values(), ...state.services.values()])
    if (isDeleting(row)) yield `${row.name} is still being deleted`
  for (const service of state.services.values()) {
    const { name, scale } = service
    const { templateGeneration } = hasFallenBack(state, service) ? service.fallback : service
    const live = state.instances.within("owner", service.id).filter(isLive)
    const ready = live.filter((instance) => instance.ready)
    const ordinals = new Set(live.map(({ ordinal }) => ordinal).filter((ordinal) => ordinal < scale))
    if (live.length !== scale || ordinals.size !== scale)
      yield `${name} has ${live.length} instances for ${scale} ordinals`
    if (ready.length !== scale) yield `${name} has ${ready.length} of ${scale} instances ready`
    if (live.some(({ generation }) => generation !== templateGeneration)) yield `${name} is not rolled out`
  }
}

function* workloadWork({ state, inService }) {
  for (const { id, workloads } of inService) {
    const meant = state.instances.within("node", id).filter(isLive)
    const { running } = workloads
    const lacks = (list, instance) => !list.some((other) => other.id === instance.id)
    for (const one of running) if (lacks(meant, one)) yield `${id} runs ${one.name}, and should not`
    for (const one of meant) if (lacks(running, one)) yield `${id} does not run ${one.name}`
  }
}

function* replicaWork({ state, inService }) {
  const servers = inService.filter(({ disk }) => disk)
  for (const { id, engine, disk } of servers) {
    const next = disk.completeThrough + 1
    if (engine?.state().index !== state.index) yield `${id} has not caught up`
    // The only copy of a batch may have gone with a server that was lost.
    if (next <= state.index && servers.some((server) => server.disk.history.has(next)))
      yield `${id} lacks entry ${next} in its history`
    if (engine?.history.completeThrough > disk.completeThrough) yield `${id} has not written its history`
  }
}

/** What a healed cluster has yet to do, if anything. */
export const unfinishedWork = (cluster) =>
  [nodeWork, serviceWork, workloadWork, replicaWork].flatMap((work) => [...work(cluster)])
