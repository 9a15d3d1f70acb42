import * as Result from "effect/Result"
import * as Schema from "effect/Schema"
import { right } from "../access/rights.ts"
import { nameOfActor } from "../core/actor.ts"
import { isDeleting, keyOf } from "../core/envelope.ts"
import { Name, RefFields, Text } from "../core/fields.ts"
import { notFound, type Refusal, refuse } from "../core/refusal.ts"
import { accept, decider } from "../decider.ts"
import type { Event } from "../entry.ts"
import { isWanted } from "../instance/model.ts"
import { type Candidate, candidatesIn, type Filter, firstOf, isOpen, Placer } from "../instance/placement.ts"
import { findNode } from "../node/decide.ts"
import type { State } from "../state.ts"
import { suitsFor } from "./claims.ts"
import { needs, titleOf, withVolume } from "./decide.ts"
import { holdersOf, homeOf, keptOn, memberOf, usersOf, volumesOf } from "./lookup.ts"
import {
  claimantKeyOf,
  copyOf,
  handleFor,
  isOnSource,
  isProvisioned,
  MOVE_STAGES,
  Outcome,
  refOf,
  type Volume,
  type VolumeMove,
  volumeTarget,
} from "./model.ts"

export type Moving = Volume & { readonly move: VolumeMove }

export const groupNamed = (state: State, group: string): Moving[] => state.volumes.within("move", group) as Moving[]

/** A volume, and those on its node that an instance needs along with it. */
function companyOf(state: State, first: Volume): Volume[] {
  const company = new Set([first])
  for (const volume of company) {
    const { namespace, claimant } = volume
    const siblings = claimant ? state.volumes.within("claimant", claimantKeyOf(namespace, claimant)) : []
    const others = [
      ...usersOf(state, volume).flatMap((user) => volumesOf(state, user)),
      ...siblings.filter((sibling) => sibling.claimant?.ordinal === claimant?.ordinal),
    ]
    for (const other of others) if (homeOf(state, other) === first.nodeId) company.add(other)
  }
  return [...company]
}

function objectionToMoving(volume: Volume): string | undefined {
  if (volume.driver !== "local")
    return `The ${titleOf(volume)} is of the ${volume.driver} driver, and only local ones move.`
  if (volume.move) return `The ${titleOf(volume)} is moving already.`
  if (isDeleting(volume)) return `The ${titleOf(volume)} is being deleted.`
  return isProvisioned(volume) ? undefined : `The ${titleOf(volume)} has no data yet, so there is nothing to move.`
}

/** A node that suits the volumes, and every instance that would follow them. */
function destinationOf(state: State, company: readonly Volume[], wanted?: string): Result.Result<string, Refusal> {
  const candidates = candidatesIn(state)
  const users = company.flatMap((volume) => usersOf(state, volume).filter(isWanted))
  const followers = [...new Map(users.map((user) => [user.owner.id, user])).values()].map((user): Filter => {
    const placer = new Placer(state, candidates, user)
    return (candidate) => placer.objection(user, candidate)
  })
  const objection = firstOf([isOpen, ...company.map((volume) => suitsFor(state, volume)), ...followers])
  const others = candidates.filter(({ node }) => node.id !== company[0]?.nodeId && node.id === (wanted ?? node.id))
  const burden = ({ node, load }: Candidate): number => load + state.volumes.count("onNode", node.id)
  const [best] = others.filter((one) => !objection(one)).sort((a, b) => burden(a) - burden(b))
  if (best) return Result.succeed(best.node.id)
  const reasons = others.slice(0, 5).map((one) => `${one.node.name} is ${objection(one)}`)
  return refuse(
    "Conflict",
    `No node can take volume ${company[0]?.name}: ${reasons.join("; ") || "there is no other"}.`,
  )
}

export const MoveVolume = decider(
  "MoveVolume",
  { ...RefFields, to: Schema.optionalKey(Name) },
  {
    from: (state, ref) => {
      const volume = state.volumes.get(keyOf(ref))
      return [ref, ...(volume ? companyOf(state, volume) : [])].flatMap((one) => needs("update")(state, one))
    },
    target: volumeTarget,
    decide: (state, command, { newId }) =>
      withVolume(state, command, (volume) => {
        const wanted = command.to === undefined ? undefined : findNode(state, command.to)
        if (command.to !== undefined && !wanted) return notFound({ kind: "node", namespace: "", name: command.to })
        if (wanted && wanted.id === (volume.move?.to ?? homeOf(state, volume))) return accept()
        const company = companyOf(state, volume)
        const objection = company.map(objectionToMoving).find(Boolean)
        if (objection) return refuse("Conflict", objection)
        const source = memberOf(state, volume.nodeId)
        if (source?.condition !== "Ready")
          return refuse("Conflict", `The node of ${titleOf(volume)} is not ready. Restore a snapshot if it is gone.`)
        const group = newId()
        return Result.map(destinationOf(state, company, wanted?.id), (to) =>
          company.map((one): Event => {
            const plan = { group, from: source.id, to, oldHandle: one.handle, newHandle: handleFor(one, group) }
            return { type: "VolumeMoveStarted", ...refOf(one), plan }
          }),
        )
      }),
  },
)

