import * as Result from "effect/Result"
import lt from "semver/functions/lt.js"
import type { Problem } from "../core/decode.ts"
import { keyOf, type Ref } from "../core/envelope.ts"
import { describe, notFound, type Refusal, refuse } from "../core/refusal.ts"
import { prefixOf } from "../kind.ts"
import { isUninstalled } from "../release/kind.ts"
import type { State } from "../state.ts"
import { type Answers, generatedIn, leavesOf, resolveAnswers, under } from "./answers.ts"
import { needsOf } from "./app-spec.ts"
import { listingTarget } from "./catalogue.ts"
import type { Deployment } from "./compile.ts"
import { defaultOf, type Field, type Generator, generatorOf, isMultiline } from "./field-spec.ts"
import { appTarget, manifestOf, suits, titleOfNeed } from "./links.ts"
import { type Edition, editionsOf, versionOf } from "./model.ts"
import type { AppFacts, Binding, Order } from "./order-spec.ts"
import { DIMENSIONS, type Dimension, type Range, rangeOf, sizesOf } from "./size-spec.ts"
import { meets } from "./version-spec.ts"

export interface Question extends Pick<Field, "name" | "title" | "prompt" | "description" | "type" | "unique"> {
  readonly default?: string
  /** Left blank, it is generated. */
  readonly isGenerated: boolean
  readonly isMultiline: boolean
  /** It should not be shown as it is typed. */
  readonly isSensitive: boolean
  /** The app has a value for it, which stays unless another is given. For an array group, it has rows. */
  readonly isAnswered: boolean
  readonly items?: readonly Question[]
  readonly keyItem?: string
}

export interface Choice extends Omit<Binding, "app"> {
  /** The apps that could meet it. */
  readonly candidates: readonly string[]
  /** The one that it is bound to unless another is named. */
  readonly app?: string
}

/** What there is to say about installing or upgrading an app. It has no values of the app's. */
export interface AppForm {
  readonly spec: string
  readonly version: string
  readonly description?: string
  readonly installedVersion?: string
  /** For the `ifGeneration` of the command. */
  readonly revision: number
  readonly questions: readonly Question[]
  readonly depends: readonly Choice[]
  readonly replicas: number
  readonly sizes: Readonly<Record<Dimension, Range & { readonly value?: string }>>
}

/** An app before an order is applied to it. */
export interface Situation extends Ref {
  readonly edition: Edition
  readonly revision: number
  readonly installed?: AppFacts & { readonly label?: string }
  readonly kept?: Answers
  readonly depends: readonly Choice[]
  readonly replicas: number
  readonly isStopped: boolean
}

function editionFor(state: State, name: string, wanted?: string): Result.Result<Edition, Refusal> {
  const listing = state.appSpecs.get(name)
  if (!listing) return notFound(listingTarget({ name }))
  const editions = editionsOf(listing)
  const edition =
    editions.find((one) => one.repeat > 0 && versionOf(one) === wanted) ??
    editions.find(({ version }) => meets(version, wanted))
  const message = `The ${describe(listingTarget(listing))} has no such version, only ${editions.map(versionOf).join(", ")}.`
  return edition ? Result.succeed(edition) : refuse("NotFound", message, "version")
}

const choicesOf = (state: State, ref: Ref, { spec: own }: Edition, bound: readonly Binding[] = []): Choice[] =>
  needsOf(own).map(({ name: spec, version }) => {
    const need = { spec, ...(version && { version }) }
    const kin = [...state.releases.values(prefixOf(ref.namespace))].filter((one) => suits(manifestOf(one), { spec }))
    const candidates = kin.filter((one) => suits(manifestOf(one), need)).map(({ name }) => name)
    // An only one of the wrong version is taken too, so that the refusal can say what is wrong with it.
    const [only, other] = candidates.length > 0 ? candidates : kin.map(({ name }) => name)
    return { ...need, candidates, app: bound.find((one) => one.spec === spec)?.app ?? (other ? undefined : only) }
  })

