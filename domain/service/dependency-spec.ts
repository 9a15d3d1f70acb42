import * as Schema from "effect/Schema"
import { parseReference } from "../config/reference-spec.ts"
import { keyOf, type Ref, type Target } from "../core/envelope.ts"
import { between, Choice, Name, rule, Seconds } from "../core/fields.ts"

const WORKLOAD = /^(?:(service|job):)?([a-z0-9-]{1,63})(?:\.([a-z0-9-]{1,63})(?:\.rune)?)?$/

/** How long an optional dependency that exists is waited for. */
const OPTIONAL_WAIT_SECONDS = 60

const Mapping = Schema.Struct({
  service: Schema.optionalKey(Name),
  job: Schema.optionalKey(Name),
  secret: Schema.optionalKey(Name),
  configmap: Schema.optionalKey(Name),
  namespace: Schema.optionalKey(Name),
  /** One instance has started; one is ready; or all have ended well. */
  readyWhen: Schema.optionalKey(Choice("started", "running", "ready", "healthy", "completed")),
  optional: Schema.optionalKey(Schema.Boolean),
  timeoutSeconds: Schema.optionalKey(Seconds(1)),
}).check(
  between((mapping, fault) => {
    if (["service", "job", "secret", "configmap"].filter((kind) => kind in mapping).length !== 1)
      fault("must have exactly one of service, job, secret and configmap")
    else if ("readyWhen" in mapping && !("service" in mapping)) fault("is only for a service", "readyWhen")
  }),
)

export interface Dependency extends Ref, Pick<typeof Mapping.Type, "readyWhen" | "optional" | "timeoutSeconds"> {
  readonly kind: "service" | "job" | "secret" | "configmap"
}

function parse(text: string, home: string): Dependency | undefined {
  const [, kind, name, namespace = home] = WORKLOAD.exec(text) ?? []
  if (name) return { kind: kind === "job" ? kind : "service", namespace, name }
  const reference = parseReference(text, home)
  return reference?.key === undefined ? reference : undefined
}

export const DependencySpec = Schema.Union([
  Schema.String.check(
    rule(
      (text: string) => parse(text, "") !== undefined,
      "must be NAME, NAME.NAMESPACE, job:NAME, secret:NAME or configmap:NAME",
    ),
  ),
  Mapping,
])
export type DependencySpec = typeof DependencySpec.Type

export function dependencyOf(spec: DependencySpec, home: string): Dependency {
  if (typeof spec === "string") return parse(spec, home) as Dependency
  const { service, job, secret, configmap = "", namespace = home, readyWhen, optional } = spec
  const kind = service ? "service" : job ? "job" : secret ? "secret" : "configmap"
  const timeoutSeconds = spec.timeoutSeconds ?? (optional ? OPTIONAL_WAIT_SECONDS : undefined)
  return { kind, namespace, name: service ?? job ?? secret ?? configmap, readyWhen, optional, timeoutSeconds }
}

/** A path of keys from `start` back to itself, if there is one. */
export function findCycle(start: string, next: (key: string) => readonly string[]): string[] | undefined {
  const cameFrom = new Map<string, string>()
  const frontier = [start]
  for (const key of frontier)
    for (const neighbour of next(key)) {
      if (neighbour === start) {
        const path = [start]
        for (let step: string | undefined = key; step !== undefined; step = cameFrom.get(step)) path.push(step)
        return path.reverse()
      }
      if (cameFrom.has(neighbour)) continue
      cameFrom.set(neighbour, key)
      frontier.push(neighbour)
    }
  return undefined
}

/** What a service or a job is called in a cycle of dependencies. */
export const cycleNameOf = (target: Target): string =>
  `${target.kind === "service" ? "" : `${target.kind} `}${keyOf(target)}`
