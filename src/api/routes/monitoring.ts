import * as Effect from "effect/Effect"
import * as Result from "effect/Result"
import * as Schema from "effect/Schema"
import { right } from "../../../domain/access/rights.ts"
import { Name } from "../../../domain/core/fields.ts"
import { KINDS } from "../../../domain/kinds.ts"
import type { Node } from "../../../domain/node/model.ts"
import { TestChannel } from "../../../domain/observe/decide.ts"
import type { Channel } from "../../../domain/observe/model.ts"
import { type HostReport, type HostStatus, OBSERVE_PATHS, type Unheard } from "../../contract/observe.ts"
import { problem } from "../../contract/problem.ts"
import { METRICS_CONTENT_TYPE, ReadHost, ReadMetrics } from "../../ports/metrics.ts"
import { currentState, stateDespiteOutage, stateFor } from "../access.ts"
import { submitFor } from "../admit.ts"
import { reader } from "../input.ts"
import { found } from "../lookup.ts"
import type { Backend, Route } from "../route.ts"

const IN_TIME = { timeoutMs: 8_000 }
const NODES_AT_ONCE = 256

const OfNode = Schema.Struct({ node: Schema.optionalKey(Name) })
const Named = Schema.Struct({ name: Name })

export function monitoringRoutes(backend: Backend): Route[] {
  const [readQuery, readName] = [reader(OfNode), reader(Named)]

  async function statusOf({ id, name, address }: Node): Promise<HostStatus | Unheard> {
    return Result.match(await backend.link.call(id, ReadHost, null, IN_TIME), {
      onSuccess: (reading) => ({ ...reading, hostId: id, name, lanAddr: address }),
      onFailure: ({ message }) => ({ node: name, reason: message }),
    })
  }

  return [
    {
      method: "GET",
      path: OBSERVE_PATHS.metrics,
      summary: "Read the metrics of this server, or of another node, for Prometheus. It needs no quorum.",
      query: OfNode,
      handle: Effect.fnUntraced(function* ({ actor, query }) {
        const { node: name } = yield* readQuery(query)
        const state = yield* stateFor(backend, actor, [right("get", "metrics")], true)
        const id = name ? (yield* found(KINDS.nodes, state, { namespace: "", name })).id : backend.link.self
        const text = yield* Effect.promise(() => backend.link.call(id, ReadMetrics, null, IN_TIME))
        if (Result.isFailure(text))
          return yield* Effect.fail(problem("NoQuorum", `The node did not answer. ${text.failure.message}`))
        async function* stream(): AsyncIterable<string> {
          yield Result.getOrThrow(text)
        }
        return { contentType: METRICS_CONTENT_TYPE, stream }
      }),
    },
    {
      method: "GET",
      path: OBSERVE_PATHS.hosts,
      summary: "Read the processor, memory, disk and network counters of the nodes' hosts. It needs no quorum.",
      query: OfNode,
      handle: Effect.fnUntraced(function* ({ actor, query }) {
        const { node: name } = yield* readQuery(query)
        const state = yield* stateDespiteOutage(backend, actor, [right("list", "nodes")])
        const nodes = name
          ? [(yield* found(KINDS.nodes, state, { namespace: "", name })) as Node]
          : state.nodes.sorted("name")
        const answers = yield* Effect.forEach(nodes, (node) => Effect.promise(() => statusOf(node)), {
          concurrency: NODES_AT_ONCE,
        })
        const items = answers.filter((one) => "hostId" in one)
        return { json: { items, unanswered: answers.filter((one) => "reason" in one) } satisfies HostReport }
      }),
    },
    {
      method: "POST",
      path: "/v1/channels/:name/test",
      summary: "Send a sample notice to a channel, once, and say what came of it.",
      handle: Effect.fnUntraced(function* (call) {
        const { name } = yield* readName({ name: call.params.name })
        const { index } = yield* submitFor(backend, call, TestChannel.make({ name }))
        const state = yield* currentState(backend)
        const channel = (yield* found(KINDS.channels, state, { namespace: "", name })) as Channel
        return { index, json: yield* Effect.promise(() => backend.observatory.testChannel(state, channel)) }
      }),
    },
  ]
}
