import * as Result from "effect/Result"
import * as Struct from "effect/Struct"
import { Settings } from "../../../domain/cluster/model.ts"
import { SecretSpec } from "../../../domain/config/model.ts"
import { decoder, type Path, type Problem } from "../../../domain/core/decode.ts"
import { parseDuration } from "../../../domain/core/duration.ts"
import { repeatFinder } from "../../../domain/core/fields.ts"
import { canonicalHost } from "../../../domain/registry/host-spec.ts"
import { RegistrySpec } from "../../../domain/registry/model.ts"
import { expanded } from "../secret-values.ts"
import type { Written } from "./schema.ts"

export type Blame = (problem: Problem) => void

const [decodeSettings, decodeRegistry, decodeSecret] = [decoder(Settings), decoder(RegistrySpec), decoder(SecretSpec)]

const MIN_KEY_CHARS = 32

/** An empty text is how a runefile leaves a key out. */
const filled = (fields: object): Record<string, unknown> =>
  Object.fromEntries(Object.entries(fields).filter(([, value]) => value !== undefined && value !== ""))

function checked<Value>(
  decoded: Result.Result<Value, readonly Problem[]>,
  writtenPath: (path: Path) => Path,
  blame: Blame,
): Value | undefined {
  if (Result.isSuccess(decoded)) return decoded.success
  for (const problem of decoded.failure) blame({ ...problem, path: writtenPath(problem.path) })
  return undefined
}

type Defaults = NonNullable<Written["resources"]>["cpu"]
type Limits = NonNullable<Written["config"]>["limits"]

const rangeOf = (defaults: Defaults): object | undefined =>
  defaults && filled({ request: defaults.default_request, limit: defaults.default_limit })

const limitsOf = (limits: Limits): object | undefined =>
  limits && filled({ bytes: limits.max_object_bytes, keyLength: limits.max_key_name_length })

const lasting = (duration: string | undefined, unitMs = 1): number | undefined =>
  duration === undefined ? undefined : Math.ceil((parseDuration(duration) ?? 0) / unitMs)

function storageIn({ storage = {} }: Written): object | undefined {
  const { hostPathAllowlist, allowCreateMissing = storage.allowCreateMissing } = storage.drivers?.["local-host"] ?? {}
  const { defaultStorageClass: defaultClass, preserveOnDelete } = storage
  const settings = filled({ defaultClass, preserveOnDelete, allowCreateMissing, hostPathAllowlist })
  return Object.keys(settings).length > 0 ? settings : undefined
}

/** Nothing, if the file is silent on all of them. */
export function settingsIn(file: Written, blame: Blame): Settings | undefined {
  const { auth = {}, resources, failed_instance_retention: { per_service_cap: endedKept, ttl } = {} } = file
  const ranges = filled({ cpu: rangeOf(resources?.cpu), memory: rangeOf(resources?.memory) })
  const settings = filled({
    endedKept,
    endedTtlMs: ttl && lasting(ttl),
    defaultResources: Object.keys(ranges).length > 0 ? ranges : undefined,
    functionImages: file.functions?.images,
    storage: storageIn(file),
    secretLimits: limitsOf(file.secret?.limits),
    configmapLimits: limitsOf(file.config?.limits),
    acme: file.acme?.directory || file.acme?.email ? filled(file.acme) : undefined,
    accessLifetimeMs: lasting(auth.session_access_ttl),
    refreshLifetimeSeconds: lasting(auth.session_refresh_ttl, 1_000),
    rotationGraceMs: lasting(auth.session_grace_window),
    localAdminOnly: auth.allow_remote_admin === undefined ? undefined : !auth.allow_remote_admin,
  })
  if (!resources && Object.keys(settings).length === 0) return undefined
  // Only the resources are still unchecked.
  return checked(decodeSettings(settings), ([, resource = "", end]) => ["resources", resource, `default_${end}`], blame)
}

export function registriesIn({ docker }: Written, blame: Blame): RegistrySpec[] {
  const repeats = repeatFinder()
  return (docker?.registries ?? []).flatMap(({ name, registry, auth: written = {} }, at) => {
    const within = (path: Path): Path => ["docker", "registries", at, ...path]
    if (repeats(name)) blame({ path: within(["name"]), message: "is used by an earlier registry" })
    const auth = { ...Struct.omit(written, ["insecure", "bootstrap", "manage", "immutable", "data"]) }
    for (const field of ["username", "password", "token"] as const) {
      const complaints: string[] = []
      const value = expanded(auth[field] ?? "", (message) => complaints.push(message))
      for (const message of complaints) blame({ path: within(["auth", field]), message })
      // One that is at fault stays as written, so that it is not also said to be missing.
      if (complaints.length === 0) auth[field] = value
    }
    const given = filled(auth)
    const isAnonymous = Object.entries(given).every(([key, value]) => key === "type" && value === "basic")
    const spec = { name, registry: canonicalHost(registry), ...(!isAnonymous && { auth: given }) }
    const isPartial = /^[^/]+\/(?!(v[12]\/?)?$)/.test(registry.replace(/^https?:\/\//, ""))
    if (isPartial) blame({ path: within(["registry"]), message: "must be a host: credentials cover all of its images" })
    return checked(decodeRegistry(spec), within, blame) ?? []
  })
}

export interface BootstrapSecret {
  readonly spec: SecretSpec
  readonly overwrite: boolean
}

/** The secrets that registries' `fromSecret` name, where the file also gives their content. */
export const secretsIn = ({ docker }: Written, blame: Blame): BootstrapSecret[] =>
  (docker?.registries ?? []).flatMap(({ auth: { bootstrap, fromSecret, manage, immutable, data = {} } = {} }, at) => {
    if (!bootstrap || !fromSecret || manage === "ignore") return []
    const within = (path: Path): Path => ["docker", "registries", at, "auth", ...path]
    const named = typeof fromSecret === "string" ? { name: fromSecret } : fromSecret
    const values = Object.entries(data).map(([key, text]) => [
      key,
      Buffer.from(expanded(text, (message) => blame({ path: within(["data", key]), message }))).toString("base64"),
    ])
    const decoded = decodeSecret({ ...named, dataBase64: Object.fromEntries(values) })
    const spec = checked(
      decoded,
      ([field]) => within([String(field).startsWith("data") ? "data" : "fromSecret"]),
      blame,
    )
    return spec ? { spec, overwrite: manage === "update" && !immutable } : []
  })

/** Each is a token of the admin. */
export function apiKeysIn({ auth = {} }: Written, blame: Blame): string[] {
  const keys = (["api_keys", "token"] as const).flatMap((field) => {
    const complaints: string[] = []
    const given = expanded(auth[field] ?? "", (message) => complaints.push(message)).match(/[^\s,]+/g) ?? []
    if (given.some(({ length }) => length < MIN_KEY_CHARS))
      complaints.push(`has a key of under ${MIN_KEY_CHARS} characters, which could be guessed`)
    for (const message of complaints) blame({ path: ["auth", field], message })
    return given
  })
  return [...new Set(keys)]
}
