import { envelope, touch } from "../domain/core/envelope.ts"
import { isSilent, type Node, type NodeEvent } from "../domain/node/model.ts"
import type { Draft, Reducers } from "./draft.ts"
import { releaseSubnet } from "./network.ts"

const patch = (draft: Draft, id: string, fields: Partial<Node>): void =>
  draft.update("nodes", id, (node) => touch(node, draft.state, fields))

export const nodeReducers: Reducers<NodeEvent> = {
  NodeJoined: (draft, { node }) =>
    draft.put("nodes", {
      ...envelope(node.id, { namespace: "", name: node.name }, draft.state),
      ...node,
      condition: "Joining",
      conditionSince: draft.state.time,
      incarnation: 1,
      demoted: false,
    }),
  NodeMoved: (draft, { id, location }) => patch(draft, id, location),
  NodeRejoined: (draft, { id, incarnation }) => patch(draft, id, { incarnation, divergedAt: undefined }),
  NodeDescribed: (draft, { id, facts }) => patch(draft, id, { facts }),
  NodeConditionChanged: (draft, { id, condition }) => {
    const { time, nodes } = draft.state
    const node = nodes.get(id)
    const hasReturned = node !== undefined && isSilent(node) && condition === "Ready"
    patch(draft, id, { condition, conditionSince: time, ...(hasReturned ? { returnedAt: time } : {}) })
  },
  NodeAvailabilityChanged: (draft, { id, availability }) => patch(draft, id, { availability }),
  NodeLabelled: (draft, { id, labels }) =>
    patch(draft, id, { labelOverrides: { ...draft.state.nodes.get(id)?.labelOverrides, ...labels } }),
  NodeVotingChanged: (draft, { id, demoted }) => patch(draft, id, { demoted }),
  NodeDiverged: (draft, { id, atIndex }) => patch(draft, id, { divergedAt: atIndex }),
  NodeRemovalRequested: (draft, { id }) =>
    patch(draft, id, { deletedAt: draft.state.time, finalizers: ["instance-cleanup", "membership"] }),
  NodeRemoved: (draft, { id }) => {
    releaseSubnet(draft, id)
    draft.remove("nodes", id)
  },
}
