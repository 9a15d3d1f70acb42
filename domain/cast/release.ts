import * as Result from "effect/Result"
import * as Schema from "effect/Schema"
import type { Right } from "../access/model.ts"
import { right } from "../access/rights.ts"
import { refusalToRemove } from "../app/links.ts"
import type { Actor } from "../core/actor.ts"
import { keyOf, type Ref } from "../core/envelope.ts"
import { ConditionFields, Natural, RefFields, Seconds, Sensitive, Text, withDefault } from "../core/fields.ts"
import { existing, writable } from "../core/precondition.ts"
import { type Refusal, refuse } from "../core/refusal.ts"
import { accept, type Circumstances, type Decision, decider, type Tagged } from "../decider.ts"
import { ensureNamespace } from "../namespace/decide.ts"
import { isUninstalled } from "../release/kind.ts"
import {
  complaintOfOmission,
  DEFAULT_TIMEOUT_SECONDS,
  Manifest,
  omittedValues,
  type Release,
  ReleaseSource,
  releaseTarget,
  type Specs,
  Tag,
  type Terms,
} from "../release/model.ts"
import type { State } from "../state.ts"
import { Cast, CastTerms, castFields, piecesOf } from "./cast.ts"
import { adopteesOf, leftoversOf, rightsToPrune } from "./ownership.ts"
import { type Content, revise, storedContent } from "./revise.ts"

const optional = Schema.optionalKey
const Flag = optional(Schema.Boolean)

export const Pruning = {
  ...RefFields,
  ...ConditionFields,
  /** Prune even what holds data. */
  deleteData: Flag,
  timeoutSeconds: withDefault(Seconds(1), DEFAULT_TIMEOUT_SECONDS),
}

/** Without `adopt` or `prune`, a revision that needs it is refused. */
export const Revising = { ...Pruning, adopt: Flag, prune: Flag, atomic: Flag }
export type Revising = Schema.Struct<typeof Revising>["Type"]

const termsOf = ({ timeoutSeconds, atomic, deleteData }: Revising, actor: Actor): Terms => ({
  actor,
  timeoutSeconds,
  ...(atomic && { atomic }),
  ...(deleteData && { deletesData: true }),
})

const releaseFor = (state: State, command: Ref & { readonly ifGeneration?: number }): Result.Result<Release, Refusal> =>
  existing(state.releases.get(keyOf(command)), releaseTarget(command), command.ifGeneration)

/** Each spec needs its own rights too, when it is applied. */
function rightsToRevise(state: State, command: Revising, specs: Specs): Right[] {
  const pieces = piecesOf(specs)
  const losers = command.adopt ? adopteesOf(state, command, pieces).flatMap(({ from }) => from ?? []) : []
  return [
    right(state.releases.get(keyOf(command)) ? "update" : "create", "releases", command.namespace),
    ...losers.map(({ namespace }) => right("update", "releases", namespace)),
    ...rightsToPrune(leftoversOf(state, command, pieces, command.deleteData)),
  ]
}

function reviseTo(state: State, command: Revising, content: Content, circumstances: Circumstances): Decision {
  const leftovers = leftoversOf(state, command, piecesOf(content.specs), command.deleteData)
  return revise(state, { ...command, content, leftovers, terms: termsOf(command, circumstances.actor) }, circumstances)
}

/** The release's own namespace, unless the specs define it. */
const ensureHome = (state: State, namespace: string, { namespaces = [] }: Specs): readonly Tagged[] =>
  namespaces.some((spec) => (spec as Ref).name === namespace) ? [] : ensureNamespace(state, namespace)

