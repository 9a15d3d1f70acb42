import type { Plural } from "../client/index.ts"
import { KIND_FACTS } from "../client/kinds.ts"
import { misuse } from "./failure.ts"

export const PLURALS = Object.keys(KIND_FACTS) as Plural[]

export const KIND_LIST = PLURALS.join(", ")

/** By its name, plural or alias. */
export function pluralOf(word: string): Plural {
  const names = (plural: Plural): string[] => [plural, KIND_FACTS[plural].name, ...KIND_FACTS[plural].aliases]
  const plural = PLURALS.find((one) => names(one).includes(word.toLowerCase()))
  if (!plural) throw misuse(`"${word}" is not a kind of resource. The kinds are: ${KIND_LIST}.`)
  return plural
}

/** From `KIND`, `KIND NAME` or `KIND/NAME`. */
export function parseTarget(first: string, second?: string): { plural: Plural; name?: string } {
  const [kind = "", ...names] = [...first.split("/"), ...(second === undefined ? [] : [second])]
  if (names.length > 1 || names[0]?.includes("/"))
    throw misuse("Name one resource, as KIND NAME or KIND/NAME. Its namespace goes after -n.")
  return { plural: pluralOf(kind), name: names[0] }
}

export function parseNamedTarget(first: string, second?: string): { plural: Plural; name: string } {
  const { plural, name } = parseTarget(first, second)
  if (!name) throw misuse(`Which ${KIND_FACTS[plural].name}? \`rune get ${plural}\` lists them.`)
  return { plural, name }
}

/** From `NAME` or `service/NAME`. */
export function serviceName(word: string): string {
  if (!word.includes("/")) return word
  const { plural, name } = parseNamedTarget(word)
  if (plural !== "services") throw misuse(`This works on services, not on ${plural}.`)
  return name
}

/** From `NAME`, `service/NAME` or `instance/NAME`. */
export function parseWorkload(word: string): { kind?: "service" | "instance"; name: string } {
  if (!word.includes("/")) return { name: word }
  const { plural, name } = parseNamedTarget(word)
  if (plural !== "services" && plural !== "instances") throw misuse("This works on services and instances.")
  return { kind: plural === "services" ? "service" : "instance", name }
}
