import * as Schema from "effect/Schema"
import { sourceKeyOf } from "../config/reference-spec.ts"
import { type Envelope, isDeleting, keyOf, type Ref, type Target } from "../core/envelope.ts"
import { between, Choice, Labels, RefFields, Whole, withDefault } from "../core/fields.ts"
import { MAX_SCALE } from "../core/limits.ts"
import { sortable, Table } from "../core/table.ts"
import { checkExpose, Expose } from "../ingress/expose-spec.ts"
import { groupsOfExpose } from "../ingress/model.ts"
import { referencesOf } from "../instance/needs-spec.ts"
import { chargeOf } from "../instance/resources-spec.ts"
import { checkTemplate } from "../instance/rules-spec.ts"
import { Template, type TemplateSpec } from "../instance/template.ts"
import { Discovery } from "../network/discovery-spec.ts"
import { type PackagePin, packageKeyOf } from "../package/mount-spec.ts"
import { Autoscale, checkAutoscale } from "./autoscale-spec.ts"
import { type Dependency, DependencySpec, dependencyOf } from "./dependency-spec.ts"

export const Scale = Whole(0, MAX_SCALE)

const Strategy = Choice("rolling", "recreate")

/** When and how instances are replaced. A change to it replaces none. */
const RolloutPolicy = Schema.Struct({
  updateStrategy: Schema.optionalKey(Schema.Union([Strategy, Schema.Struct({ type: Strategy })])),
  autoscale: Schema.optionalKey(Autoscale),
  dependencies: Schema.optionalKey(Schema.Array(DependencySpec)),
  discovery: Schema.optionalKey(Discovery),
  expose: Schema.optionalKey(Expose),
})
export type RolloutPolicy = typeof RolloutPolicy.Type

export const ServiceSpec = Schema.Struct({
  ...RefFields,
  labels: Schema.optionalKey(Labels),
  scale: withDefault(Scale, 1),
  ...Template.fields,
  ...RolloutPolicy.fields,
}).check(
  between((spec, fault) => {
    checkTemplate(spec, fault)
    checkExpose(spec, fault)
    checkAutoscale(spec, fault)
    if (spec.mode === "global" && spec.scale > 1) fault("must be 1, or 0 to stop it, when mode is global", "scale")
  }),
)
export type ServiceSpec = typeof ServiceSpec.Type

/** A template as one rollout has it. */
export interface Revision {
  /** The service's generation when the rollout began. Scaling leaves it alone. */
  readonly templateGeneration: number
  readonly template: Template
  /** What the image's tag meant to the first node that asked. */
  readonly imageDigest?: string
}

export interface Setback {
  readonly reason: string
  readonly message: string
}

export interface ScalingPlan {
  readonly id: string
  readonly target: number
  readonly step: number
  readonly intervalSeconds: number
  readonly rollbackOnFail: boolean
}

export interface Scaling extends ScalingPlan {
  readonly from: number
  readonly status: "in_progress" | "completed" | "failed" | "cancelled"
  readonly startedAt: number
  readonly steppedAt: number
  readonly endedAt?: number
  readonly failureReason?: string
}

export interface Service extends Envelope, Revision {
  readonly labels: Labels
  readonly scale: number
  readonly lastNonZeroScale: number
  readonly policy?: RolloutPolicy
  readonly rolledAt: number
  /** When an autoscaled service last changed its scale, for whatever reason. */
  readonly scaledAt?: number
  /** A secret, configmap or package that the template needs is not there. */
  readonly missing?: string
  /** Every replica of this revision has been ready. */
  readonly proven?: true
  /** The last proven revision, until this one is proven. */
  readonly fallback?: Revision
  /** Why the rollout is failing. Meanwhile the fallback serves. */
  readonly setback?: Setback
  /** The longest timeout of a dependency that has run out. */
  readonly waitedSeconds?: number
  readonly scaling?: Scaling
  readonly deletion?: { readonly instances: number; readonly graceSeconds?: number }
}

