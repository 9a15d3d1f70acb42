import * as Schema from "effect/Schema"
import { Name, Whole } from "../core/fields.ts"
import { listOf } from "./field-spec.ts"
import { Sizes } from "./size-spec.ts"
import { Constraint, Version } from "./version-spec.ts"

const optional = Schema.optionalKey

const Replicas = Whole(1, 128)

/** A dependency on a spec, and the app of the same namespace that meets it. */
const Binding = Schema.Struct({ spec: Name, version: optional(Constraint), app: Name })
export type Binding = typeof Binding.Type

/** What makes a release an app. It is in each revision's manifest, so a rollback brings it back too. */
export const AppFacts = Schema.Struct({
  /** Without the count that a repeated version has. */
  version: Version,
  sizes: Sizes,
  bindings: listOf(Binding, 64),
})
export type AppFacts = typeof AppFacts.Type

const Scalar = Schema.Union([Schema.String, Schema.Number, Schema.Boolean, Schema.Null])
const Row = Schema.Record(Schema.String, Scalar)

const Given = Schema.Record(
  Schema.String,
  Schema.Union([Scalar, Schema.Array(Row), Schema.Record(Schema.String, Schema.Union([Scalar, Row]))]),
)
export type Given = typeof Given.Type

/** What an installer says. Whatever is left out stays as the app has it, but for the version, which is the newest. */
export const Order = Schema.Struct({
  spec: optional(Name),
  version: optional(Constraint),
  values: optional(Given),
  /** The app for each spec that it depends on. */
  bind: optional(Schema.Record(Schema.String, Name)),
  replicas: optional(Replicas),
  ...Sizes.fields,
})
export type Order = typeof Order.Type
