import * as Result from "effect/Result"
import { Settings } from "../../../domain/cluster/model.ts"
import { decoder, type Path, type Problem } from "../../../domain/core/decode.ts"
import { parseDuration } from "../../../domain/core/duration.ts"
import { repeatFinder } from "../../../domain/core/fields.ts"
import { canonicalHost } from "../../../domain/registry/host-spec.ts"
import { RegistrySpec } from "../../../domain/registry/model.ts"
import { expanded } from "../secret-values.ts"
import type { Written } from "./schema.ts"

export type Blame = (problem: Problem) => void

const [decodeSettings, decodeRegistry] = [decoder(Settings), decoder(RegistrySpec)]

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

/** Nothing, if the file is silent on all of them. */
export function settingsIn(file: Written, blame: Blame): Settings | undefined {
  const { resources, failed_instance_retention: { per_service_cap: endedKept, ttl } = {} } = file
  const ranges = filled({ cpu: rangeOf(resources?.cpu), memory: rangeOf(resources?.memory) })
  const settings = filled({
    endedKept,
    endedTtlMs: ttl && Math.ceil(parseDuration(ttl) ?? 0),
    defaultResources: Object.keys(ranges).length > 0 ? ranges : undefined,
    secretLimits: limitsOf(file.secret?.limits),
    configmapLimits: limitsOf(file.config?.limits),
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
    const { insecure: _insecure, bootstrap: _bootstrap, ...auth } = written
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
