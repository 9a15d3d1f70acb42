import * as Result from "effect/Result"
import * as Schema from "effect/Schema"
import { right } from "../access/rights.ts"
import { nameOfActor } from "../core/actor.ts"
import { delayAfter } from "../core/backoff.ts"
import { isDeleting, keyOf, OWNER_KINDS, type Owner, type Ref, type Target } from "../core/envelope.ts"
import { Natural, RefFields, Seconds, Text } from "../core/fields.ts"
import { notFound, refuse } from "../core/refusal.ts"
import { same } from "../core/same.ts"
import { accept, decider } from "../decider.ts"
import type { Event } from "../entry.ts"
import { lessorFor } from "../network/leases.ts"
import type { State } from "../state.ts"
import { claimsBy, initialisationsBy } from "../volume/claims.ts"
import {
  Ending,
  ImageDigest,
  type Instance,
  isLive,
  isWanted,
  RESTART_BACKOFF,
  STABLE_AFTER_MS,
  Step,
  Unreadiness,
  Whereabouts,
} from "./model.ts"
import { findOwner } from "./owners.ts"
import { MAX_TASKS } from "./task-spec.ts"
import { MAX_INIT_STEPS } from "./template.ts"

/** The pull, the creation, the start, and every init step and task. */
const MAX_STEPS = 3 + MAX_INIT_STEPS + MAX_TASKS

export const instanceTarget = ({ namespace, name }: Ref): Target => ({ kind: "instance", namespace, name })

/** Addresses the owner of some instances, which is a service unless `kind` says otherwise. */
const OwnerFields = { ...RefFields, kind: Schema.optionalKey(Schema.Literals(OWNER_KINDS)) }

const ownerTarget = ({
  kind = "service",
  namespace,
  name,
}: Ref & Partial<Pick<Owner, "kind">>): Target & Pick<Owner, "kind"> => ({ kind, namespace, name })

/** By its name, or by its id. */
export function findInstance(state: State, ref: Ref): Instance | undefined {
  const found = state.instances.within("name", keyOf(ref))[0] ?? state.instances.get(ref.name)
  return found?.namespace === ref.namespace ? found : undefined
}

const instancesOf = (state: State, ids: readonly string[]): Instance[] =>
  ids.flatMap((id) => state.instances.get(id) ?? [])

/** Nothing runs for an instance that was never placed, so it ends at once. */
export const stopping = ({ id, nodeId }: Instance, withinSeconds?: number): Event =>
  nodeId === undefined
    ? { type: "InstanceEnded", id, ending: { status: "Stopped" } }
    : { type: "InstanceStopRequested", id, ...(withinSeconds === undefined ? {} : { withinSeconds }) }

function restartAfter(failed: Instance, now: number): { of: string; failures: number; notBefore: number } {
  // One that a probe or the memory limit ended before it was ever ready did not run well, however long it ran.
  const ranMs = failed.readyAt === undefined ? 0 : (failed.endedAt ?? now) - (failed.startedAt ?? now)
  const failures = ranMs >= STABLE_AFTER_MS || failed.ending?.reason === "NodeLost" ? 1 : failed.failures + 1
  return { of: failed.id, failures, notBefore: now + delayAfter(RESTART_BACKOFF, failures) }
}

export const instanceName = (stem: string, ordinal: number, id: string): string =>
  `${stem}-${ordinal}-${id.slice(-5).toLowerCase()}`

export const Vacancy = Schema.Struct({
  ordinal: Natural,
  afterFailureOf: Schema.optionalKey(Text),
  fallback: Schema.optionalKey(Schema.Literal(true)),
  boundTo: Schema.optionalKey(Text),
  preferredNode: Schema.optionalKey(Text),
  replaces: Schema.optionalKey(Schema.Literal(true)),
})
export type Vacancy = typeof Vacancy.Type

