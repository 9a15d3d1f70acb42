import { envelope, revise } from "../domain/core/envelope.ts"
import type { NamespaceEvent } from "../domain/namespace/model.ts"
import type { Reducers } from "./draft.ts"

export const namespaceReducers: Reducers<NamespaceEvent> = {
  NamespaceCreated: (draft, { id, spec }) =>
    draft.put("namespaces", { ...envelope(id, { namespace: "", name: spec.name }, draft.state), spec }),
  NamespaceUpdated: (draft, { spec }) =>
    draft.update("namespaces", spec.name, (namespace) => revise(namespace, draft.state, { spec })),
  NamespaceDeletionRequested: (draft, { name }) =>
    draft.update("namespaces", name, (namespace) =>
      revise(namespace, draft.state, { deletedAt: draft.state.time, finalizers: ["service-cleanup"] }),
    ),
  NamespaceDeleted: (draft, { name }) => draft.remove("namespaces", name),
}
