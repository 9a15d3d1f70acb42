import * as Schema from "effect/Schema"
import { between, Choice, Duration, type Fault, Text, Whole, withDefault } from "../core/fields.ts"
import { MAX_SCALE } from "../core/limits.ts"
import { parseBytes, parseCpu } from "../core/quantity.ts"
import { chargeOf, type Resources } from "../instance/resources-spec.ts"

const ONE_CORE = 1_000
const SHARE = /^(\d{1,4}(?:\.\d+)?)%$|^(\d{1,4})$/

export const Autoscale = Schema.Struct({
  enabled: withDefault(Schema.Boolean, true),
  min: withDefault(Whole(1, MAX_SCALE), 1),
  max: Whole(1, MAX_SCALE),
  metric: withDefault(Choice("cpu", "memory"), "cpu"),
  target: withDefault(Text, "70%"),
  cooldown: withDefault(Duration, "1m"),
  step: Schema.optionalKey(Whole(1, MAX_SCALE)),
}).check(
  between((autoscale, fault) => {
    if (autoscale.max < autoscale.min) fault("must not be below min", "max")
    const example = autoscale.metric === "cpu" ? "250m" : "256Mi"
    if (!targetOf(autoscale, { memory: { request: "1Gi" } }))
      fault(`must be a share, such as 70%, or an amount, such as ${example}`, "target")
  }),
)
export type Autoscale = typeof Autoscale.Type

/** What each instance should use, in millicores or bytes. A share is of its request, or else its limit, or else a core. */
export function targetOf(
  { metric, target }: { readonly metric: "cpu" | "memory"; readonly target: string },
  resources: Resources | undefined,
): number {
  const [, share, bare] = SHARE.exec(target) ?? []
  const percent = share ?? bare
  if (percent === undefined) return (metric === "cpu" ? parseCpu : parseBytes)(target) ?? 0
  return (Number(percent) / 100) * (chargeOf(resources)[metric] || (metric === "cpu" ? ONE_CORE : 0))
}

export function checkAutoscale(
  {
    autoscale,
    resources,
    mode,
  }: { readonly autoscale?: Autoscale; readonly resources?: Resources; readonly mode?: string },
  fault: Fault,
): void {
  if (!autoscale?.enabled) return
  if (mode === "global") fault("cannot be used when mode is global", "autoscale")
  if (!targetOf(autoscale, resources))
    fault("is a share, so resources needs a memory request or limit", "autoscale", "target")
}

/** The scale after a cast. An autoscaled service keeps its own, unless the cast stops or starts it. */
export function scaleAfterCast(written: number, present: number | undefined, autoscale: Autoscale | undefined): number {
  if (!autoscale?.enabled || written === 0) return written
  return Math.min(autoscale.max, Math.max(autoscale.min, present || written))
}
