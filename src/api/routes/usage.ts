import { groupBy } from "effect/Array"
import * as Effect from "effect/Effect"
import * as Result from "effect/Result"
import * as Schema from "effect/Schema"
import { right } from "../../../domain/access/rights.ts"
import { Name } from "../../../domain/core/fields.ts"
import { type Instance, isLive } from "../../../domain/instance/model.ts"
import { limitsOf } from "../../../domain/instance/resources-spec.ts"
import { KINDS } from "../../../domain/kinds.ts"
import type { State } from "../../../domain/state.ts"
import { type InstanceUsageReport, type NodeUsageReport, USAGE_PATHS } from "../../contract/usage.ts"
import { type NodeSample, SampleUsage, sampledAmong } from "../../ports/usage.ts"
import { stateDespiteOutage } from "../access.ts"
import { invalidField, reader } from "../input.ts"
import { found, nameOfNode } from "../lookup.ts"
import type { Backend, Route } from "../route.ts"
import { rightsToSee, visibleRows } from "../visible.ts"
import { volumeUsageRoute } from "./volume-usage.ts"

const SAMPLE_TIMEOUT_MS = 12_000
const SAMPLE_AT_ONCE = 256

const Query = Schema.Struct({ namespace: Schema.optionalKey(Name), service: Schema.optionalKey(Name) })

const isRunning = (instance: Instance): boolean => isLive(instance) && instance.whereabouts !== undefined

interface Samples {
  readonly byNode: ReadonlyMap<string, NodeSample | undefined>
  readonly unanswered: readonly string[]
}

export function usageRoutes(backend: Backend): Route[] {
  const readQuery = reader(Query)

  async function ask(nodeId: string, instances: readonly Instance[]): Promise<[string, NodeSample | undefined]> {
    const answer = await backend.link.call(nodeId, SampleUsage, sampledAmong(instances), {
      timeoutMs: SAMPLE_TIMEOUT_MS,
    })
    return [nodeId, Result.getOrUndefined(answer)]
  }

  const sample = (state: State, nodes: readonly [string, readonly Instance[]][]): Effect.Effect<Samples> =>
    Effect.map(
      Effect.forEach(nodes, (node) => Effect.promise(() => ask(...node)), { concurrency: SAMPLE_AT_ONCE }),
      (answers) => ({
        byNode: new Map(answers),
        unanswered: answers.flatMap(([id, answer]) => (answer ? [] : [nameOfNode(state, id)])),
      }),
    )

  return [
    volumeUsageRoute(backend),
    {
      method: "GET",
      path: USAGE_PATHS.instances,
      summary: "Measure the running instances. It needs no quorum.",
      query: Query,
      handle: Effect.fnUntraced(function* ({ actor, query }) {
        const { namespace = "", service } = yield* readQuery(query)
        if (service && !namespace) return yield* Effect.fail(invalidField("service", "needs a namespace"))
        const rightsIn = (state: State) => rightsToSee(state, actor, "list", [KINDS.instances], namespace)
        const state = yield* stateDespiteOutage(backend, actor, rightsIn)
        if (namespace) yield* found(KINDS.namespaces, state, { namespace: "", name: namespace })
        const rows = service
          ? state.instances.within("owner", (yield* found(KINDS.services, state, { namespace, name: service })).id)
          : ([...visibleRows(KINDS.instances, state, rightsIn(state))] as Instance[])
        const running = rows.filter(isRunning)
        const { byNode, unanswered } = yield* sample(
          state,
          Object.entries(groupBy(running, ({ nodeId = "" }) => nodeId)),
        )
        const items = running.map(({ id, namespace, name, owner, nodeId = "", template }) => {
          const usage = byNode.get(nodeId)?.instances[id]
          const limited = usage && {
            ...usage,
            memLimitBytes: limitsOf(template.resources).memory || usage.memLimitBytes,
          }
          return { namespace, name, serviceName: owner.name, nodeName: nameOfNode(state, nodeId), ...limited }
        })
        return { json: { items, unanswered } satisfies InstanceUsageReport }
      }),
    },
    {
      method: "GET",
      path: USAGE_PATHS.nodes,
      summary: "Measure the nodes. It needs no quorum.",
      handle: Effect.fnUntraced(function* ({ actor }) {
        const state = yield* stateDespiteOutage(backend, actor, [right("list", "nodes")])
        const nodes = [...state.nodes.sorted("name")]
        const { byNode, unanswered } = yield* sample(
          state,
          nodes.map(({ id }) => [id, []]),
        )
        const items = nodes.map(({ id, name }) => ({
          name,
          instances: state.instances.count("liveOnNode", id),
          ...byNode.get(id)?.node,
        }))
        return { json: { items, unanswered } satisfies NodeUsageReport }
      }),
    },
  ]
}