export type ServiceEvent = Ref &
  (
    | {
        type: "ServiceCreated"
        id: string
        labels: Labels
        scale: number
        template: TemplateSpec
        policy?: RolloutPolicy
      }
    /** Only what changed is present. */
    | { type: "ServiceUpdated"; labels?: Labels; scale?: number; template?: TemplateSpec; policy?: RolloutPolicy }
    | { type: "ServiceScaled"; scale: number }
    | { type: "ServiceAutoscaled"; scale: number; message: string }
    | { type: "ServiceRestarted"; scale: number }
    /** A secret or configmap that it uses has changed or appeared, or with `ofPackages`, a package has appeared. */
    | { type: "ServiceInputsChanged"; ofPackages?: true }
    | { type: "ImagePinned"; templateGeneration: number; digest: string }
    /** For a rollout that has no instances yet. */
    | { type: "PackagesPinned"; templateGeneration: number; pins: readonly PackagePin[] }
    | { type: "RolloutCompleted" }
    | { type: "RolloutFailed"; setback: Setback }
    | { type: "RolloutResumed" }
    | { type: "DependenciesTimedOut"; seconds: number }
    | { type: "ScalingStarted"; plan: ScalingPlan }
    | { type: "ScalingEnded"; status: Exclude<Scaling["status"], "in_progress">; failureReason?: string }
    | { type: "ServiceDeletionRequested"; graceSeconds?: number }
    | { type: "ServiceDeleted" }
  )

export const isGlobal = ({ template }: Revision): boolean => template.mode === "global"

export const recreates = ({ policy }: Service): boolean =>
  (typeof policy?.updateStrategy === "object" ? policy.updateStrategy.type : policy?.updateStrategy) === "recreate"

export const dependenciesOf = ({ policy, namespace }: Pick<Service, "policy" | "namespace">): Dependency[] =>
  policy?.dependencies?.map((spec) => dependencyOf(spec, namespace)) ?? []

export const dependencyKeyOf = (dependency: Target): string => `${dependency.kind} ${keyOf(dependency)}`

export const activeScalingOf = ({ scaling }: Service): Scaling | undefined =>
  scaling?.status === "in_progress" ? scaling : undefined

export const nextStepAt = (scaling: Scaling): number => scaling.steppedAt + scaling.intervalSeconds * 1000

/** The next timeout of a dependency, in seconds since the rollout began. */
export function nextTimeoutOf(service: Service): number | undefined {
  if (!service.policy || service.proven || service.scale === 0) return undefined
  const timeouts = dependenciesOf(service).map(({ timeoutSeconds = 0 }) => timeoutSeconds)
  return timeouts.filter((seconds) => seconds > (service.waitedSeconds ?? 0)).sort((a, b) => a - b)[0]
}

export function dueAt(service: Service): number | undefined {
  const [scaling, timeout] = [activeScalingOf(service), nextTimeoutOf(service)]
  if (isDeleting(service) || (!scaling && !timeout)) return undefined
  return Math.min(scaling ? nextStepAt(scaling) : Infinity, timeout ? service.rolledAt + timeout * 1000 : Infinity)
}

/** The scale that counts against a quota: where a gradual scaling is going counts already. */
export const reservedScaleOf = (service: Service): number =>
  Math.max(service.scale, activeScalingOf(service)?.target ?? 0)

export const services = Table.empty({
  key: (service: Service) => keyOf(service),
  indexes: {
    uses: ({ template, namespace, missing, fallback }) =>
      template.inputs || missing || template.pins || fallback?.template.pins
        ? [
            ...referencesOf(template, namespace).map(sourceKeyOf),
            ...[...(template.packages ?? []), ...(fallback?.template.pins ?? [])].map(packageKeyOf),
          ]
        : undefined,
    dependsOn: (service) => service.policy && dependenciesOf(service).map(dependencyKeyOf),
    ingress: ({ policy, namespace }) => policy?.expose && groupsOfExpose(policy.expose, namespace),
    global: (service) => (isGlobal(service) ? service.namespace : undefined),
    autoscaled: (service) =>
      service.policy?.autoscale?.enabled && service.scale > 0 && !isDeleting(service) ? "" : undefined,
    due: (service) => {
      const time = dueAt(service)
      return time === undefined ? undefined : sortable(time)
    },
  },
  tallies: {
    services: (service) => service.namespace,
    instances: (service) => [service.namespace, reservedScaleOf(service)],
    cpu: (service) => [service.namespace, reservedScaleOf(service) * chargeOf(service.template.resources).cpu],
    memory: (service) => [service.namespace, reservedScaleOf(service) * chargeOf(service.template.resources).memory],
  },
})
