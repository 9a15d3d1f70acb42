import {
  type Config,
  type ConfigEvent,
  type Data,
  TABLE_OF,
  VERSIONS_KEPT,
  versionKey,
} from "../domain/config/model.ts"
import type { ConfigKind } from "../domain/config/reference-spec.ts"
import { envelope, keyOf, type Ref, revise, touch } from "../domain/core/envelope.ts"
import type { Draft, Reducers } from "./draft.ts"

type Named = Ref & { readonly kind: ConfigKind }

function keep(draft: Draft, kind: ConfigKind, config: Config): void {
  const { id: configId, generation: version, data } = config
  draft.put(TABLE_OF[kind], config)
  draft.put("configVersions", { configId, version, index: draft.state.index, createdAt: draft.state.time, data })
  draft.remove("configVersions", versionKey(configId, version - VERSIONS_KEPT))
}

export function newVersion(draft: Draft, named: Named, dataOf: (config: Config) => Data): void {
  const config = draft.state[TABLE_OF[named.kind]].get(keyOf(named))
  if (config) keep(draft, named.kind, revise(config, draft.state, { data: dataOf(config) }))
}

export const configReducers: Reducers<ConfigEvent> = {
  ConfigCreated: (draft, event) =>
    keep(draft, event.kind, { ...envelope(event.id, event, draft.state), labels: event.labels, data: event.data }),
  ConfigRelabelled: (draft, event) =>
    draft.update(TABLE_OF[event.kind], keyOf(event), (config) => touch(config, draft.state, { labels: event.labels })),
  ConfigChanged: (draft, event) =>
    newVersion(draft, event, ({ data }) => {
      const unset = new Set(event.unset)
      return Object.fromEntries(Object.entries({ ...data, ...event.set }).filter(([key]) => !unset.has(key)))
    }),
  ConfigRolledBack: (draft, event) =>
    newVersion(
      draft,
      event,
      ({ id, data }) => draft.state.configVersions.get(versionKey(id, event.version))?.data ?? data,
    ),
  ConfigDeleted: (draft, event) => {
    const config = draft.state[TABLE_OF[event.kind]].get(keyOf(event))
    if (!config) return
    for (const { version } of [...draft.state.configVersions.values(config.id)])
      draft.remove("configVersions", versionKey(config.id, version))
    draft.remove(TABLE_OF[event.kind], keyOf(event))
  },
  SecretRevealed: () => {},
}
