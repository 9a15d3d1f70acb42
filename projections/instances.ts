import { envelope, touch } from "../domain/core/envelope.ts"
import { type Instance, type InstanceEvent, isLive } from "../domain/instance/model.ts"
import { revisionFor } from "../domain/instance/owners.ts"
import { runKeyOf } from "../domain/job/model.ts"
import { withImageVolumes } from "../domain/volume/image.ts"
import type { Draft, Reducers } from "./draft.ts"
import { noteDigest } from "./functions.ts"
import { countBirth, countEnding, patchRun } from "./jobs.ts"
import { releaseAddress, takeAddress } from "./network.ts"

const patch = (draft: Draft, id: string, fields: Partial<Instance>): void =>
  draft.update("instances", id, (instance) => touch(instance, draft.state, fields))

export const instanceReducers: Reducers<InstanceEvent> = {
  InstanceCreated: (draft, event) => {
    const { state } = draft
    const { owner, ordinal, restart, boundTo, preferredNode, replaces } = event
    // The template is shared with the owner, so the log holds it once.
    const revision = revisionFor(state, event)
    if (!revision) return
    const predecessor = restart && state.instances.get(restart.of)
    draft.put("instances", {
      owner,
      ...(event.run && { run: countBirth(draft, event, event.run) }),
      ordinal,
      template: withImageVolumes(state, event, revision.template),
      imageDigest: revision.imageDigest,
      boundTo,
      preferredNode,
      replaces,
      restartCount: predecessor ? predecessor.restartCount + 1 : 0,
      failures: restart?.failures ?? 0,
      lastEnding: predecessor?.ending,
      notBefore: restart?.notBefore ?? state.time,
      ready: false,
      stopRequested: false,
      ...envelope(event.id, event, state),
      generation: revision.templateGeneration,
    })
  },
  InstancePlaced: (draft, { id, nodeId, lease }) => {
    if (lease?.address) takeAddress(draft, nodeId, lease.address)
    patch(draft, id, { nodeId, placedAt: draft.state.time, unplaceable: undefined, ...lease })
  },
  InstanceUnplaceable: (draft, { id, message }) => patch(draft, id, { unplaceable: message }),
  InstanceStarted: (draft, { id, whereabouts }) => patch(draft, id, { whereabouts, startedAt: draft.state.time }),
  InstanceImagePinned: (draft, { id, digest }) => {
    const first = draft.state.instances.get(id)
    for (const one of draft.state.instances.within("owner", first?.owner.id ?? ""))
      if (isLive(one) && !one.imageDigest && one.generation === first?.generation && one.run?.name === first.run?.name)
        patch(draft, one.id, { imageDigest: digest })
    if (first?.run) patchRun(draft, runKeyOf(first), () => ({ imageDigest: digest }))
    if (first?.owner.kind === "function") noteDigest(draft, first, digest)
  },
  InstanceGivenImageVolumes: (draft, { id }) => {
    const instance = draft.state.instances.get(id)
    if (instance) patch(draft, id, { template: withImageVolumes(draft.state, instance, instance.template) })
  },
  InstanceProgressed: (draft, { id, steps }) => {
    // Steps that are reported together ran one after another, and only the last has just ended.
    const msAfter = (place: number): number => steps.slice(place + 1).reduce((sum, step) => sum + step.durationMs, 0)
    const stamped = steps.map((step, place) => ({ ...step, at: draft.state.time - msAfter(place) }))
    const all = [...(draft.state.instances.get(id)?.steps ?? []), ...stamped]
    patch(draft, id, { steps: [...new Map(all.map((step) => [step.stage, step])).values()] })
  },
  InstanceReadinessChanged: (draft, { id, ready, unreadiness }) => {
    const readyAt = draft.state.instances.get(id)?.readyAt ?? (ready ? draft.state.time : undefined)
    patch(draft, id, { ready, readyAt, unreadiness })
  },
  InstanceHurried: (draft, { id }) => patch(draft, id, { failures: 0, notBefore: draft.state.time }),
  InstanceMoveRequested: (draft, { id, nodeId }) => patch(draft, id, { movingTo: nodeId }),
  InstanceStopRequested: (draft, { id, withinSeconds }) =>
    patch(draft, id, { stopRequested: true, stopWithinSeconds: withinSeconds, deletedAt: draft.state.time }),
  InstanceEnded: (draft, { id, ending }) => {
    releaseAddress(draft, id)
    patch(draft, id, { ending, endedAt: draft.state.time, ready: false })
    const instance = draft.state.instances.get(id)
    if (instance?.run) countEnding(draft, instance, ending)
  },
  InstanceRemoved: (draft, { id }) => draft.remove("instances", id),
}
