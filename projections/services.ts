import { resolveInputs } from "../domain/config/inputs.ts"
import { envelope, keyOf, type Moment, type Ref, revise, touch } from "../domain/core/envelope.ts"
import { same } from "../domain/core/same.ts"
import { isLive } from "../domain/instance/model.ts"
import type { Template } from "../domain/instance/template.ts"
import { activeScalingOf, type Scaling, type Service, type ServiceEvent } from "../domain/service/model.ts"
import type { Draft, Reducers } from "./draft.ts"

const observe = (draft: Draft, ref: Ref, fieldsOf: (service: Service) => Partial<Service>): void =>
  draft.update("services", keyOf(ref), (service) => touch(service, draft.state, fieldsOf(service)))

const change = (draft: Draft, ref: Ref, fieldsOf: (service: Service) => Partial<Service>): void =>
  draft.update("services", keyOf(ref), (service) => revise(service, draft.state, fieldsOf(service)))

/** A new revision. The last that was proven is kept to fall back on, unless it is the same thing again. */
function rollout({ state }: Draft, service: Service, spec: Template = service.template): Partial<Service> {
  const { template, missing } = resolveInputs(state, service.namespace, spec)
  const { templateGeneration, imageDigest } = service
  const earlier = service.proven ? { templateGeneration, template: service.template, imageDigest } : service.fallback
  return {
    template,
    templateGeneration: service.generation + 1,
    rolledAt: state.time,
    missing,
    fallback: earlier && (earlier.imageDigest || !same(earlier.template, template)) ? earlier : undefined,
    imageDigest: undefined,
    proven: undefined,
    setback: undefined,
    waitedSeconds: undefined,
  }
}

/** Going back to the fallback takes its instances back too, rather than replacing them with their like. */
function rolloutOrReturn(draft: Draft, service: Service, spec?: Template): Partial<Service> {
  const next = rollout(draft, service, spec)
  const { fallback } = service
  return fallback && same(fallback.template, next.template)
    ? { ...next, ...fallback, proven: true, fallback: undefined }
    : next
}

/** It is complete once the scale is set. The service's status tells how the instances are doing. */
const immediateScaling = ({ index, time }: Moment, from: number, target: number): Scaling => ({
  id: String(index),
  from,
  target,
  step: Math.abs(target - from),
  intervalSeconds: 0,
  rollbackOnFail: false,
  status: "completed",
  startedAt: time,
  steppedAt: time,
  endedAt: time,
})

/** A stopped service has no old version to keep serving, and starts afresh. */
function scaled({ state }: Draft, service: Service, scale: number): Partial<Service> {
  const scaling = activeScalingOf(service)
  return {
    scale,
    lastNonZeroScale: scale || service.lastNonZeroScale,
    ...(service.policy?.autoscale && { scaledAt: state.time }),
    ...(scaling && { scaling: { ...scaling, steppedAt: state.time } }),
    ...(scale === 0 && { proven: undefined, fallback: undefined, setback: undefined }),
    ...(service.scale === 0 && scale > 0 && { rolledAt: state.time, waitedSeconds: undefined }),
  }
}

export const serviceReducers: Reducers<ServiceEvent> = {
  ServiceCreated: (draft, event) => {
    const { template, missing } = resolveInputs(draft.state, event.namespace, event.template)
    const { id, labels, scale, policy } = event
    draft.put("services", {
      labels,
      scale,
      lastNonZeroScale: scale || 1,
      template,
      templateGeneration: 1,
      rolledAt: draft.state.time,
      policy,
      missing,
      ...envelope(id, event, draft.state),
    })
  },
  ServiceUpdated: (draft, event) =>
    change(draft, event, (service) => ({
      labels: event.labels ?? service.labels,
      policy: event.policy ?? service.policy,
      ...(event.template && rolloutOrReturn(draft, service, event.template)),
      ...(event.scale !== undefined && scaled(draft, service, event.scale)),
    })),
  ServiceScaled: (draft, event) =>
    change(draft, event, (service) => ({
      scaling: immediateScaling(draft.state, service.scale, event.scale),
      ...scaled(draft, service, event.scale),
    })),
  ServiceAutoscaled: (draft, event) => change(draft, event, (service) => scaled(draft, service, event.scale)),
  ServiceRestarted: (draft, event) =>
    change(draft, event, (service) => ({ ...rollout(draft, service), ...scaled(draft, service, event.scale) })),
  ServiceInputsChanged: (draft, event) => change(draft, event, (service) => rolloutOrReturn(draft, service)),
  ImagePinned: (draft, event) => {
    const { templateGeneration, digest: imageDigest } = event
    observe(draft, event, ({ fallback, ...service }) => {
      if (service.templateGeneration === templateGeneration) return { imageDigest }
      return fallback?.templateGeneration === templateGeneration ? { fallback: { ...fallback, imageDigest } } : {}
    })
    for (const instance of draft.state.instances.within("owner", draft.state.services.get(keyOf(event))?.id ?? ""))
      if (instance.generation === templateGeneration && isLive(instance))
        draft.put("instances", touch(instance, draft.state, { imageDigest }))
  },
  PackagesPinned: (draft, { pins, ...event }) =>
    observe(draft, event, ({ template, templateGeneration }) =>
      template.pins && templateGeneration === event.templateGeneration ? { template: { ...template, pins } } : {},
    ),
  RolloutCompleted: (draft, event) =>
    observe(draft, event, () => ({ proven: true, fallback: undefined, setback: undefined })),
  RolloutFailed: (draft, event) => observe(draft, event, () => ({ setback: event.setback })),
  RolloutResumed: (draft, event) => observe(draft, event, () => ({ setback: undefined })),
  DependenciesTimedOut: (draft, event) => observe(draft, event, () => ({ waitedSeconds: event.seconds })),
  ScalingStarted: (draft, event) =>
    observe(draft, event, ({ scale }) => ({
      scaling: {
        ...event.plan,
        from: scale,
        status: "in_progress",
        startedAt: draft.state.time,
        steppedAt: draft.state.time,
      },
    })),
  ScalingEnded: (draft, { status, failureReason, ...ref }) =>
    observe(draft, ref, ({ scaling }) => ({
      scaling: scaling && { ...scaling, status, failureReason, endedAt: draft.state.time },
    })),
  ServiceDeletionRequested: (draft, event) =>
    change(draft, event, ({ id }) => ({
      deletedAt: draft.state.time,
      finalizers: ["instance-cleanup"],
      deletion: {
        instances: draft.state.instances.within("owner", id).filter(isLive).length,
        graceSeconds: event.graceSeconds,
      },
    })),
  ServiceDeleted: (draft, event) => draft.remove("services", keyOf(event)),
}