export const CreateInstances = decider(
  "CreateInstances",
  { ...OwnerFields, vacancies: Schema.Array(Vacancy) },
  {
    from: "system",
    target: ownerTarget,
    decide: (state, command, { now, newId }) => {
      const target = ownerTarget(command)
      const row = findOwner(state, target)
      if (!row || isDeleting(row)) return notFound(target)
      const owner = { kind: target.kind, id: row.id, name: row.name }
      return Result.succeed(
        command.vacancies.map(({ afterFailureOf = "", ...vacancy }): Event => {
          const id = newId()
          const name = instanceName(row.name, vacancy.ordinal, id)
          const failed = state.instances.get(afterFailureOf)
          const restart = failed ? { restart: restartAfter(failed, now) } : {}
          return { type: "InstanceCreated", id, namespace: row.namespace, name, owner, ...vacancy, ...restart }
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
    decide: (state, { placed, unplaceable }, circumstances) => {
      const leaseFor = lessorFor(state, circumstances.now)
      return Result.succeed([
        ...placed.flatMap(({ id, nodeId }): Event | Event[] => {
          const lease = leaseFor(id, nodeId)
          const placement: Event = { type: "InstancePlaced", id, nodeId, ...(lease && { lease }) }
          const instance = state.instances.get(id)
          return instance?.template.volumes
            ? [...claimsBy(state, instance, nodeId, circumstances), placement]
            : placement
        }),
        ...unplaceable.map(({ id, message }): Event => ({ type: "InstanceUnplaceable", id, message })),
      ])
    },
  },
)

export const StopInstances = decider(
  "StopInstances",
  { ...OwnerFields, ids: Schema.Array(Text) },
  {
    from: "system",
    target: ownerTarget,
    decide: (state, command) => {
      const withinSeconds = command.kind ? undefined : state.services.get(keyOf(command))?.deletion?.graceSeconds
      return Result.succeed(
        instancesOf(state, command.ids)
          .filter(isWanted)
          .map((instance) => stopping(instance, withinSeconds)),
      )
    },
  },
)

export const ForgetInstances = decider(
  "ForgetInstances",
  { ...OwnerFields, ids: Schema.Array(Text) },
  {
    from: "system",
    target: ownerTarget,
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
  { ...RefFields, name: Text, graceSeconds: Schema.optionalKey(Seconds()) },
  {
    from: (_, { namespace }) => [right("delete", "instances", namespace)],
    target: instanceTarget,
    decide: (state, ref) => {
      const instance = findInstance(state, ref)
      if (!instance) return notFound(instanceTarget(ref))
      if (!isLive(instance)) return accept({ type: "InstanceRemoved", id: instance.id })
      return instance.stopRequested ? accept() : accept(stopping(instance, ref.graceSeconds))
    },
  },
)

const ReportFields = {
  /** What the image's tag means on this node. The first such report fixes it for the whole rollout. */
  imageDigest: Schema.optionalKey(ImageDigest),
  steps: Schema.optionalKey(Schema.Array(Step).check(Schema.isMaxLength(MAX_STEPS, { message: "are too many" }))),
  whereabouts: Schema.optionalKey(Whereabouts),
  ready: Schema.optionalKey(Schema.Boolean),
  /** With `ready: false`. */
  unreadiness: Schema.optionalKey(Unreadiness),
  ending: Schema.optionalKey(Ending),
}

function newsIn(state: State, instance: Instance, report: Schema.Struct<typeof ReportFields>["Type"]): Event[] {
  const { id, namespace, owner, generation } = instance
  const { imageDigest: digest, whereabouts, ready, unreadiness, ending } = report
  const events: Event[] = []
  if (digest && !instance.imageDigest)
    events.push(
      owner.kind === "service"
        ? { type: "ImagePinned", namespace, name: owner.name, templateGeneration: generation, digest }
        : { type: "InstanceImagePinned", id, digest },
    )
  const steps = report.steps?.filter((step) => !instance.steps?.some(({ at: _, ...known }) => same(known, step))) ?? []
  if (steps.length > 0)
    events.push({ type: "InstanceProgressed", id, steps }, ...initialisationsBy(state, instance, steps))
  if (whereabouts && !same(whereabouts, instance.whereabouts)) events.push({ type: "InstanceStarted", id, whereabouts })
  const hasStarted = whereabouts !== undefined || instance.whereabouts !== undefined
  if (ready !== undefined && hasStarted && (ready !== instance.ready || !same(unreadiness, instance.unreadiness)))
    events.push({ type: "InstanceReadinessChanged", id, ready, ...(unreadiness && !ready ? { unreadiness } : {}) })
  if (ending) events.push({ type: "InstanceEnded", id, ending })
  return events
}

/** A node's account of one of its instances. Repeating a report changes nothing. */
export const ReportInstance = decider(
  "ReportInstance",
  { id: Text, generation: Natural, ...ReportFields },
  {
    from: "node",
    target: ({ id }, state) => instanceTarget(state.instances.get(id) ?? { namespace: "", name: id.slice(0, 64) }),
    decide: (state, report, { actor }) => {
      const instance = state.instances.get(report.id)
      if (!instance) return refuse("NotFound", "The instance is gone.")
      if (instance.nodeId !== nameOfActor(actor)) return refuse("Forbidden", "The instance is on another node.")
      if (instance.generation === report.generation && isLive(instance))
        return Result.succeed(newsIn(state, instance, report))
      return report.ending && same(instance.ending, report.ending)
        ? accept()
        : refuse("Conflict", "The report is stale.")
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
