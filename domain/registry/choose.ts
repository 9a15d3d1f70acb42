import * as Result from "effect/Result"
import type { Ref } from "../core/envelope.ts"
import type { TemplateSpec } from "../instance/template.ts"
import { DEFAULT_NAMESPACE } from "../namespace/model.ts"
import type { State } from "../state.ts"
import type { RegistryAuth } from "./auth-spec.ts"
import { bySpecificity, coversHost, hostOfImage } from "./host-spec.ts"
import type { RegistrySpec } from "./model.ts"

/** Credentials, and whose they are. Their sealed fields open only under `context` and the field's name. */
export interface Login {
  readonly auth: RegistryAuth
  readonly context: readonly string[]
  /** Where `fromSecret` is looked up when it names no namespace. */
  readonly home: string
}

export const ownLogin = ({ namespace, name }: Ref, auth: RegistryAuth): Login => ({
  auth,
  context: ["pull", namespace, name],
  home: namespace,
})

export const loginOf = ({ name, registry, auth }: RegistrySpec): Login | undefined =>
  auth && { auth, context: ["registry", name, registry], home: DEFAULT_NAMESPACE }

/** The credentials for one image of a template. They are only ever those that were given for that image's host. */
export function chooseLogin(
  state: State,
  owner: Ref,
  template: TemplateSpec,
  image: string,
): Result.Result<Login | undefined, string> {
  if (template.imagePullAnonymous) return Result.succeed(undefined)
  const host = hostOfImage(image)
  const isMainHost = host === hostOfImage(template.image ?? "")
  if (template.registry?.auth && isMainHost) return Result.succeed(ownLogin(owner, template.registry.auth))
  const name = template.registry?.auth ? template.imageRegistry : (template.registry?.name ?? template.imageRegistry)
  if (name !== undefined) {
    const named = state.registries.get(name)?.spec
    if (!named) return Result.fail(`There is no registry "${name}". \`rune admin registries add\` adds one.`)
    if (coversHost(named.registry, host)) return Result.succeed(loginOf(named))
    if (isMainHost) return Result.fail(`The registry "${name}" is for ${named.registry}, and the image is on ${host}.`)
  }
  const [best] = Array.from(state.registries.values(), ({ spec }) => spec)
    .filter(({ registry }) => coversHost(registry, host))
    .sort((a, b) => bySpecificity(a.registry, b.registry))
  return Result.succeed(best && loginOf(best))
}
