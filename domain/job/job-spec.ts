import * as Schema from "effect/Schema"
import * as Struct from "effect/Struct"
import type { Backoff } from "../core/backoff.ts"
import { between, Choice, Labels, RefFields, Seconds, Whole, withDefault } from "../core/fields.ts"
import { MAX_SCALE } from "../core/limits.ts"
import { Schedule, TimeZone } from "../core/recurrence.ts"
import { checkTemplate } from "../instance/rules-spec.ts"
import { Template } from "../instance/template.ts"
import { type Dependency, DependencySpec, dependencyOf } from "../service/dependency-spec.ts"

const optional = Schema.optionalKey

const MAX_ARRAY_COUNT = 100_000
const MAX_EXPONENTIAL_WAIT_MS = 600_000
const DEFAULT_RUNS_KEPT = 3

const HistoryLimit = optional(Whole(0, 100))

/** A service's template, without what only something that keeps running can use. */
const JobTemplate = Schema.Struct(
  Struct.omit(Template.fields, [
    "mode",
    "ports",
    "dnsAliases",
    "health",
    "tasks",
    "restartPolicy",
    "restartLimit",
    "readyTimeoutSeconds",
    "drainSeconds",
    "atMostOne",
  ]),
).check(between(checkTemplate))

export const JobSpec = Schema.Struct({
  ...RefFields,
  labels: optional(Labels),
  schedule: optional(Schedule),
  timeZone: optional(TimeZone),
  /** It runs only when somebody asks. */
  suspend: optional(Schema.Boolean),
  template: JobTemplate,
  array: optional(Schema.Struct({ count: Whole(1, MAX_ARRAY_COUNT), parallelism: optional(Whole(0, MAX_SCALE)) })),
  retryPolicy: optional(
    Schema.Struct({
      count: Whole(0, 1_000),
      backoff: withDefault(Choice("fixed", "exponential"), "exponential"),
      backoffSeconds: withDefault(Seconds(), 1),
    }),
  ),
  concurrencyPolicy: withDefault(Choice("Allow", "Forbid", "Replace"), "Forbid"),
  startingDeadlineSeconds: optional(Seconds(1)),
  activeDeadlineSeconds: optional(Seconds(1)),
  successfulRunsHistoryLimit: HistoryLimit,
  failedRunsHistoryLimit: HistoryLimit,
  dependencies: optional(Schema.Array(DependencySpec)),
}).check(
  between(({ schedule = "@every", timeZone, dependencies = [] }, fault) => {
    if (timeZone && schedule.startsWith("@every")) fault("is only for a cron expression in schedule", "timeZone")
    for (const [at, dependency] of dependencies.entries())
      for (const key of ["optional", "timeoutSeconds"])
        if (typeof dependency === "object" && key in dependency)
          fault("is for a service; startingDeadlineSeconds bounds a job's wait", "dependencies", at, key)
  }),
)
export type JobSpec = typeof JobSpec.Type

/** What a job does, as against when and how often. A job without a schedule runs when this changes. */
export type Work = Pick<JobSpec, "template"> & { readonly count: number }

export const countOf = ({ array }: JobSpec): number => array?.count ?? 1

export const workOf = (spec: JobSpec): Work => ({ template: spec.template, count: countOf(spec) })

/** How many instances of a run may be live at once. */
export const widthOf = (spec: JobSpec): number => Math.min(countOf(spec), spec.array?.parallelism || MAX_SCALE)

export const runsKeptOf = (spec: JobSpec, status: "Succeeded" | "Failed"): number =>
  (status === "Succeeded" ? spec.successfulRunsHistoryLimit : spec.failedRunsHistoryLimit) ?? DEFAULT_RUNS_KEPT

export function backoffOf({ retryPolicy }: JobSpec): Backoff {
  const firstMs = 1000 * (retryPolicy?.backoffSeconds ?? 0)
  return { firstMs, maxMs: retryPolicy?.backoff === "fixed" ? firstMs : Math.max(firstMs, MAX_EXPONENTIAL_WAIT_MS) }
}

/** Among a job's dependencies, a bare name is another job's. */
export const dependenciesOfJob = ({ dependencies = [], namespace }: JobSpec): Dependency[] =>
  dependencies.map((one) => dependencyOf(typeof one === "string" && !one.includes(":") ? `job:${one}` : one, namespace))
