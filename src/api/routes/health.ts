import { groupBy } from "effect/Array"
import * as Effect from "effect/Effect"
import * as Result from "effect/Result"
import { right } from "../../../domain/access/rights.ts"
import { type Instance, isLive } from "../../../domain/instance/model.ts"
import { KINDS } from "../../../domain/kinds.ts"
import type { InstanceHealth } from "../../contract/health.ts"
import { ReadHealth } from "../../ports/health.ts"
import { stateDespiteOutage } from "../access.ts"
import { found } from "../lookup.ts"
import type { Backend, Route } from "../route.ts"

const NODE_TIMEOUT_MS = 3_000
const NODES_AT_ONCE = 64

/** What the log says of it, for want of anything newer. */
const asLogged = ({ id, name, owner, ready, whereabouts, unreadiness }: Instance): InstanceHealth => ({
  instanceId: id,
  name,
  serviceName: owner.name,
  liveness: whereabouts !== undefined,
  readiness: ready,
  message: whereabouts ? unreadiness?.message : "It has not started.",
  checks: [],
})

export function healthRoutes(backend: Backend): Route[] {
  const { engine, link } = backend

  async function askNode(nodeId: string, instances: readonly Instance[]): Promise<InstanceHealth[]> {
    if (nodeId === "") return instances.map(asLogged)
    const nodeName = engine.state().nodes.get(nodeId)?.name
    const request = { instanceIds: instances.map(({ id }) => id) }
    const answer = await link.call(nodeId, ReadHealth, request, { timeoutMs: NODE_TIMEOUT_MS })
    const latest = new Map(Result.getOrElse(answer, () => []).map((status) => [status.instanceId, status]))
    const silence = Result.isFailure(answer) && { message: `Node ${nodeName} does not answer, so this may be old.` }
    return instances.map((instance) => ({ ...asLogged(instance), nodeName, ...latest.get(instance.id), ...silence }))
  }

  return [
    {
      method: "GET",
      path: "/v1/namespaces/:namespace/services/:name/health",
      summary: "Read the latest probe results of a service's live instances from their nodes. It needs no quorum.",
      handle: Effect.fnUntraced(function* ({ actor, params: { namespace = "", name = "" } }) {
        const state = yield* stateDespiteOutage(backend, actor, [right("get", "health", namespace)])
        const service = yield* found(KINDS.services, state, { namespace, name })
        const byNode = groupBy(state.instances.within("owner", service.id).filter(isLive), ({ nodeId = "" }) => nodeId)
        const answers = yield* Effect.forEach(
          Object.entries(byNode),
          ([nodeId, instances]) => Effect.promise(() => askNode(nodeId, instances)),
          { concurrency: NODES_AT_ONCE },
        )
        const { compare } = new Intl.Collator("en", { numeric: true })
        return { json: { items: answers.flat().sort((a, b) => compare(a.name, b.name)) } }
      }),
    },
  ]
}
