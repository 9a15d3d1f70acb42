import * as Result from "effect/Result"
import * as Schema from "effect/Schema"
import { right } from "../access/rights.ts"
import { BlobRef } from "../blob/model.ts"
import { nameOfActor } from "../core/actor.ts"
import { keyOf, type Ref, type Target } from "../core/envelope.ts"
import { Natural, RefFields, Text } from "../core/fields.ts"
import { describe, notFound, type Refusal, refuse } from "../core/refusal.ts"
import { accept, type Circumstances, decider } from "../decider.ts"
import type { Event } from "../entry.ts"
import { isWanted } from "../instance/model.ts"
import type { State } from "../state.ts"
import { existingFunction, functionTarget } from "./decide.ts"
import { millisecondsOf, Timeout } from "./function-spec.ts"
import { type FunctionEvent, hasEnded, MAX_PENDING_RUNS, RUN_ENDINGS } from "./model.ts"

const optional = Schema.optionalKey

export const runTarget = ({ namespace, name }: Ref): Target => ({ kind: "functionrun", namespace, name })

/** A run is named for the entry that queued it. */
export const runNameOf = (functionName: string, index: number): string => `${functionName}-${index}`

const RunFields = { ...RefFields, name: Text }

export function queueRun(
  state: State,
  { timeout, input, ...ref }: Ref & { readonly timeout?: string; readonly input?: BlobRef },
  { actor, newId }: Circumstances,
): Result.Result<FunctionEvent, Refusal> {
  return Result.flatMap(existingFunction(state, ref), ({ id, namespace, name, spec }) => {
    const timeoutMs = millisecondsOf(timeout ?? spec.timeout)
    if (timeoutMs > millisecondsOf(spec.timeout))
      return refuse("Invalid", `timeout must not be longer than the function's own, ${spec.timeout}`, "timeout")
    if (state.functionRuns.count("status", `${id} Pending`) >= MAX_PENDING_RUNS)
      return refuse("Overloaded", `The ${describe(functionTarget(ref))} is at its limit of 1,000 waiting runs.`)
    return Result.succeed({
      type: "FunctionRunQueued",
      id: newId(),
      namespace,
      name: runNameOf(name, state.index),
      owner: { kind: "function", id, name },
      invokedBy: actor,
      timeoutMs,
      ...(input && { input }),
    })
  })
}

/** A server stores nothing for a call that it expects to be refused, and says so with `isUnstored`. */
export const InvokeFunction = decider(
  "InvokeFunction",
  { ...RefFields, timeout: optional(Timeout), input: optional(BlobRef), isUnstored: optional(Schema.Boolean) },
  {
    from: (_, { namespace }) => [right("create", "functionruns", namespace)],
    isRouted: true,
    target: functionTarget,
    decide: (state, command, circumstances) =>
      Result.flatMap(queueRun(state, command, circumstances), (queued) =>
        command.isUnstored ? refuse("Overloaded", "The server was behind. Try again.") : accept(queued),
      ),
  },
)

export const StartFunctionRun = decider(
  "StartFunctionRun",
  { ...RunFields, instanceId: Text, nodeId: Text },
  {
    from: "system",
    target: runTarget,
    decide: (_, { namespace, name, instanceId, nodeId }) =>
      accept({ type: "FunctionRunStarted", namespace, name, instanceId, nodeId }),
  },
)

/** An instance whose worker was killed or lost may still hold what the run left behind, so it takes no other. */
function retire(state: State, instanceId = ""): Event[] {
  const instance = state.instances.get(instanceId)
  return instance && isWanted(instance) ? [{ type: "InstanceStopRequested", id: instance.id }] : []
}

export const RunReport = Schema.Struct({
  status: Schema.Literals(RUN_ENDINGS),
  message: optional(Text.check(Schema.isMaxLength(1024))),
  durationMs: optional(Natural),
  spoilsInstance: optional(Schema.Boolean),
})
export type RunReport = typeof RunReport.Type

export const EndFunctionRun = decider(
  "EndFunctionRun",
  { ...RunFields, ...RunReport.fields, result: optional(BlobRef) },
  {
    from: "node",
    isRouted: true,
    target: runTarget,
    decide: (state, { type: _, status, spoilsInstance, ...ending }, { actor }) => {
      const run = state.functionRuns.get(keyOf(ending))
      if (run?.nodeId !== nameOfActor(actor) || hasEnded(run)) return refuse("Conflict", "The report is stale.")
      return accept(
        { type: `FunctionRun${status}`, ...ending },
        ...(spoilsInstance ? retire(state, run.instanceId) : []),
      )
    },
  },
)

export const AbandonFunctionRuns = decider(
  "AbandonFunctionRuns",
  { ...RefFields, runs: Schema.Array(Text), status: Schema.Literals(["Failed", "TimedOut"]), message: Text },
  {
    from: "system",
    target: functionTarget,
    decide: (state, { namespace, runs, status, message }) =>
      Result.succeed(
        runs.flatMap((name): Event[] => [
          { type: `FunctionRun${status}`, namespace, name, message },
          ...retire(state, state.functionRuns.get(keyOf({ namespace, name }))?.instanceId),
        ]),
      ),
  },
)

export const ForgetFunctionRuns = decider(
  "ForgetFunctionRuns",
  { ...RefFields, runs: Schema.Array(Text) },
  {
    from: "system",
    target: functionTarget,
    decide: (_, { namespace, runs }) =>
      Result.succeed(runs.map((name): Event => ({ type: "FunctionRunRemoved", namespace, name }))),
  },
)

/** One that has not ended is cancelled, and its instance is stopped. */
export const DeleteFunctionRun = decider("DeleteFunctionRun", RunFields, {
  from: (_, { namespace }) => [right("delete", "functionruns", namespace)],
  target: runTarget,
  decide: (state, { namespace, name }) => {
    const run = state.functionRuns.get(keyOf({ namespace, name }))
    if (!run) return notFound(runTarget({ namespace, name }))
    return accept(
      { type: "FunctionRunRemoved", namespace, name },
      ...(hasEnded(run) ? [] : retire(state, run.instanceId)),
    )
  },
})

export const functionRunDeciders = [
  InvokeFunction,
  StartFunctionRun,
  EndFunctionRun,
  AbandonFunctionRuns,
  ForgetFunctionRuns,
  DeleteFunctionRun,
]
