import * as Result from "effect/Result"
import { CLUSTER } from "../cluster/model.ts"
import { findConfig } from "../config/inputs.ts"
import type { Ref } from "../core/envelope.ts"
import { describe } from "../core/refusal.ts"
import type { State } from "../state.ts"
import type { Ending, Run, RunOrigin, Stack, StackEvent } from "./model.ts"
import { type Root, referencesOfRoot } from "./stack-spec.ts"

export const refOf = ({ namespace, name }: Ref): Ref => ({ namespace, name })

export const epochOf = (state: State): string => state.cluster.get(CLUSTER)?.epoch ?? ""

/** The versions of what a root takes from secrets and configmaps, or what is missing. */
export function inputsOf(state: State, root: Root, namespace: string): Result.Result<string, string> {
  const versions = new Set<string>()
  for (const reference of referencesOfRoot(root, namespace)) {
    const config = findConfig(state, reference)
    if (!config) return Result.fail(`There is no ${describe(reference)}.`)
    if (!Object.hasOwn(config.data, reference.key ?? ""))
      return Result.fail(`The ${describe(reference)} has no key "${reference.key}".`)
    versions.add(`${config.id}:${config.generation}`)
  }
  return Result.succeed([...versions].join())
}

export const ended = (stack: Stack, { number }: Run, ending: Ending): StackEvent => ({
  type: ending.outcome === "Failed" || ending.outcome === "Refused" ? "StackRunFailed" : "StackRunEnded",
  ...refOf(stack),
  number,
  ...ending,
})

/** Begins the next run, in place of the present one unless that is given another ending. */
export function begun(
  state: State,
  stack: Stack,
  origin: Omit<RunOrigin, "number" | "epoch">,
  ending: Ending = { outcome: "Superseded" },
): StackEvent[] {
  const number = ((stack.run ?? stack.runs.at(-1))?.number ?? 0) + 1
  return [
    ...(stack.run ? [ended(stack, stack.run, ending)] : []),
    { type: "StackRunStarted", ...refOf(stack), origin: { ...origin, number, epoch: epochOf(state) } },
  ]
}
