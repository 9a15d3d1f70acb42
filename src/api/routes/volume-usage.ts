import { groupBy } from "effect/Array"
import * as Effect from "effect/Effect"
import * as Result from "effect/Result"
import * as Schema from "effect/Schema"
import { keyOf } from "../../../domain/core/envelope.ts"
import { Name } from "../../../domain/core/fields.ts"
import { KINDS } from "../../../domain/kinds.ts"
import type { State } from "../../../domain/state.ts"
import { bytesOf, isProvisioned, type Volume } from "../../../domain/volume/model.ts"
import { USAGE_PATHS, type VolumeUsageReport } from "../../contract/usage.ts"
import { MEASURE_TIMEOUT_MS, MeasureVolumes } from "../../ports/usage.ts"
import { stateDespiteOutage } from "../access.ts"
import { reader } from "../input.ts"
import { nameOfNode } from "../lookup.ts"
import type { Backend, Route } from "../route.ts"
import { rightsToSee, visibleRows } from "../visible.ts"

const Query = Schema.Struct({ namespace: Schema.optionalKey(Name), name: Schema.optionalKey(Name) })

export function volumeUsageRoute(backend: Backend): Route {
  const readQuery = reader(Query)

  async function measure(state: State, volumes: readonly Volume[]): Promise<VolumeUsageReport> {
    const unanswered: string[] = []
    const byNode = Object.entries(groupBy(volumes, ({ nodeId = "" }) => nodeId)).map(async ([nodeId, own]) => {
      const nodeName = nameOfNode(state, nodeId)
      const answer = await backend.link.call(nodeId, MeasureVolumes, own.map(keyOf), {
        timeoutMs: MEASURE_TIMEOUT_MS + 2_000,
      })
      if (Result.isFailure(answer)) unanswered.push(nodeName)
      return own.map((volume) => ({
        namespace: volume.namespace,
        name: volume.name,
        nodeName,
        usedBytes: Result.getOrUndefined(answer)?.[keyOf(volume)],
        capacityBytes: bytesOf(volume) || undefined,
      }))
    })
    return { items: (await Promise.all(byNode)).flat().sort((a, b) => (keyOf(a) < keyOf(b) ? -1 : 1)), unanswered }
  }

  return {
    method: "GET",
    path: USAGE_PATHS.volumes,
    summary: "Measure the volumes. It needs no quorum.",
    query: Query,
    handle: Effect.fnUntraced(function* ({ actor, query }) {
      const { namespace = "", name } = yield* readQuery(query)
      const rightsIn = (state: State) => rightsToSee(state, actor, "list", [KINDS.volumes], namespace)
      const state = yield* stateDespiteOutage(backend, actor, rightsIn)
      const visible = [...visibleRows(KINDS.volumes, state, rightsIn(state))] as Volume[]
      const volumes = visible.filter((volume) => isProvisioned(volume) && volume.name === (name ?? volume.name))
      return { json: yield* Effect.promise(() => measure(state, volumes)) }
    }),
  }
}
