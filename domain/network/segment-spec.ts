import * as Schema from "effect/Schema"
import { type Labels, Name } from "../core/fields.ts"
import type { NetworkPolicy } from "./policy-spec.ts"

const MAX_SEGMENTS = 16

/** A named part of a namespace's network. Its members are reached only by one another, and at their published ports. */
export const Segments = Schema.Array(
  Schema.Struct({
    name: Name,
    /** It leads nowhere else. */
    internal: Schema.optionalKey(Schema.Boolean),
  }),
).check(
  Schema.isMinLength(1, { message: "must not be empty" }),
  Schema.isMaxLength(MAX_SEGMENTS, { message: `must have at most ${MAX_SEGMENTS} networks` }),
)
export type Segments = typeof Segments.Type

/** No user's label has a colon in its name. */
export const labelsOfSegments = (segments: Segments): Labels =>
  Object.fromEntries(segments.map(({ name }) => [`network:${name}`, ""]))

interface Guarded {
  readonly networkPolicy?: NetworkPolicy
  readonly networks?: Segments
  readonly ports?: readonly { readonly name: string; readonly hostPort?: unknown }[]
}

/** What a node in kernel mode enforces. */
export function policyOf({ networkPolicy, networks, ports = [] }: Guarded): NetworkPolicy | undefined {
  if (!networks) return networkPolicy
  const members = networks.map((segment) => ({ serviceSelector: labelsOfSegments([segment]) }))
  const published = ports.filter(({ hostPort }) => hostPort !== undefined).map(({ name }) => name)
  if (networks.every(({ internal }) => internal)) return { ingress: [{ from: members }], egress: [{ to: members }] }
  const fromOutside = published.length > 0 ? [{ from: [{ cidr: "0.0.0.0/0" }], ports: published }] : []
  return { ingress: [{ from: members }, ...fromOutside] }
}