/** Starts a move for every local volume of a node. They then go one instance at a time. */
export const EvacuateVolumes = decider(
  "EvacuateVolumes",
  { name: Name },
  {
    from: () => [right("update", "nodes")],
    target: ({ name }) => ({ kind: "node", namespace: "", name }),
    before: (state, { name }) => {
      const node = findNode(state, name)
      const seen = new Set<Volume>()
      return (node ? keptOn(state, node) : []).flatMap((volume) => {
        if (seen.has(volume)) return []
        const company = companyOf(state, volume)
        for (const one of company) seen.add(one)
        return company.some(objectionToMoving) ? [] : [MoveVolume.make(refOf(volume))]
      })
    },
    decide: (state, { name }) => (findNode(state, name) ? accept() : notFound({ kind: "node", namespace: "", name })),
  },
)

const discarding = (volume: Volume, handle: string, nodeId: string): Event => ({
  type: "VolumeCopyDiscarded",
  ...refOf(volume),
  discard: { ...copyOf(volume), handle, nodeId },
})

/** Before the switch, the new copy goes. After it, the old one stays, since the new has yet to prove itself. */
const abandon = (state: State, group: string, message: string): Event[] =>
  groupNamed(state, group).flatMap((volume): Event[] => [
    ...(isOnSource(volume.move) ? [discarding(volume, volume.move.newHandle, volume.move.to)] : []),
    { type: "VolumeMoveFailed", ...refOf(volume), message },
  ])

export const CancelVolumeMove = decider("CancelVolumeMove", RefFields, {
  from: needs("update"),
  target: volumeTarget,
  decide: (state, ref) =>
    withVolume(state, ref, ({ move }) =>
      move
        ? Result.succeed(abandon(state, move.group, "It was cancelled."))
        : refuse("Conflict", `The ${titleOf(ref)} is not moving.`),
    ),
})

const GroupFields = { ...RefFields, group: Text }

export const AbandonVolumeMove = decider(
  "AbandonVolumeMove",
  { ...GroupFields, message: Text },
  {
    from: "system",
    target: volumeTarget,
    decide: (state, { group, message }) => Result.succeed(abandon(state, group, message)),
  },
)

export const AdvanceVolumeMove = decider("AdvanceVolumeMove", GroupFields, {
  from: "system",
  target: volumeTarget,
  decide: (state, { group }) => {
    const moving = groupNamed(state, group)
    const stage = MOVE_STAGES[MOVE_STAGES.indexOf(moving[0]?.move.stage ?? "remove") + 1]
    const advances = moving.flatMap((volume): Event[] => [
      ...(stage === "remove" ? [discarding(volume, volume.move.oldHandle, volume.move.from)] : []),
      stage
        ? { type: "VolumeMoveAdvanced", ...refOf(volume), stage }
        : { type: "VolumeMoveCompleted", ...refOf(volume) },
    ])
    // A job is left to finish.
    const writers = stage === "stop" ? new Set(moving.flatMap((volume) => holdersOf(state, volume))) : []
    const stops = [...writers].filter((one) => isWanted(one) && one.owner.kind === "service")
    return accept(...advances, ...stops.map(({ id }): Event => ({ type: "InstanceStopRequested", id })))
  },
})

/** The target's account of its part of a stage. */
export const ReportVolumeMove = decider(
  "ReportVolumeMove",
  { ...GroupFields, stage: Schema.Literals(["allocate", "copy", "verify"]), outcome: Outcome },
  {
    from: "node",
    target: volumeTarget,
    decide: (state, { group, stage, outcome, ...ref }, { actor }) => {
      const move = state.volumes.get(keyOf(ref))?.move
      if (move?.group !== group || move.stage !== stage || move.to !== nameOfActor(actor))
        return refuse("Conflict", "The report is stale.")
      if ("message" in outcome) return Result.succeed(abandon(state, group, outcome.message))
      return move.isDone ? accept() : accept({ type: "VolumeMoveStepFinished", ...refOf(ref), stage, ...outcome })
    },
  },
)

export const moveDeciders = [
  MoveVolume,
  EvacuateVolumes,
  CancelVolumeMove,
  AbandonVolumeMove,
  AdvanceVolumeMove,
  ReportVolumeMove,
]
