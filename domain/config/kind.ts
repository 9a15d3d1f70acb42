import { reasonToKeep } from "../app/links.ts"
import { isoTime, keyOf, optionalTime } from "../core/envelope.ts"
import type { Labels } from "../core/fields.ts"
import { healthFrom, type Kind, prefixOf, READY } from "../kind.ts"
import { type OwnedBy, ownedBy } from "../release/kind.ts"
import { type Dynamic, nextRotationOf, type RotationPolicy, type SecretEngine } from "../rotation/rotation-spec.ts"
import type { State } from "../state.ts"
import { ApplyConfigmap, ApplySecret, DeleteConfigmap, DeleteSecret, RollbackSecret } from "./decide.ts"
import { type Config, ConfigmapSpec, type Data, SecretSpec, TABLE_OF } from "./model.ts"
import type { ConfigKind } from "./reference-spec.ts"

interface ConfigView {
  readonly id: string
  readonly name: string
  readonly namespace: string
  readonly labels: Labels
  readonly version: number
  readonly dataKeys: readonly string[]
  readonly createdAt: string
  readonly updatedAt: string
  readonly ownedBy?: OwnedBy
  /** Those that a rollback can return to, oldest first. `index` is the entry that made it. */
  readonly versions: readonly {
    readonly version: number
    readonly index: number
    readonly createdAt: string
    readonly dataKeys: readonly string[]
  }[]
}

export interface SecretView extends ConfigView {
  readonly type: "static" | "dynamic"
  readonly engine?: SecretEngine
  readonly rotation?: RotationPolicy
  readonly status?: "Pending" | "Rotating" | "Failed" | "Ready"
  /** Why the last rotation failed. */
  readonly statusMessage?: string
  readonly lastRotated?: string
  readonly nextRotation?: string
}

export interface ConfigmapView extends ConfigView {
  readonly data: Data
}

const viewConfig = (state: State, kind: ConfigKind, config: Config): ConfigView => ({
  id: config.id,
  name: config.name,
  namespace: config.namespace,
  labels: config.labels,
  version: config.generation,
  dataKeys: Object.keys(config.data).sort(),
  createdAt: isoTime(config.createdAt),
  updatedAt: isoTime(config.updatedAt),
  ownedBy: ownedBy(state, kind, config),
  versions: Array.from(state.configVersions.values(config.id), ({ version, index, createdAt, data }) => ({
    version,
    index,
    createdAt: isoTime(createdAt),
    dataKeys: Object.keys(data).sort(),
  })),
})

function viewDynamic(dynamic: Dynamic): Omit<SecretView, keyof ConfigView> & { readonly status: string } {
  const { engine, rotation, claim, requestedAt, failure, rotatedAt } = dynamic
  return {
    type: "dynamic",
    engine,
    rotation,
    status: claim ? "Rotating" : requestedAt !== undefined ? "Pending" : failure ? "Failed" : "Ready",
    statusMessage: failure?.message,
    lastRotated: optionalTime(rotatedAt),
    nextRotation: claim ? undefined : optionalTime(nextRotationOf(dynamic)),
  }
}

const common = (
  name: ConfigKind,
): Pick<Kind<Config>, "name" | "plural" | "namespaced" | "table" | "find" | "list"> => ({
  name,
  plural: TABLE_OF[name],
  namespaced: true,
  table: TABLE_OF[name],
  find: (state, ref) => state[TABLE_OF[name]].get(keyOf(ref)),
  list: (state, namespace, from) => state[TABLE_OF[name]].values(prefixOf(namespace), from && keyOf(from)),
})

export const secretKind: Kind<Config, SecretView> = {
  ...common("secret"),
  aliases: [],
  view: (state, secret) => ({
    ...viewConfig(state, "secret", secret),
    ...(secret.dynamic ? viewDynamic(secret.dynamic) : { type: "static" }),
  }),
  health: (_, { dynamic }) => (dynamic ? healthFrom(viewDynamic(dynamic), "Ready") : READY),
  cast: { spec: SecretSpec, command: ApplySecret.type },
  revert: ({ namespace, name, generation }) => RollbackSecret.make({ namespace, name, version: generation }),
  deletion: DeleteSecret.type,
  precious: reasonToKeep,
  sealed: ({ data }) => ({ data }),
}

export const configmapKind: Kind<Config, ConfigmapView> = {
  ...common("configmap"),
  aliases: ["config", "configs", "cm"],
  view: (state, configmap) => ({ ...viewConfig(state, "configmap", configmap), data: configmap.data }),
  cast: { spec: ConfigmapSpec, command: ApplyConfigmap.type },
  deletion: DeleteConfigmap.type,
}
