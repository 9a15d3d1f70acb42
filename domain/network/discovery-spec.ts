import * as Schema from "effect/Schema"
import { between, Choice } from "../core/fields.ts"

export const Discovery = Schema.Struct({
  mode: Schema.optionalKey(Choice("load-balanced", "headless")),
  /** The empty word is Rune's for no preference. */
  localityPreference: Schema.optionalKey(Choice("prefer-local", "local-only", "")),
}).check(
  between(({ mode, localityPreference }, fault) => {
    if (mode === "headless" && localityPreference) fault("cannot be used when mode is headless", "localityPreference")
  }),
)
export type Discovery = typeof Discovery.Type

/** Further names for a service within its namespace. */
export const DnsAliases = Schema.Array(
  Schema.String.check(
    Schema.isPattern(/^(?=.{1,180}$)[a-z0-9][a-z0-9_-]{0,62}(\.[a-z0-9][a-z0-9_-]{0,62})*$/, {
      message: "must be a host name of lower-case letters, digits, '-', '_' and '.'",
    }),
  ),
).check(Schema.isMaxLength(32, { message: "must have at most 32 names" }))

/** A view's `discovery` shows the VIP, which is the cluster's choice and no part of the spec. */
export function withoutVip({ discovery, ...spec }: Readonly<Record<string, unknown>>): object {
  const { vip: _, ...chosen } = (discovery ?? {}) as { vip?: string }
  return Object.keys(chosen).length > 0 ? { ...spec, discovery: chosen } : spec
}
