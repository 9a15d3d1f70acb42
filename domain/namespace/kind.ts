import { isoTime, optionalTime } from "../core/envelope.ts"
import type { Kind } from "../kind.ts"
import { ApplyNamespace, DeleteNamespace } from "./decide.ts"
import { type Namespace, NamespaceSpec } from "./model.ts"
import { type Usage, usageOf } from "./quota.ts"

export interface NamespaceView extends NamespaceSpec {
  readonly id: string
  readonly usage: Usage & { readonly storage: number }
  readonly createdAt: string
  readonly updatedAt: string
  readonly metadata: { readonly generation: number; readonly deletionTimestamp?: string }
}

export const namespaceKind: Kind<Namespace, NamespaceView> = {
  name: "namespace",
  plural: "namespaces",
  aliases: ["ns"],
  namespaced: false,
  table: "namespaces",
  find: (state, { name }) => state.namespaces.get(name),
  list: (state, _, from) => state.namespaces.values("", from?.name),
  view: (state, namespace) => ({
    id: namespace.id,
    ...namespace.spec,
    usage: { ...usageOf(state, namespace.name), storage: state.volumes.count("bytes", namespace.name) },
    createdAt: isoTime(namespace.createdAt),
    updatedAt: isoTime(namespace.updatedAt),
    metadata: { generation: namespace.generation, deletionTimestamp: optionalTime(namespace.deletedAt) },
  }),
  cast: { spec: NamespaceSpec, command: ApplyNamespace.type },
  deletion: DeleteNamespace.type,
}
