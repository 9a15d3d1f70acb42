import { isoTime } from "../core/envelope.ts"
import type { Kind } from "../kind.ts"
import { authTypeOf, withoutSecrets } from "./auth-spec.ts"
import { loginOf } from "./choose.ts"
import { ApplyRegistry, DeleteRegistry } from "./decide.ts"
import { type Registry, RegistrySpec } from "./model.ts"
import { sealLogin } from "./seal.ts"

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
  seal(spec: RegistrySpec, seal, current) {
    const login = loginOf(spec)
    return login ? { ...spec, auth: sealLogin(seal, login, current?.spec.auth) } : spec
  },
  deletion: DeleteRegistry.type,
}
