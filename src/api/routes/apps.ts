import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import { right } from "../../../domain/access/rights.ts"
import { Order } from "../../../domain/app/order-spec.ts"
import { RefFields } from "../../../domain/core/fields.ts"
import { stateFor } from "../access.ts"
import { reader } from "../input.ts"
import type { Backend, Route } from "../route.ts"
import { loadApps, ringOf } from "../sealing/seal.ts"

const FormQuery = Schema.Struct({ spec: Order.fields.spec, version: Order.fields.version })

export function appRoutes(backend: Backend): Route[] {
  const [readRef, readQuery] = [reader(Schema.Struct(RefFields)), reader(FormQuery)]
  return [
    {
      method: "GET",
      path: "/v1/namespaces/:namespace/apps/:name/form",
      summary: "The questions, dependencies and sizes for installing or upgrading an app of this name.",
      query: FormQuery,
      handle: Effect.fnUntraced(function* ({ actor, params, query }) {
        const order = { ...(yield* readRef({ ...params })), ...(yield* readQuery(query)) }
        const state = yield* stateFor(backend, actor, [right("get", "apps", order.namespace)], false)
        const [ring, { formOf, situationIn }] = [yield* Effect.fromResult(ringOf(backend, state)), yield* loadApps]
        return { index: state.index, json: formOf(yield* Effect.fromResult(situationIn(state, ring, order))) }
      }),
    },
  ]
}