/** `stored` is what the app's secret has, which outlives the app for as long as its data does. */
export function situationOf(
  state: State,
  order: Ref & Pick<Order, "spec" | "version">,
  stored: Answers | undefined,
): Result.Result<Situation, Refusal> {
  const { namespace, name } = order
  const [release, service] = [state.releases.get(keyOf(order)), state.services.get(keyOf(order))]
  const manifest = release && !isUninstalled(release) ? release.latest.manifest : undefined
  const [it, spec] = [describe(appTarget(order)), order.spec ?? manifest?.name ?? name]
  if (release && !isUninstalled(release) && !manifest?.app)
    return refuse("Conflict", `The name of ${it} is taken by a release.`, "name")
  if (manifest && manifest.name !== spec)
    return refuse("Conflict", `The ${it} is of the spec ${manifest.name}.`, "spec")
  return Result.flatMap(editionFor(state, spec, order.version), (edition) => {
    if (manifest?.app && lt(edition.version, manifest.app.version)) {
      const message = `The ${it} is at version ${manifest.version}, and cannot go back but by \`rune release rollback ${name}\`.`
      return refuse("Conflict", message, "version")
    }
    return Result.succeed({
      namespace,
      name,
      edition,
      revision: release?.latest.revision ?? 0,
      installed: manifest?.app && { ...manifest.app, label: manifest.version },
      kept: manifest ? stored : stored && generatedIn(edition.spec.configs ?? [], stored),
      depends: choicesOf(state, order, edition, manifest?.app?.bindings),
      replicas: (manifest && service?.lastNonZeroScale) || 1,
      isStopped: manifest !== undefined && service?.scale === 0,
    })
  })
}

function questionOf(field: Field, kept: unknown): Question {
  const { name, title, prompt, description, type, unique, items, key_item: keyItem } = field
  const [value, isGenerated] = [under(kept, name), generatorOf(field) !== undefined]
  return {
    ...{ name, title, prompt, description, type, unique, keyItem, isGenerated },
    default: isGenerated ? undefined : defaultOf(field),
    isMultiline: isMultiline(field),
    isSensitive: isGenerated || type === "auth_cert" || /pass|secret|token|(^|_)key$/i.test(name),
    isAnswered: Array.isArray(value) || leavesOf([field], kept).length > 0,
    items: items?.map((item) => questionOf(item, value)),
  }
}

export function formOf({ edition, installed, revision, kept, depends, replicas }: Situation): AppForm {
  const { name, description, configs = [], resources } = edition.spec
  const { sizes } = sizesOf(resources, {}, installed?.sizes)
  const ranges = DIMENSIONS.map((one) => [one, { ...rangeOf(resources, one), value: sizes[one] }])
  return {
    spec: name,
    version: versionOf(edition),
    description,
    installedVersion: installed?.label,
    revision,
    questions: configs.map((field) => questionOf(field, kept)),
    depends,
    replicas,
    sizes: Object.fromEntries(ranges),
  }
}

function bindingsOf(depends: readonly Choice[], bind: Order["bind"] = {}, problems: Problem[]): Binding[] {
  for (const spec of Object.keys(bind).filter((name) => !depends.some((one) => one.spec === name)))
    problems.push({ path: ["bind", spec], message: "is not one of the spec's dependencies" })
  return depends.flatMap(({ candidates, app: usual, ...need }) => {
    const app = (under(bind, need.spec) as string | undefined) ?? usual
    if (app) return [{ ...need, app }]
    const advice =
      candidates.length > 0 ? `name one of ${candidates.join(", ")}` : `install ${titleOfNeed(need)} in this namespace`
    problems.push({ path: ["bind", need.spec], message: `is required: ${advice}` })
    return []
  })
}

/** The deployment means nothing unless there are no problems. */
export function deploymentOf(
  situation: Situation,
  order: Order,
  generate: (generator: Generator) => string,
): { readonly deployment: Deployment; readonly problems: readonly Problem[] } {
  const { namespace, name, edition, kept, installed } = situation
  const { answers, problems: faults } = resolveAnswers(edition.spec.configs, { given: order.values, kept, generate })
  const { sizes, problems: excesses } = sizesOf(edition.spec.resources, order, installed?.sizes)
  const problems = [...faults.map((one) => ({ ...one, path: ["values", ...one.path] })), ...excesses]
  const bindings = bindingsOf(situation.depends, order.bind, problems)
  const [replicas, isStopped] = [order.replicas ?? situation.replicas, situation.isStopped && !order.replicas]
  return { deployment: { namespace, name, edition, answers, sizes, bindings, replicas, isStopped }, problems }
}