/** Applies the specs and records them as a release's next revision, in one entry. */
export const CastRelease = decider(
  "CastRelease",
  {
    ...Revising,
    ...CastTerms,
    resources: Schema.Struct(castFields),
    source: optional(ReleaseSource),
    manifest: optional(Manifest),
    /** JSON of the values that the caster gave, and their dotted paths. */
    values: optional(Sensitive),
    valueNames: withDefault(Schema.Array(Text), []),
    resetValues: Flag,
  },
  {
    from: (state, command) => rightsToRevise(state, command, command.resources),
    target: releaseTarget,
    before: (state, { namespace, resources, force }) => [
      ...ensureHome(state, namespace, resources),
      Cast.make({ ...resources, force }),
    ],
    decide: (state, command, circumstances) => {
      const { resources: specs, source, manifest, values, valueNames } = command
      const found = writable(state.releases.get(keyOf(command)), releaseTarget(command), command.ifGeneration)
      return Result.flatMap(found, (release) => {
        const last = release && !isUninstalled(release) && !command.resetValues ? release.latest.valueNames : []
        const omitted = omittedValues(last, valueNames)
        if (omitted.length > 0) return refuse("Invalid", complaintOfOmission(omitted), "values")
        const origin = { valueNames, ...(source && { source }), ...(manifest && { manifest }) }
        return reviseTo(state, command, { origin, specs, values }, circumstances)
      })
    },
  },
)

const contentFor = (state: State, command: Ref & { readonly to?: number | string }): Result.Result<Content, Refusal> =>
  Result.flatMap(releaseFor(state, command), (release) => storedContent(state, release, command.to))

const specsFor = (state: State, command: Ref & { readonly to?: number | string }): Specs | undefined =>
  Result.getOrUndefined(contentFor(state, command))?.specs

/** Makes a stored revision again, with the images that it ran. */
export const RollbackRelease = decider(
  "RollbackRelease",
  { ...Revising, to: optional(Schema.Union([Natural, Tag])) },
  {
    from: (state, command) => {
      const specs = specsFor(state, command)
      return specs ? rightsToRevise(state, command, specs) : [right("update", "releases", command.namespace)]
    },
    target: releaseTarget,
    before: (state, command) => [{ type: Cast.type, ...specsFor(state, command) }],
    decide: (state, command, circumstances) =>
      Result.flatMap(contentFor(state, command), (content) => reviseTo(state, command, content, circumstances)),
  },
)

export const UninstallRelease = decider(
  "UninstallRelease",
  { ...Pruning, purge: Flag },
  {
    from: (state, command) => [
      right("delete", "releases", command.namespace),
      ...rightsToPrune(leftoversOf(state, command, [], command.deleteData)),
    ],
    target: releaseTarget,
    decide: (state, command, { actor }) =>
      Result.flatMap(releaseFor(state, command), ({ namespace, name }) => {
        const inUse = refusalToRemove(state, command)
        if (inUse) return Result.fail(inUse)
        return accept({
          type: "ReleaseUninstallRequested",
          namespace,
          name,
          terms: { ...termsOf(command, actor), ...(command.purge && { purges: true }) },
          leftovers: leftoversOf(state, command, [], command.deleteData),
        })
      }),
  },
)

/** Gives up a revision that is rolling out, ahead of its timeout. */
export const AbortRelease = decider(
  "AbortRelease",
  { ...RefFields, revision: Natural, message: Text.check(Schema.isMaxLength(2000)) },
  {
    from: (_, { namespace }) => [right("update", "releases", namespace)],
    target: releaseTarget,
    decide: (state, { namespace, name, revision, message }) =>
      Result.flatMap(releaseFor(state, { namespace, name }), ({ errand, latest }) =>
        errand?.stage === "rollout" && latest.revision === revision
          ? accept({ type: "ReleaseFailed", namespace, name, revision, message })
          : accept(),
      ),
  },
)

/** Puts on record who saw which values. The caller opens them once this has committed. */
export const RevealReleaseValues = decider(
  "RevealReleaseValues",
  { ...RefFields, revision: Natural },
  {
    from: (_, { namespace }) => [right("reveal", "releases", namespace)],
    target: releaseTarget,
    decide: (state, { namespace, name, revision }) =>
      Result.flatMap(contentFor(state, { namespace, name, to: revision }), () =>
        accept({ type: "ReleaseValuesRevealed", namespace, name, revision }),
      ),
  },
)

export const releaseDeciders = [CastRelease, RollbackRelease, UninstallRelease, AbortRelease, RevealReleaseValues]
