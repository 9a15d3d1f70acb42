import { randomUUID } from "node:crypto"
import { setImmediate } from "node:timers/promises"
import * as Effect from "effect/Effect"
import * as Result from "effect/Result"
import * as Struct from "effect/Struct"
import { holds, right } from "../../../domain/access/rights.ts"
import { CASTABLE_KINDS, Cast, specsOfCast } from "../../../domain/cast/cast.ts"
import type { Command, Resources } from "../../../domain/commands.ts"
import { keyOf, type Ref } from "../../../domain/core/envelope.ts"
import { REDACTED } from "../../../domain/core/fields.ts"
import type { Tagged } from "../../../domain/decider.ts"
import type { Seal } from "../../../domain/keyring/model.ts"
import type { Specs } from "../../../domain/release/model.ts"
import type { ExecSpec } from "../../../domain/session/model.ts"
import type { State } from "../../../domain/state.ts"
import { KEY_AWAITED } from "../../cluster/vault/keys.ts"
import { type Context, type Ring, secretContext } from "../../cluster/vault/ring.ts"
import { type Problem, problem } from "../../contract/problem.ts"
import type { Weighed } from "../../ports/replica.ts"
import type { Backend } from "../route.ts"
import { problemOfCertificates } from "./certificates.ts"
import { type Plain, type Reveal, resolveValues, type Written } from "./values.ts"

const KEY_IS_AWAITED = problem("NoQuorum", KEY_AWAITED, { fate: "not-applied" })

export const clusterKeyOf = ({ keys }: Backend, state: State): Result.Result<string, Problem> =>
  Result.fromNullishOr(keys.keyFor(state), () => KEY_IS_AWAITED)

export const ringOf = ({ keys, engine }: Backend, state = engine.state()): Result.Result<Ring, Problem> =>
  Result.fromNullishOr(keys.ringFor(state), () => KEY_IS_AWAITED)

interface Place {
  readonly state: State
  seal(namespace: string, value: string | Uint8Array, context: Context, stored: string | undefined): string
}

const PLURAL_OF = new Map([
  ...CASTABLE_KINDS.map(({ cast, plural }) => [cast.command, plural] as const),
  ["ConfigureSecret", "secrets"],
  ["ConfigureRegistry", "registries"],
])

const KIND_OF = new Map(CASTABLE_KINDS.map((kind) => [kind.plural, kind]))

/** A command's specs, as a cast would list them. */
function specsOf(command: Command): Specs | undefined {
  if (command.type === "Cast") return specsOfCast(command)
  if (command.type === "PatchSecret") return { secrets: [{ ...command, isPartial: true }] }
  const plural = PLURAL_OF.get(command.type)
  return plural && "spec" in command && typeof command.spec === "object" ? { [plural]: [command.spec] } : undefined
}

function hasSensitiveText(plural: string, specs: readonly object[] = []): boolean {
  let isFound = plural === "secrets" && specs.length > 0
  const notice = (text: string): string => {
    isFound = true
    return text
  }
  for (const spec of specs) KIND_OF.get(plural)?.seal?.(spec, notice)
  return isFound
}

/** Most commands have nothing to seal or to look into, and this is all that they pay. */
export function isSensitive(command: Tagged): boolean {
  if (command.type === "CastRelease" || command.type === "DeployApp" || command.type === "StartExec") return true
  const specs = specsOf(command as Command) ?? {}
  const { gateways, services } = specs as Resources
  return Boolean(
    Object.keys(specs).some((plural) => hasSensitiveText(plural, specs[plural])) ||
      gateways?.some(({ tls }) => tls) ||
      services?.some(({ expose }) => expose?.tls),
  )
}

function sealSpec(place: Place, plural: string, spec: object): object {
  const kind = KIND_OF.get(plural)
  const ref = { namespace: "", name: "", ...spec }
  const seal: Seal = (text, context, stored) => place.seal(ref.namespace, text, context, stored)
  return kind?.seal?.(spec, seal, kind.find(place.state, ref)) ?? spec
}

function sealSecret(place: Place, spec: Written, plain: Plain): Effect.Effect<Ref> {
  const stored = new Map(Object.entries(place.state.secrets.get(keyOf(spec))?.data ?? {}))
  const rest = Struct.omit(spec, ["value", "valueBase64", "dataBase64", "isPartial"])
  return Effect.map(
    each([...plain], ([key, value]) => [
      key,
      place.seal(spec.namespace, value, secretContext(spec, key), stored.get(key)),
    ]),
    (boxes) => ({ ...rest, data: Object.fromEntries(boxes) }),
  )
}

/** The whole command line is one box, so that the log shows neither the number of its words nor their lengths. */
function sealExec(ring: Ring, { command, env, ...rest }: ExecSpec): ExecSpec {
  const box = (text: string, ...place: string[]): string => ring.seal(text, ["exec", ...place])
  const variables = Object.entries(env ?? {}).map(([name, value]) => [name, box(value, "env", name)])
  return {
    ...rest,
    command: [box(JSON.stringify(command), "command")],
    ...(env && { env: Object.fromEntries(variables) }),
  }
}

