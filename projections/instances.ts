import { envelope, keyOf, touch } from "../domain/core/envelope.ts"
import type { Instance, InstanceEvent } from "../domain/instance/model.ts"
import type { Draft, Reducers } from "./draft.ts"

const patch = (draft: Draft, id: string, fields: Partial<Instance>): void =>
  draft.update("instances", id, (instance) => touch(instance, draft.state, fields))

export const instanceReducers: Reducers<InstanceEvent> = {
  InstanceCreated: (draft, event) => {
    const { state } = draft
    const { owner, ordinal, restart } = event
    // The template is shared with the service, so the log holds it once.
    const service = state.services.get(keyOf({ namespace: event.namespace, name: owner.name }))
    if (!service) return
    const predecessor = restart && state.instances.get(restart.of)
    draft.put("instances", {
      ...envelope(event.id, event, state),
      generation: service.templateGeneration,
      owner,
      ordinal,
      template: service.template,
      restartCount: predecessor ? predecessor.restartCount + 1 : 0,
      failures: restart?.failures ?? 0,
      lastEnding: predecessor?.ending,
      notBefore: restart?.notBefore ?? state.time,
      ready: false,
      stopRequested: false,
    })
  },
  InstancePlaced: (draft, { id, nodeId }) => patch(draft, id, { nodeId, unplaceable: undefined }),
  InstanceUnplaceable: (draft, { id, message }) => patch(draft, id, { unplaceable: message }),
  InstanceStarted: (draft, { id, whereabouts }) => patch(draft, id, { whereabouts, startedAt: draft.state.time }),
  InstanceReadinessChanged: (draft, { id, ready }) => patch(draft, id, { ready }),
  InstanceStopRequested: (draft, { id }) => patch(draft, id, { stopRequested: true }),
  InstanceEnded: (draft, { id, ending }) => patch(draft, id, { ending, endedAt: draft.state.time, ready: false }),
  InstanceRemoved: (draft, { id }) => draft.remove("instances", id),
}
