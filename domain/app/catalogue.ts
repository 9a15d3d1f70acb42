import * as Result from "effect/Result"
import * as Struct from "effect/Struct"
import lt from "semver/functions/lt.js"
import { right } from "../access/rights.ts"
import type { Target } from "../core/envelope.ts"
import { ConditionFields, Name } from "../core/fields.ts"
import { existing, writable } from "../core/precondition.ts"
import { describe, refuse } from "../core/refusal.ts"
import { same } from "../core/same.ts"
import { accept, decider } from "../decider.ts"
import { AppSpec } from "./app-spec.ts"
import { type Edition, versionOf } from "./model.ts"
import { semverOf } from "./version-spec.ts"

export const listingTarget = ({ name }: { readonly name: string }): Target => ({ kind: "appspec", namespace: "", name })

export const firstEditionOf = (spec: AppSpec): Edition => ({
  version: semverOf(spec.version) ?? "",
  repeat: 0,
  spec: Struct.omit(spec, ["version"]),
})

/** The same text again changes nothing. Another text under the same version becomes VERSION-1, then VERSION-2. */
export const PublishApp = decider(
  "PublishApp",
  { spec: AppSpec, ...ConditionFields },
  {
    from: (state, { spec }) => [right(state.appSpecs.get(spec.name) ? "update" : "create", "appspecs")],
    target: ({ spec }) => listingTarget(spec),
    decide: (state, { spec, ifGeneration }, { newId }) =>
      Result.flatMap(writable(state.appSpecs.get(spec.name), listingTarget(spec), ifGeneration), (listing) => {
        const [edition, last] = [firstEditionOf(spec), listing?.latest]
        if (last && lt(edition.version, last.version)) {
          const message = `The ${describe(listingTarget(spec))} is at version ${versionOf(last)}, and a version cannot decrease.`
          return refuse("Conflict", message, "version")
        }
        const repeat = last?.version === edition.version ? last.repeat + 1 : 0
        if (repeat > 0 && same(last?.spec, edition.spec)) return accept()
        const id = listing?.id ?? newId()
        return accept({ type: "AppSpecPublished", id, name: spec.name, edition: { ...edition, repeat } })
      }),
  },
)

export const DeleteAppSpec = decider(
  "DeleteAppSpec",
  { name: Name, ...ConditionFields },
  {
    from: () => [right("delete", "appspecs")],
    target: listingTarget,
    decide: (state, { name, ifGeneration }) =>
      Result.flatMap(existing(state.appSpecs.get(name), listingTarget({ name }), ifGeneration), () =>
        state.releases.within("appSpec", name).length > 0
          ? refuse(
              "Conflict",
              `The ${describe(listingTarget({ name }))} is installed. \`rune app list -A\` shows where.`,
            )
          : accept({ type: "AppSpecDeleted", name }),
      ),
  },
)

export const catalogueDeciders = [PublishApp, DeleteAppSpec]
