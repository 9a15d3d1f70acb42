import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import { RefFields } from "../../../domain/core/fields.ts"
import { KINDS } from "../../../domain/kinds.ts"
import { RevealStackDetails } from "../../../domain/stack/decide.ts"
import type { Stack } from "../../../domain/stack/model.ts"
import { detailsContext } from "../../cluster/stacks/desk.ts"
import type { StackDetails } from "../../contract/stacks.ts"
import { currentState } from "../access.ts"
import { submit } from "../admit.ts"
import { reader } from "../input.ts"
import { found } from "../lookup.ts"
import type { Backend, Route } from "../route.ts"
import { ringOf } from "../sealing/seal.ts"

export function stackRoutes(backend: Backend): Route[] {
  const readRef = reader(Schema.Struct(RefFields))
  return [
    {
      method: "POST",
      path: "/v1/namespaces/:namespace/stacks/:name/reveal",
      summary: "What providers and provisioners said when a stack's last run failed. The call is logged.",
      handle: Effect.fnUntraced(function* ({ actor, params }) {
        const ref = yield* readRef({ ...params })
        const { index } = yield* submit(backend, { actor, command: RevealStackDetails.make(ref) })
        const state = yield* currentState(backend)
        const stack = (yield* found(KINDS.stacks, state, ref)) as Stack
        const ring = yield* Effect.fromResult(ringOf(backend, state))
        const details = String(ring.open(stack.details ?? "", detailsContext(stack)) ?? "")
        return { index, json: { details } satisfies StackDetails }
      }),
    },
  ]
}
