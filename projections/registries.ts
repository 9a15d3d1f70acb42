import { envelope, revise } from "../domain/core/envelope.ts"
import type { RegistryEvent } from "../domain/registry/model.ts"
import type { Reducers } from "./draft.ts"

export const registryReducers: Reducers<RegistryEvent> = {
  RegistryCreated: (draft, { id, spec }) =>
    draft.put("registries", { ...envelope(id, { namespace: "", name: spec.name }, draft.state), spec }),
  RegistryUpdated: (draft, { spec }) =>
    draft.update("registries", spec.name, (registry) => revise(registry, draft.state, { spec })),
  RegistryDeleted: (draft, { name }) => draft.remove("registries", name),
}
