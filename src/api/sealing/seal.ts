import { randomUUID } from "node:crypto"
import { setImmediate } from "node:timers/promises"
import * as Effect from "effect/Effect"
import * as Result from "effect/Result"
import * as Struct from "effect/Struct"
import { holds, right } from "../../../domain/access/rights.ts"
import { Cast } from "../../../domain/cast/cast.ts"
import type { Command, Resources } from "../../../domain/commands.ts"
import { keyOf, type Ref } from "../../../domain/core/envelope.ts"
import { REDACTED } from "../../../domain/core/fields.ts"
import type { Tagged } from "../../../domain/decider.ts"
import type { TemplateSpec } from "../../../domain/instance/template.ts"
import type { JobSpec } from "../../../domain/job/job-spec.ts"
import type { RegistryAuth } from "../../../domain/registry/auth-spec.ts"
import { type Login, loginOf, ownLogin } from "../../../domain/registry/choose.ts"
import type { RegistrySpec } from "../../../domain/registry/model.ts"
import type { ServiceSpec } from "../../../domain/service/model.ts"
import type { ExecSpec } from "../../../domain/session/model.ts"
import { initialState, type State } from "../../../domain/state.ts"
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

/** The parts of a command that may have `Sensitive` fields. */
interface Parts extends Pick<Resources, "configmaps" | "services" | "jobs" | "registries" | "gateways"> {
  readonly secrets?: readonly Written[]
  readonly exec?: ExecSpec
}

interface Place {
  readonly state: State
  seal(namespace: string, value: string | Uint8Array, context: Context, stored: string | undefined): string
}

function partsOf(command: Command): Parts | undefined {
  switch (command.type) {
    case "Cast":
      return command
    case "ApplySecret":
    case "ConfigureSecret":
      return { secrets: [command.spec] }
    case "PatchSecret":
      return { secrets: [{ ...command, isPartial: true }] }
    case "ApplyService":
      return (command.spec.registry?.auth ?? command.spec.expose?.tls) && { services: [command.spec] }
    case "ApplyJob":
      return command.spec.template.registry?.auth && { jobs: [command.spec] }
    case "ApplyGateway":
      return { gateways: [command.spec] }
    case "ApplyRegistry":
    case "ConfigureRegistry":
      return { registries: [command.spec] }
    case "StartExec":
      return { exec: command.exec }
    default:
      return undefined
  }
}

/** Most commands have nothing to seal, and this is all that they pay. */
export function isSensitive(command: Tagged): boolean {
  if (command.type === "CastRelease") return true
  const parts = partsOf(command as Command)
  return Boolean(
    parts?.exec ||
      parts?.secrets?.length ||
      parts?.registries?.length ||
      parts?.jobs?.some(({ template }) => template.registry?.auth) ||
      parts?.gateways?.some(({ tls }) => tls) ||
      parts?.services?.some(({ registry, expose }) => registry?.auth ?? expose?.tls),
  )
}

function sealAuth(place: Place, namespace: string, { auth, context }: Login, stored?: RegistryAuth): RegistryAuth {
  const sealed = { ...auth }
  for (const field of ["password", "token"] as const) {
    const value = auth[field]
    if (value !== undefined) sealed[field] = place.seal(namespace, value, [...context, field], stored?.[field])
  }
  return sealed
}

function sealTemplate<Spec extends TemplateSpec>(place: Place, owner: Ref, spec: Spec, stored?: TemplateSpec): Spec {
  if (!spec.registry?.auth) return spec
  const auth = sealAuth(place, owner.namespace, ownLogin(owner, spec.registry.auth), stored?.registry?.auth)
  return { ...spec, registry: { ...spec.registry, auth } }
}

const sealService = (place: Place, spec: ServiceSpec): ServiceSpec =>
  sealTemplate(place, spec, spec, place.state.services.get(keyOf(spec))?.template)

const sealJob = (place: Place, spec: JobSpec): JobSpec => ({
  ...spec,
  template: sealTemplate(place, spec, spec.template, place.state.jobs.get(keyOf(spec))?.spec.template),
})

function sealRegistry(place: Place, spec: RegistrySpec): RegistrySpec {
  const login = loginOf(spec)
  return login ? { ...spec, auth: sealAuth(place, "", login, place.state.registries.get(spec.name)?.spec.auth) } : spec
}

function sealSecret(place: Place, spec: Written, plain: Plain | undefined): Effect.Effect<Ref> {
  const stored = new Map(Object.entries(place.state.secrets.get(keyOf(spec))?.data ?? {}))
  const rest = Struct.omit(spec, ["value", "valueBase64", "dataBase64", "isPartial"])
  return Effect.map(
    each([...(plain ?? [])], ([key, value]) => [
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
  const parts = partsOf(command as Command) ?? {}
  // Not a stale state, which might lack the keyring's newest version.
  const state = yield* Effect.mapError(current, (lost): Problem => ({ ...lost, fate: "not-applied" }))
  const ring = yield* Effect.fromResult(ringOf(backend, state))
  if (parts.exec) return { ...submission, command: Object.assign({}, command, { exec: sealExec(ring, parts.exec) }) }
  const place: Place = {
    state,
    // A dry run leaves no trace, so its "unchanged" would confirm guesses for somebody who may not see the value.
    seal: (namespace, value, context, stored) =>
      dryRun && !holds(state, actor, right("reveal", "secrets", namespace))
        ? ring.seal(value, [randomUUID()])
        : ring.seal(value, context, stored),
  }
  const plain = yield* resolveValues({ state, actor, reveal }, parts.secrets ?? [], parts.configmaps ?? [])
  const unusable = yield* Effect.promise(() => problemOfCertificates({ state, ring, actor }, parts, plain))
  if (unusable) return yield* Effect.fail(unusable)
  const secrets = yield* Effect.forEach(parts.secrets ?? [], (spec) => sealSecret(place, spec, plain.get(spec)))
  const services = yield* each(parts.services, (spec) => sealService(place, spec))
  const jobs = yield* each(parts.jobs, (spec) => sealJob(place, spec))
  const registries = yield* each(parts.registries, (spec) => sealRegistry(place, spec))
  const [only] = [...secrets, ...services, ...jobs, ...registries, ...(parts.gateways ?? [])]
  const fields = command.type === "Cast" ? { secrets, services, jobs, registries } : { spec: only }
  const whole = command.type === "PatchSecret" ? (only as unknown as Tagged) : { ...command, ...fields }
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

/** References can make values much larger than the request that carried them. */
function weightOf(secrets: Iterable<Plain>): number {
  let bytes = 0
  for (const secret of secrets) for (const { length } of secret.values()) bytes += Math.ceil(1.5 * length) + 64
  return bytes
}

/** The spec of an `Apply` command, to show to its sender. */
export function echoOf(command: Tagged & { readonly spec: object }): object {
  const {
    secrets: [secret] = [],
    services: [service] = [],
    jobs: [job] = [],
    registries: [registry] = [],
  } = partsOf(command as Command) ?? {}
  const blind: Place = { state: initialState, seal: () => REDACTED }
  if (secret) return Struct.omit(secret, ["data", "dataBase64", "value", "valueBase64"])
  if (job) return sealJob(blind, job)
  return service ? sealService(blind, service) : registry ? sealRegistry(blind, registry) : command.spec
}
