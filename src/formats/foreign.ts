import type { Source } from "./sources.ts"
import { type Mapping, pairNamed } from "./tree.ts"

const HELM_SYNTAX = /\{\{-?\s*(\.(Values|Release|Chart)\b|(include|if|range|with|define|toYaml)\s)/

export const LOOKS_LIKE_HELM = "this looks like a Helm template, and Runelog does not render those"

/** Where the text first uses Helm's template language, or -1. */
export const helmOffset = (text: string): number => text.search(HELM_SYNTAX)

export const LOOKS_LIKE_RUNEFILE = "this looks like a runefile, which configures a node and is not cast"

const RUNEFILE_NAME = /(^|\/)runefile\b[^/]*$/i
const RUNEFILE_KEY =
  /^(data_dir|server|auth|log|docker|resources|networking|node|failed_instance_retention):|^(secret|config):\s+(encryption|limits):/m

export const isRunefile = ({ file, text }: Source): boolean =>
  /\.toml$/i.test(file) ||
  (!/^(services?|apiVersion):/m.test(text) && (RUNEFILE_NAME.test(file) || RUNEFILE_KEY.test(text)))

/** Says what a document is, if it was written for something other than `rune cast`. */
export function foreignFormatOf(document: Mapping): string | undefined {
  const has = (...keys: string[]): boolean => keys.every((key) => pairNamed(document, key))
  if (has("apiVersion", "kind"))
    return 'this looks like a Kubernetes manifest; a cast file has "service:" with a name and an image'
  if (has("apiVersion", "name", "version")) return "this looks like a Helm chart, and Runelog does not install those"
  const services = pairNamed(document, "services")?.value
  if (
    services?.shape === "mapping" &&
    services.pairs[0] &&
    services.pairs.every((one) => one.value.shape === "mapping")
  )
    return 'this looks like a Docker Compose file, which is cast by its path, before any other; in a cast file "services" is a list'
  if (has("service") || has("services")) return undefined
  if (has("name", "version"))
    return "this looks like a runeset's manifest; cast the runeset's directory, and nothing else with it"
  return undefined
}
