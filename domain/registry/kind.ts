import { isoTime } from "../core/envelope.ts"
import type { Kind } from "../kind.ts"
import { authTypeOf, withoutSecrets } from "./auth-spec.ts"
import { ApplyRegistry, DeleteRegistry } from "./decide.ts"
import { type Registry, RegistrySpec } from "./model.ts"

export interface RegistryView extends RegistrySpec {
  readonly id: string
  readonly generation: number
  readonly createdAt: string
  readonly updatedAt: string
}

export const registryKind: Kind<Registry, RegistryView> = {
  name: "registry",
  plural: "registries",
  aliases: [],
  namespaced: false,
  table: "registries",
  find: (state, { name }) => state.registries.get(name),
  list: (state, _, from) => state.registries.values("", from?.name),
  view: (_, { id, spec, generation, createdAt, updatedAt }) => ({
    id,
    generation,
    ...spec,
    auth: spec.auth && { ...withoutSecrets(spec.auth), type: authTypeOf(spec.auth) },
    createdAt: isoTime(createdAt),
    updatedAt: isoTime(updatedAt),
  }),
  cast: { spec: RegistrySpec, command: ApplyRegistry.type },
  deletion: DeleteRegistry.type,
}
