import * as Result from "effect/Result"
import type { Tagged } from "../../domain/decider.ts"
import { FinalizeNode, isVacated } from "../../domain/node/decide.ts"
import { memberIdOf, type Node, shouldVote } from "../../domain/node/model.ts"
import type { State } from "../../domain/state.ts"
import type { MemberChange, Status } from "../../raft/index.ts"
import type { Link, Method } from "../ports/link.ts"
import type { Replica } from "../ports/replica.ts"
import { type Cancel, every, type Time } from "../ports/time.ts"
import { wouldStrandBlobs } from "./blobs/hand-over.ts"

/** Asks the leader to hand over to a member, or to the best. The answer is why it did not, if it did not. */
export const HandOver: Method<string | null, string | null> = { name: "hand-over", callers: "servers" }

const CHECK_EVERY_MS = 100

type Step = { readonly change: MemberChange } | { readonly command: Tagged; readonly cause: number }

/** What would bring Raft's members closer to the servers in the log, most urgent first. */
function membershipSteps(state: State, { id, members, peers }: Status): Step[] {
  const servers = state.nodes.within("role", "server")
  const staying = servers.filter((node) => !isVacated(state, node))
  const roleOf = (node: Node): string | undefined => members.find((member) => member.id === memberIdOf(node))?.role
  const changes = (type: MemberChange["type"], nodes: readonly Node[]): Step[] =>
    nodes.map((node) => ({ change: { type, id: memberIdOf(node) } }))
  const promotable = staying.filter(
    (node) =>
      shouldVote(node) &&
      roleOf(node) === "learner" &&
      peers.some((peer) => peer.id === memberIdOf(node) && peer.caughtUp),
  )
  // Two voters would stop when either did, which is worse than one. So the second waits for a third,
  // unless it is to take the place of the first.
  const isAlone = members.filter(({ role }) => role === "voter").length === 1
  const mustWait =
    isAlone && promotable.length < 2 && staying.some((node) => memberIdOf(node) === id && shouldVote(node))
  const surplus = members.filter((member) => !staying.some((node) => memberIdOf(node) === member.id))
  return [
    ...changes(
      "add",
      staying.filter((node) => roleOf(node) === undefined),
    ),
    ...changes("promote", mustWait ? [] : promotable),
    ...surplus.map((member): Step => ({ change: { type: "remove", id: member.id } })),
    ...changes(
      "demote",
      staying.filter((node) => node.demoted && roleOf(node) === "voter"),
    ),
    ...servers
      .filter((node) => isVacated(state, node) && roleOf(node) === undefined)
      .map((node) => ({ command: FinalizeNode.make({ id: node.id }), cause: node.revision })),
  ]
}

/** On the leader, keeps Raft's members in step with the log. Raft refuses what is unsafe for now; it is tried again. */
export function reconcileMembers(replica: Replica["Service"], link: Link["Service"], time: Time["Service"]): Cancel {
  let isBusy = false

  async function takeFirstPossible(steps: readonly Step[]): Promise<void> {
    for (const step of steps) {
      if ("change" in step && (await wouldStrandBlobs(step.change, replica.state(), link))) continue
      const result = await ("change" in step
        ? replica.raft.change(step.change)
        : replica.submit({ actor: "system:membership", ...step }))
      if (Result.isSuccess<unknown, unknown>(result) || !replica.raft.status().leading) return
    }
  }

  const stopServing = link.handle(HandOver, async (to) => {
    const result = await replica.raft.transfer(to ?? undefined)
    return Result.isFailure(result) ? result.failure.message : null
  })
  const stopChecking = every(time, CHECK_EVERY_MS, () => {
    const status = replica.raft.status()
    const state = replica.state()
    // Until the log names this server, the cluster is still being founded.
    if (isBusy || !status.leading || !state.nodes.get(link.self)) return
    isBusy = true
    void takeFirstPossible(membershipSteps(state, status)).finally(() => {
      isBusy = false
    })
  })
  return () => {
    stopServing()
    stopChecking()
  }
}
