import { envelope, keyOf, type Ref, revise } from "../domain/core/envelope.ts"
import type { Service, ServiceEvent } from "../domain/service/model.ts"
import type { Draft, Reducers } from "./draft.ts"

const change = (draft: Draft, ref: Ref, fields: Partial<Service>, replacesInstances = false): void =>
  draft.update("services", keyOf(ref), (service) =>
    revise(service, draft.state, {
      ...fields,
      lastNonZeroScale: fields.scale || service.lastNonZeroScale,
      templateGeneration: replacesInstances ? service.generation + 1 : service.templateGeneration,
    }),
  )

export const serviceReducers: Reducers<ServiceEvent> = {
  ServiceCreated: (draft, event) =>
    draft.put("services", {
      ...envelope(event.id, event, draft.state),
      labels: event.labels,
      scale: event.scale,
      lastNonZeroScale: event.scale || 1,
      template: event.template,
      templateGeneration: 1,
    }),
  ServiceUpdated: (draft, { type: _, namespace, name, ...fields }) =>
    change(draft, { namespace, name }, fields, fields.template !== undefined),
  ServiceScaled: (draft, event) => change(draft, event, { scale: event.scale }),
  ServiceRestarted: (draft, event) => change(draft, event, { scale: event.scale }, true),
  ServiceDeletionRequested: (draft, event) =>
    change(draft, event, { deletedAt: draft.state.time, finalizers: ["instance-cleanup"] }),
  ServiceDeleted: (draft, event) => draft.remove("services", keyOf(event)),
}
