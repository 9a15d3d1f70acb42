import * as Result from "effect/Result"
import * as Schema from "effect/Schema"
import { right } from "../access/rights.ts"
import { nameOfActor } from "../core/actor.ts"
import { delayAfter } from "../core/backoff.ts"
import { isDeleting, keyOf, type Ref, type Target } from "../core/envelope.ts"
import { Natural, RefFields, Text } from "../core/fields.ts"
import { notFound, refuse } from "../core/refusal.ts"
import { same } from "../core/same.ts"
import { accept, decider } from "../decider.ts"
import type { Event } from "../entry.ts"
import { serviceTarget } from "../service/decide.ts"
import type { State } from "../state.ts"
import { Ending, type Instance, isLive, isWanted, RESTART_BACKOFF, STABLE_AFTER_MS, Whereabouts } from "./model.ts"

const instanceTarget = ({ namespace, name }: Ref): Target => ({ kind: "instance", namespace, name })

/** By its name, or by its id. */
export function findInstance(state: State, ref: Ref): Instance | undefined {
  const found = state.instances.within("name", keyOf(ref))[0] ?? state.instances.get(ref.name)
  return found?.namespace === ref.namespace ? found : undefined
}

const instancesOf = (state: State, ids: readonly string[]): Instance[] =>
  ids.flatMap((id) => state.instances.get(id) ?? [])

/** Nothing runs for an instance that was never placed, so it ends at once. */
const stop = ({ id, nodeId }: Instance): Event =>
  nodeId === undefined
    ? { type: "InstanceEnded", id, ending: { status: "Stopped" } }
    : { type: "InstanceStopRequested", id }

function restartAfter(failed: Instance, now: number): { of: string; failures: number; notBefore: number } {
  const ranMs = (failed.endedAt ?? now) - (failed.startedAt ?? Number.POSITIVE_INFINITY)
  const failures = ranMs >= STABLE_AFTER_MS || failed.ending?.reason === "NodeLost" ? 1 : failed.failures + 1
  return { of: failed.id, failures, notBefore: now + delayAfter(RESTART_BACKOFF, failures) }
}

export const CreateInstances = decider(
  "CreateInstances",
  { ...RefFields, ordinals: Schema.Array(Natural), afterFailureOf: Schema.optionalKey(Text) },
  {
    from: "system",
    target: serviceTarget,
    decide: (state, command, { now, newId }) => {
      const service = state.services.get(keyOf(command))
      if (!service || isDeleting(service)) return notFound(serviceTarget(command))
      const owner = { kind: "service", id: service.id, name: service.name } as const
      const failed = command.afterFailureOf === undefined ? undefined : state.instances.get(command.afterFailureOf)
      return Result.succeed(
        command.ordinals.map((ordinal): Event => {
          const id = newId()
          const name = `${service.name}-${ordinal}-${id.slice(-5).toLowerCase()}`
          const restart = failed ? { restart: restartAfter(failed, now) } : {}
          return { type: "InstanceCreated", id, namespace: service.namespace, name, owner, ordinal, ...restart }
        }),
      )
    },
  },
)

export const PlaceInstances = decider(
  "PlaceInstances",
  {
    placed: Schema.Array(Schema.Struct({ id: Text, nodeId: Text })),
    unplaceable: Schema.Array(Schema.Struct({ id: Text, message: Text })),
  },
  {
    from: "system",
    decide: (_, { placed, unplaceable }) =>
      Result.succeed([
        ...placed.map(({ id, nodeId }): Event => ({ type: "InstancePlaced", id, nodeId })),
        ...unplaceable.map(({ id, message }): Event => ({ type: "InstanceUnplaceable", id, message })),
      ]),
  },
)

export const StopInstances = decider(
  "StopInstances",
  { ...RefFields, ids: Schema.Array(Text) },
  {
    from: "system",
    target: serviceTarget,
    decide: (state, { ids }) => Result.succeed(instancesOf(state, ids).filter(isWanted).map(stop)),
  },
)

export const ForgetInstances = decider(
  "ForgetInstances",
  { ...RefFields, ids: Schema.Array(Text) },
  {
    from: "system",
    target: serviceTarget,
    decide: (state, { ids }) =>
      Result.succeed(
        instancesOf(state, ids).flatMap((instance): Event[] =>
          isLive(instance) ? [] : [{ type: "InstanceRemoved", id: instance.id }],
        ),
      ),
  },
)

/** Stops one instance. Its service then replaces it. */
export const DeleteInstance = decider(
  "DeleteInstance",
  { ...RefFields, name: Text },
  {
    from: (_, { namespace }) => [right("delete", "instances", namespace)],
    target: instanceTarget,
    decide: (state, ref) => {
      const instance = findInstance(state, ref)
      if (!instance) return notFound(instanceTarget(ref))
      if (!isLive(instance)) return accept({ type: "InstanceRemoved", id: instance.id })
      return instance.stopRequested ? accept() : accept(stop(instance))
    },
  },
)

/** A node's account of one of its instances. Repeating a report changes nothing. */
export const ReportInstance = decider(
  "ReportInstance",
  {
    id: Text,
    generation: Natural,
    whereabouts: Schema.optionalKey(Whereabouts),
    ready: Schema.optionalKey(Schema.Boolean),
    ending: Schema.optionalKey(Ending),
  },
  {
    from: "node",
    target: ({ id }, state) => instanceTarget(state.instances.get(id) ?? { namespace: "", name: id.slice(0, 64) }),
    decide: (state, { id, generation, whereabouts, ready, ending }, { actor }) => {
      const instance = state.instances.get(id)
      if (!instance) return refuse("NotFound", "The instance is gone.")
      if (instance.nodeId !== nameOfActor(actor)) return refuse("Forbidden", "The instance is on another node.")
      if (instance.generation !== generation || !isLive(instance))
        return same(instance.ending, ending) && ending ? accept() : refuse("Conflict", "The report is stale.")
      const events: Event[] = []
      if (whereabouts && !same(whereabouts, instance.whereabouts))
        events.push({ type: "InstanceStarted", id, whereabouts })
      const hasStarted = whereabouts !== undefined || instance.whereabouts !== undefined
      if (ready !== undefined && ready !== instance.ready && hasStarted)
        events.push({ type: "InstanceReadinessChanged", id, ready })
      if (ending) events.push({ type: "InstanceEnded", id, ending })
      return Result.succeed(events)
    },
  },
)

export const instanceDeciders = [
  CreateInstances,
  PlaceInstances,
  StopInstances,
  ForgetInstances,
  DeleteInstance,
  ReportInstance,
]
