import * as Result from "effect/Result"
import type { Right } from "../access/model.ts"
import { right } from "../access/rights.ts"
import type { Config, SecretSpec } from "../config/model.ts"
import { describe, notFound, refuse } from "../core/refusal.ts"
import { same } from "../core/same.ts"
import type { Decision } from "../decider.ts"
import type { Event } from "../entry.ts"
import type { State } from "../state.ts"
import { engineTarget, findEngine } from "./engines.ts"
import { recipeOf } from "./generator-spec.ts"
import { actionsOf, type SecretEngine } from "./rotation-spec.ts"

/** A rotation acts for whoever wrote the secret, or asked for it. */
export function rightsToRotate({ namespace, rotation }: Pick<SecretSpec, "namespace" | "rotation">): Right[] {
  const { reload, restart, jobs } = actionsOf(rotation)
  return [
    ...(reload.length + restart.length > 0 ? [right("update", "services", namespace)] : []),
    ...(jobs.length > 0 ? [right("update", "jobs", namespace)] : []),
  ]
}

/** A cast of a dynamic secret. It is generated again only if what it asks of its engine is new, or is failing. */
export function defineSecret(
  state: State,
  { namespace, name, labels = {}, rotation }: SecretSpec,
  engine: SecretEngine,
  current: Config | undefined,
  newId: () => string,
): Decision {
  const source = { namespace, name: engine.name }
  const spec = findEngine(state, source)
  if (!spec) return notFound(engineTarget(source))
  const recipe = spec.type === "builtin" ? recipeOf(engine, spec.config) : Result.void
  if (Result.isFailure<unknown, string>(recipe))
    return refuse("Invalid", `In the ${describe({ kind: "secret", namespace, name })}, ${recipe.failure}.`, "engine")
  const was = current?.dynamic
  const isSame = same([current?.labels, was?.engine, was?.rotation], [labels, engine, rotation])
  const id = current?.id ?? newId()
  const events: Event[] = isSame
    ? []
    : [{ type: "SecretDefined", namespace, name, id, labels, engine, ...(rotation && { rotation }) }]
  if (!same(was?.engine, engine) || (was?.failure && !was.claim))
    events.push({ type: "SecretRotationRequested", namespace, name })
  return Result.succeed(events)
}
