import * as Schema from "effect/Schema"
import { keyOf } from "../core/envelope.ts"
import { Natural, RefFields, Text } from "../core/fields.ts"
import { accept, decider } from "../decider.ts"
import type { Event } from "../entry.ts"
import { referencesOf } from "../instance/needs-spec.ts"
import { serviceTarget } from "./decide.ts"
import { Scale } from "./model.ts"

const byPlanner = { from: "system", target: serviceTarget } as const

export const RefreshService = decider("RefreshService", RefFields, {
  ...byPlanner,
  decide: (state, { namespace, name }) => {
    const { template, missing } = state.services.get(keyOf({ namespace, name })) ?? {}
    const awaitsOnlyPackages = missing && template?.packages && referencesOf(template, namespace).length === 0
    return accept({ type: "ServiceInputsChanged", namespace, name, ...(awaitsOnlyPackages && { ofPackages: true }) })
  },
})

export const CompleteRollout = decider("CompleteRollout", RefFields, {
  ...byPlanner,
  decide: (_, { namespace, name }) => accept({ type: "RolloutCompleted", namespace, name }),
})

export const FailRollout = decider(
  "FailRollout",
  { ...RefFields, setback: Schema.Struct({ reason: Text, message: Text }) },
  {
    ...byPlanner,
    decide: (_, { namespace, name, setback }) => accept({ type: "RolloutFailed", namespace, name, setback }),
  },
)

export const ResumeRollout = decider("ResumeRollout", RefFields, {
  ...byPlanner,
  decide: (_, { namespace, name }) => accept({ type: "RolloutResumed", namespace, name }),
})

export const TimeOutDependencies = decider(
  "TimeOutDependencies",
  { ...RefFields, seconds: Natural },
  {
    ...byPlanner,
    decide: (_, { namespace, name, seconds }) => accept({ type: "DependenciesTimedOut", namespace, name, seconds }),
  },
)

/** Takes a gradual scaling to its next scale, to its end, or both. */
export const AdvanceScaling = decider(
  "AdvanceScaling",
  {
    ...RefFields,
    scale: Schema.optionalKey(Scale),
    status: Schema.optionalKey(Schema.Literals(["completed", "failed"])),
    failureReason: Schema.optionalKey(Text),
  },
  {
    ...byPlanner,
    decide: (_, { namespace, name, scale, status, failureReason }) => {
      const events: Event[] = scale === undefined ? [] : [{ type: "ServiceScaled", namespace, name, scale }]
      if (status)
        events.push({ type: "ScalingEnded", namespace, name, status, ...(failureReason && { failureReason }) })
      return accept(...events)
    },
  },
)

export const rolloutDeciders = [
  RefreshService,
  CompleteRollout,
  FailRollout,
  ResumeRollout,
  TimeOutDependencies,
  AdvanceScaling,
]
