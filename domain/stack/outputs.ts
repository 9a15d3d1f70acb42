import * as Result from "effect/Result"
import { ApplyConfigmap, ApplySecret, DeleteConfigmap, DeleteSecret } from "../config/decide.ts"
import { type Config, type Data, TABLE_OF } from "../config/model.ts"
import type { ConfigKind } from "../config/reference-spec.ts"
import { keyOf, type Ref } from "../core/envelope.ts"
import { describe, refuse } from "../core/refusal.ts"
import { accept, type Circumstances, type Decision } from "../decider.ts"
import type { Event } from "../entry.ts"
import type { State } from "../state.ts"
import { STACK_LABEL } from "./model.ts"
import { refOf } from "./runs.ts"

export const OUTPUT_KINDS = ["configmap", "secret"] as const

const DELETIONS = { configmap: DeleteConfigmap, secret: DeleteSecret }

const isOutput = (config: Config): boolean => config.labels[STACK_LABEL] === config.name

export function outputOf(state: State, kind: ConfigKind, stack: Ref): Config | undefined {
  const config = state[TABLE_OF[kind]].get(keyOf(stack))
  return config && isOutput(config) ? config : undefined
}

/** A refusal, if the outputs would overwrite what somebody else has written. */
export function clashOfOutputs(state: State, stack: Ref): Decision | undefined {
  const kind = OUTPUT_KINDS.find((one) => state[TABLE_OF[one]].get(keyOf(stack)) && !outputOf(state, one, stack))
  return (
    kind &&
    refuse("Conflict", `The ${describe({ kind, ...refOf(stack) })} exists, and the stack's outputs need that name.`)
  )
}

/** One that a workload still uses stays. */
function withdrawal(state: State, kind: ConfigKind, stack: Ref, circumstances: Circumstances): readonly Event[] {
  if (!outputOf(state, kind, stack)) return []
  const { decide, type } = DELETIONS[kind]
  return Result.getOrElse(decide(state, { type, ...refOf(stack) } as never, circumstances), () => [])
}

/** Makes the stack's configmap and secret hold exactly these. */
export function publish(
  state: State,
  stack: Ref,
  data: Readonly<Record<ConfigKind, Data>>,
  circumstances: Circumstances,
): Decision {
  const common = { ...refOf(stack), labels: { [STACK_LABEL]: stack.name } }
  const decisions = OUTPUT_KINDS.map((kind): Decision => {
    if (Object.keys(data[kind]).length === 0) return accept(...withdrawal(state, kind, stack, circumstances))
    const spec = { ...common, data: data[kind] }
    return (
      clashOfOutputs(state, stack) ??
      (kind === "secret"
        ? ApplySecret.decide(state, ApplySecret.make({ spec: { ...spec, type: "static" } }), circumstances)
        : ApplyConfigmap.decide(state, ApplyConfigmap.make({ spec }), circumstances))
    )
  })
  return Result.map(Result.all(decisions), (events) => events.flat())
}

export const withdraw = (state: State, stack: Ref, circumstances: Circumstances): Event[] =>
  OUTPUT_KINDS.flatMap((kind) => withdrawal(state, kind, stack, circumstances))
