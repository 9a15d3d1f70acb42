import * as Schema from "effect/Schema"
import { BlobRef, Digest } from "../blob/model.ts"
import { ConfigmapData, MAX_SECRET_KEYS } from "../config/model.ts"
import { KEY_PATTERN, KEY_RULE } from "../config/reference-spec.ts"
import { MapOf, Text } from "../core/fields.ts"

const optional = Schema.optionalKey

export const MAX_RESOURCES = 2_000
export const MAX_MESSAGE_CHARS = 4_000
export const MAX_DETAILS_CHARS = 16_000

const upTo = <Item extends Schema.Constraint>(item: Item): Schema.$Array<Item> =>
  Schema.Array(item).check(Schema.isMaxLength(MAX_RESOURCES, { message: `must be at most ${MAX_RESOURCES}` }))

/** What a plan does to one resource. It holds no values, so it may go into the log. */
export const PlannedChange = Schema.Struct({
  address: Text,
  action: Schema.Literals(["create", "update", "replace", "delete", "forget", "keep"]),
  /** The id that it is adopted by, and whether the object before and after the plan is that one. */
  adopted: optional(Schema.Struct({ id: Text, isIntact: Schema.Boolean })),
})
export type PlannedChange = typeof PlannedChange.Type

export type Tally = Partial<Record<Exclude<PlannedChange["action"], "keep">, number>>

const Resources = upTo(Text)
const Message = Text.check(Schema.isMaxLength(MAX_MESSAGE_CHARS))

/** The encrypted state, and the addresses in it if they could be read. */
const Saved = Schema.Struct({ state: BlobRef, resources: optional(Resources) })
export type Saved = typeof Saved.Type

const step = <const Name extends string, const Fields extends Schema.Struct.Fields>(
  name: Name,
  fields: Fields,
): Schema.Struct<{ readonly step: Schema.Literal<Name> } & Fields> =>
  Schema.Struct({ step: Schema.Literal(name), ...fields })

/** What the holder of a lease tells. A server seals `secrets` and `details` before they reach the log. */
export const Report = Schema.Union([
  step("Initialised", { lock: Text, rootDigest: Digest }),
  /** There is no `plan` if it would change nothing, not even an output. */
  step("Planned", { changes: upTo(PlannedChange), plan: optional(BlobRef) }),
  step("Starting", {}),
  step("Saved", { saved: Saved }),
  step("Applied", { saved: optional(Saved) }),
  step("Verified", {
    resources: Resources,
    outputs: ConfigmapData,
    secrets: MapOf(KEY_PATTERN, KEY_RULE, Schema.String).check(
      Schema.isMaxProperties(MAX_SECRET_KEYS, { message: `must be at most ${MAX_SECRET_KEYS}` }),
    ),
  }),
  step("Failed", {
    reason: Schema.Literals(["InitFailed", "PlanFailed", "AdoptedVanished", "ApplyFailed", "CheckFailed"]),
    message: Message,
    details: optional(Schema.String.check(Schema.isMaxLength(8 * MAX_DETAILS_CHARS))),
    saved: optional(Saved),
  }),
  step("Interrupted", { message: Message, saved: optional(Saved) }),
])
export type Report = typeof Report.Type
