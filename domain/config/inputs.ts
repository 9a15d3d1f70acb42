import * as Result from "effect/Result"
import { isDeleting, keyOf, type Target } from "../core/envelope.ts"
import { describe } from "../core/refusal.ts"
import { referencesOf } from "../instance/needs-spec.ts"
import type { Template } from "../instance/template.ts"
import { pinsOf } from "../package/match.ts"
import type { State } from "../state.ts"
import { type Config, TABLE_OF } from "./model.ts"
import { type Reference, sourceKeyOf } from "./reference-spec.ts"

export function findConfig(state: State, reference: Reference): Config | undefined {
  const table = state[TABLE_OF[reference.kind]]
  if (!reference.name.startsWith("id/")) return table.get(keyOf(reference))
  return table
    .within("id", reference.name.slice("id/".length))
    .find(({ namespace }) => namespace === reference.namespace)
}

/** The keys under which services that use it are indexed. */
export const sourceKeysOf = (kind: Reference["kind"], { namespace, name, id }: Config): string[] =>
  [name, `id/${id}`].map((either) => sourceKeyOf({ kind, namespace, name: either }))

/** The services, jobs and functions whose templates take from a source. */
export const usersOf = (
  { services, jobs, functions }: State,
  sourceKey: string,
): (Target & { readonly template: Template })[] => [
  ...services
    .within("uses", sourceKey)
    .filter((service) => !isDeleting(service))
    .map(({ namespace, name, template }) => ({ kind: "service", namespace, name, template })),
  ...jobs
    .within("uses", sourceKey)
    .filter((job) => !isDeleting(job))
    .map(({ spec }) => ({ kind: "job", ...spec })),
  ...functions
    .within("uses", sourceKey)
    .filter((row) => !isDeleting(row))
    .map(({ namespace, name, template }) => ({ kind: "function", namespace, name, template })),
]

export function specOf(template: Template): Template {
  if (!template.inputs && !template.pins) return template
  const { inputs: _, pins: __, ...spec } = template
  return spec
}

export interface Resolution {
  readonly template: Template
  /** Why it cannot run yet. */
  readonly missing?: string
}

/** Fills in a template's inputs from the secrets, configmaps and packages as they are now. */
export function resolveInputs(state: State, namespace: string, template: Template): Resolution {
  if (!template.packages?.length) return resolveConfigs(state, namespace, template)
  const spec = specOf(template)
  const pins = pinsOf(state, spec)
  if (Result.isFailure(pins)) return { template: spec, missing: pins.failure }
  const resolution = resolveConfigs(state, namespace, spec)
  return resolution.missing ? resolution : { template: { ...resolution.template, pins: pins.success } }
}

function resolveConfigs(state: State, namespace: string, template: Template): Resolution {
  const references = referencesOf(template, namespace)
  if (references.length === 0) return { template }
  const spec = specOf(template)
  const inputs: Record<string, Record<string, string>> = {}
  for (const reference of references) {
    const { key } = reference
    const { data, generation } = findConfig(state, reference) ?? {}
    if (generation === 0) return { template: spec, missing: `The ${describe(reference)} is yet to be generated.` }
    if (!data) return { template: spec, missing: `There is no ${describe(reference)}.` }
    if (key !== undefined && !Object.hasOwn(data, key))
      return { template: spec, missing: `The ${describe(reference)} has no key "${key}".` }
    const taken = inputs[sourceKeyOf(reference)] ?? {}
    inputs[sourceKeyOf(reference)] = Object.assign(taken, key === undefined ? data : { [key]: data[key] })
  }
  return { template: { ...spec, inputs } }
}
