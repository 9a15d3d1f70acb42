import * as Schema from "effect/Schema"
import { type Envelope, keyOf, type Ref } from "../core/envelope.ts"
import { Labels, RefFields, Whole, withDefault } from "../core/fields.ts"
import { MAX_SCALE } from "../core/limits.ts"
import { Table } from "../core/table.ts"
import { Template, templateFaults } from "../instance/template.ts"

export const Scale = Whole(0, MAX_SCALE)

export const ServiceSpec = Schema.Struct({
  ...RefFields,
  labels: Schema.optionalKey(Labels),
  scale: withDefault(Scale, 1),
  ...Template.fields,
})
  .annotate({
    unsupported: [
      "affinity",
      "autoscale",
      "configmapMounts",
      "dependencies",
      "discovery",
      "drainSeconds",
      "envFrom",
      "expose",
      "health",
      "imagePullAnonymous",
      "imageRegistry",
      "initSteps",
      "networkPolicy",
      "registry",
      "resources",
      "restartPolicy",
      "secretMounts",
      "securityContext",
      "updateStrategy",
      "volumes",
      "workingDir",
    ],
  })
  .check(Schema.makeFilter(templateFaults))
export type ServiceSpec = typeof ServiceSpec.Type

export interface Service extends Envelope {
  readonly labels: Labels
  readonly scale: number
  readonly lastNonZeroScale: number
  readonly template: Template
  /** The generation that last replaced the instances. Scaling leaves it alone. */
  readonly templateGeneration: number
}

export type ServiceEvent = Ref &
  (
    | { type: "ServiceCreated"; id: string; labels: Labels; scale: number; template: Template }
    /** Only what changed is present. */
    | { type: "ServiceUpdated"; labels?: Labels; scale?: number; template?: Template }
    | { type: "ServiceScaled"; scale: number }
    | { type: "ServiceRestarted"; scale: number }
    | { type: "ServiceDeletionRequested" }
    | { type: "ServiceDeleted" }
  )

export const services = Table.empty<Service>({ key: keyOf })