/** Lets other work in before each, since a call may hold thousands. */
const each = <Spec, Sealed>(specs: readonly Spec[] = [], seal: (spec: Spec) => Sealed): Effect.Effect<Sealed[]> =>
  Effect.forEach(specs, (spec) =>
    Effect.map(
      Effect.promise(() => setImmediate()),
      () => seal(spec),
    ),
  )

/** The submission with a box in place of each sensitive value. Whatever a caller wrote there is taken as plain text. */
export const sealed = Effect.fnUntraced(function* (
  backend: Backend,
  current: Effect.Effect<State, Problem>,
  submission: Weighed,
  reveal: Reveal,
): Effect.fn.Return<Weighed, Problem> {
  const { actor, dryRun, command } = submission
  if (command.type === "CastRelease") return yield* sealRelease(backend, current, submission, reveal)
  if (command.type === "DeployApp") return yield* sealApp(backend, current, submission, reveal)
  // Not a stale state, which might lack the keyring's newest version.
  const state = yield* Effect.mapError(current, (lost): Problem => ({ ...lost, fate: "not-applied" }))
  const ring = yield* Effect.fromResult(ringOf(backend, state))
  if ("exec" in command)
    return { ...submission, command: Object.assign({}, command, { exec: sealExec(ring, command.exec as ExecSpec) }) }
  const place: Place = {
    state,
    // A dry run leaves no trace, so its "unchanged" would confirm guesses for somebody who may not see the value.
    seal: (namespace, value, context, stored) =>
      dryRun && !holds(state, actor, right("reveal", "secrets", namespace))
        ? ring.seal(value, [randomUUID()])
        : ring.seal(value, context, stored),
  }
  const specs = { ...specsOf(command as Command) }
  const given: Omit<Resources, "secrets"> & { readonly secrets?: readonly Written[] } = specs
  const plain = yield* resolveValues({ state, actor, reveal }, given.secrets ?? [], given.configmaps ?? [])
  const unusable = yield* Effect.promise(() => problemOfCertificates({ state, ring, actor }, given, plain))
  if (unusable) return yield* Effect.fail(unusable)
  for (const [plural, list] of Object.entries(specs))
    if (hasSensitiveText(plural, list))
      specs[plural] = yield* plural === "secrets"
        ? Effect.forEach(plain, ([spec, values]) => sealSecret(place, spec, values))
        : each(list, (spec) => sealSpec(place, plural, spec))
  const only = Object.values(specs)[0]?.[0]
  const fields = command.type === "Cast" ? specs : { spec: only }
  const whole = command.type === "PatchSecret" ? (only as Tagged) : { ...command, ...fields }
  return { ...submission, command: whole, bytes: Math.max(submission.bytes ?? 0, weightOf(plain.values())) }
})

export const valuesContext = ({ namespace, name }: Ref): Context => ["release", namespace, name, "values"]

/** Its resources are sealed as those of any cast, and its values as one box. */
const sealRelease = Effect.fnUntraced(function* (
  backend: Backend,
  current: Effect.Effect<State, Problem>,
  submission: Weighed,
  reveal: Reveal,
): Effect.fn.Return<Weighed, Problem> {
  const release = submission.command as Extract<Command, { readonly type: "CastRelease" }>
  const cast = yield* sealed(backend, current, { ...submission, command: Cast.make(release.resources) }, reveal)
  const ring = yield* Effect.fromResult(ringOf(backend))
  const values = release.values === undefined ? {} : { values: ring.seal(release.values, valuesContext(release)) }
  const command = { ...release, ...values, resources: Struct.omit(cast.command, ["type"]) }
  return { ...cast, command }
})

/** It brings the parsers of config files. */
export const loadApps = Effect.promise(() => import("./app.ts"))

/** Its order is left behind, since that has values in the clear. */
const sealApp = Effect.fnUntraced(function* (
  backend: Backend,
  current: Effect.Effect<State, Problem>,
  submission: Weighed,
  reveal: Reveal,
): Effect.fn.Return<Weighed, Problem> {
  const order = submission.command as Extract<Command, { readonly type: "DeployApp" }>
  const state = yield* Effect.mapError(current, (lost): Problem => ({ ...lost, fate: "not-applied" }))
  const ring = yield* Effect.fromResult(ringOf(backend, state))
  const release = yield* (yield* loadApps).releaseFor({ state, ring, actor: submission.actor }, order)
  const safe = yield* sealRelease(backend, current, { ...submission, command: release }, reveal)
  const command = { ...Struct.pick(order, ["type", "namespace", "name"]), compiled: safe.command }
  return { ...safe, command }
})

/** References can make values much larger than the request that carried them. */
function weightOf(secrets: Iterable<Plain>): number {
  let bytes = 0
  for (const secret of secrets) for (const { length } of secret.values()) bytes += Math.ceil(1.5 * length) + 64
  return bytes
}

/** The spec of an `Apply` command, to show to its sender. */
export function echoOf({ type, spec }: Tagged & { readonly spec: object }): object {
  const plural = PLURAL_OF.get(type) ?? ""
  if (plural === "secrets") return Struct.omit(spec as Written, ["data", "dataBase64", "value", "valueBase64"])
  return KIND_OF.get(plural)?.seal?.(spec, () => REDACTED) ?? spec
}
