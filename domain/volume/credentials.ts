import { type Seal, sealParts } from "../keyring/model.ts"
import type { Parameters } from "./mount-spec.ts"

/** A class's boxes are copied to its volumes, and a template's too, so they belong to no one resource. */
export const PARAMETER_CONTEXT = ["storage parameter"]

export const PLACEHOLDER = /\{(namespace|name|sizeGi)\}/g

/** How the name of a parameter or mount option ends if its value is a credential. */
export const CREDENTIAL_NAME = "(?:pass(?:wd|word2?|phrase)?|secret|token|key|credentials?)"

const NAMED = new RegExp(`${CREDENTIAL_NAME}$`, "i")
/** In a list of mount options, where two commas stand for one, and in a URL. */
const WITHIN = new RegExp(`(?<=${CREDENTIAL_NAME}=)(?:[^,]|,,)+|(?<=://[^:@/]{0,256}:)[^@/]{1,1024}(?=@)`, "gi")

/** Only credentials are sealed, since deciders read the rest and fill it in. */
export function sealParameters<Spec extends { readonly parameters?: Parameters }>(
  spec: Spec,
  seal: Seal,
  stored?: Parameters,
): Spec {
  if (!spec.parameters) return spec
  const unlessFilledIn: Seal = (text, ...place) => (text.match(PLACEHOLDER) ? text : seal(text, ...place))
  const before = new Map(Object.entries(stored ?? {}))
  const entries = Object.entries(spec.parameters).map(([key, text]) => [
    key,
    sealParts(unlessFilledIn, text, NAMED.test(key) ? /.+/gs : WITHIN, PARAMETER_CONTEXT, before.get(key)),
  ])
  return { ...spec, parameters: Object.fromEntries(entries) }
}
