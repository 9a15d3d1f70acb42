import * as Result from "effect/Result"
import { right } from "../access/rights.ts"
import type { Target } from "../core/envelope.ts"
import { ConditionFields, Name } from "../core/fields.ts"
import { existing, writable } from "../core/precondition.ts"
import { refuse } from "../core/refusal.ts"
import { same } from "../core/same.ts"
import { accept, decider } from "../decider.ts"
import type { Event } from "../entry.ts"
import { BUILT_IN_CLASSES, StorageClassSpec } from "./class-model.ts"
import { defaultClassOf, findClass } from "./lookup.ts"
import { hasAny } from "./mount-spec.ts"

const targetOf = ({ name }: { readonly name: string }): Target => ({ kind: "storageclass", namespace: "", name })

export const ApplyStorageClass = decider(
  "ApplyStorageClass",
  { spec: StorageClassSpec, ...ConditionFields },
  {
    from: (state, { spec }) => [
      right(findClass(state, spec.name) ? "update" : "create", "storageclasses"),
      ...(hasAny(spec.parameters) ? [right("privileged", "storageclasses")] : []),
      ...(spec.default && defaultClassOf(state) !== spec.name ? [right("set-default", "storageclasses")] : []),
    ],
    target: ({ spec }) => targetOf(spec),
    decide: (state, { spec, ifGeneration }, { newId }) =>
      Result.flatMap(writable(findClass(state, spec.name), targetOf(spec), ifGeneration), (current) => {
        const shown = current && { ...current.spec, default: defaultClassOf(state) === spec.name }
        if (same(current?.spec, spec) || same(shown, spec)) return accept()
        const isFixed = BUILT_IN_CLASSES.has(spec.name) || state.volumes.within("class", spec.name).length > 0
        if (isFixed && current?.spec.driver !== spec.driver)
          return refuse("Conflict", "A class that is built in, or has volumes, keeps its driver.", "driver")
        const former = spec.default ? state.storageClasses.first("default") : undefined
        const demotion: Event[] =
          former && former.name !== spec.name
            ? [{ type: "StorageClassUpdated", spec: { ...former.spec, default: false } }]
            : []
        return state.storageClasses.get(spec.name)
          ? accept(...demotion, { type: "StorageClassUpdated", spec })
          : accept(...demotion, { type: "StorageClassCreated", id: newId(), spec })
      }),
  },
)

export const DeleteStorageClass = decider(
  "DeleteStorageClass",
  { name: Name, ...ConditionFields },
  {
    from: () => [right("delete", "storageclasses")],
    target: targetOf,
    decide: (state, { name, ifGeneration }) =>
      Result.flatMap(existing(findClass(state, name), targetOf({ name }), ifGeneration), () => {
        if (BUILT_IN_CLASSES.has(name)) return refuse("Conflict", `The storage class "${name}" is built in.`)
        const { length } = state.volumes.within("class", name)
        return length > 0
          ? refuse("Conflict", `The storage class "${name}" still has volumes (${length}).`)
          : accept({ type: "StorageClassDeleted", name })
      }),
  },
)

export const storageClassDeciders = [ApplyStorageClass, DeleteStorageClass]
