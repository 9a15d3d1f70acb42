import { suggest } from "../../../domain/core/decode.ts"
import { MAX_NESTING, MAX_REQUEST_BYTES } from "../../../domain/core/limits.ts"
import { mebibytes } from "../fault.ts"
import { parseTrees } from "../tree.ts"
import { isValues, type Value, type Values, valueIn, valueUnder } from "../values.ts"

/**
 * The body may hold one level of braces, for a default. Without a body, the placeholder is malformed. An unbounded one
 * would overflow the matcher's stack.
 */
export const PLACEHOLDER = /\{\{\s*(values|context|file|template)\s*:(?:((?:[^{}\n]|\{[^{}\n]*\}){0,65536})\}\})?/g

/** What is wrong with one placeholder. Whoever catches it knows the place. */
export class Mistake extends Error {
  readonly isFatal: boolean

  constructor(message?: string, isFatal = false) {
    super(message)
    this.isFatal = isFatal
  }
}

/** Inside other text, a mapping or a list is JSON. */
export const textOf = (value: Value): string =>
  value === null ? "" : typeof value === "object" ? JSON.stringify(value) : String(value)

function defaultIn(filter: string): Value {
  const text = /^\s*default\s*:(.*)/.exec(filter)?.[1]
  if (text === undefined) throw new Mistake('has an unknown filter; the only one is "| default: VALUE"')
  const refuse = (): never => {
    throw new Mistake("has a default that is not valid YAML; quote it")
  }
  const [tree] = parseTrees(text.trim(), refuse)
  return tree ? valueIn(tree, refuse) : null
}

/** Looks names up. A value may hold placeholders of its own, which are filled in when it is first used. */
export class Scope {
  readonly #names: Values
  readonly #textOfFile: (path: string) => string
  readonly #resolved = new Map<Value, Value>()
  readonly #open = new Set<string>()
  #spent = 0

  constructor(values: Values, context: Values, textOfFile: (path: string) => string) {
    this.#names = { values, context }
    this.#textOfFile = textOfFile
  }

  /** Counts text against the limit, before it is made, so that no template can fill the memory. */
  spend(characters: number): void {
    this.#spent += characters
    if (this.#spent > 2 * MAX_REQUEST_BYTES)
      throw new Mistake(`expands the templates past the limit of ${mebibytes(MAX_REQUEST_BYTES)} per cast`, true)
  }

  evaluate(space: string, body: string | undefined): Value {
    if (body === undefined)
      throw new Mistake("has no closing }} on its line, or holds another placeholder, or is over 64 KiB")
    if (space === "template") throw new Mistake('must be alone on its line; "file:" gives text')
    const [name = "", filter] = body.split(/\|(.*)/).map((part) => part.trim())
    if (space === "file" && filter !== undefined) throw new Mistake("takes no filter")
    const value = space === "file" ? this.#textOfFile(name) : this.#lookUp(space, name, filter)
    this.spend(textOf(value).length)
    return value
  }

  #lookUp(space: string, name: string, filter: string | undefined): Value {
    const fallback = filter === undefined ? undefined : defaultIn(filter)
    let value = valueUnder(this.#names, space)
    for (const step of name.split(".")) {
      const parent = typeof value === "string" ? this.#resolve(value) : value
      value = valueUnder(parent, step)
      if (value !== undefined) continue
      if (fallback !== undefined) return fallback
      const known = isValues(parent) ? Object.keys(parent) : []
      const advice = known.length > 0 ? suggest(step, known) : ""
      const remedy = space === "values" ? `give it with --set ${name}=... or -f` : advice
      throw new Mistake(`is not set; ${advice.startsWith("did") ? advice : remedy}`)
    }
    return this.#resolve(value ?? null) ?? fallback ?? null
  }

  #resolve(value: Value): Value {
    if (typeof value === "string" ? !value.includes("{{") : typeof value !== "object" || value === null) return value
    const resolved = this.#resolved.get(value) ?? this.#resolveAfresh(value as string | Values | readonly Value[])
    this.#resolved.set(value, resolved)
    return resolved
  }

  #resolveAfresh(value: string | Values | readonly Value[]): Value {
    if (typeof value === "string") return this.#fillIn(value)
    if (!isValues(value)) return value.map((item) => this.#resolve(item))
    return Object.fromEntries(Object.entries(value).map(([key, inner]) => [key, this.#resolve(inner)]))
  }

  #fillIn(text: string): Value {
    if (this.#open.has(text) || this.#open.size > MAX_NESTING) throw new Mistake("is part of a cycle of values")
    const evaluate = (found: string, space = "", body?: string): Value => {
      try {
        return this.evaluate(space, body)
      } catch (error) {
        if (!(error instanceof Mistake) || error.isFatal) throw error
        throw new Mistake(`uses ${found.slice(0, 100)}, which ${error.message}`)
      }
    }
    this.#open.add(text)
    try {
      const [first] = text.matchAll(PLACEHOLDER)
      if (first?.[0] === text) return evaluate(text, first[1], first[2])
      return text.replace(PLACEHOLDER, (found, space, body) => textOf(evaluate(found, space, body)))
    } finally {
      this.#open.delete(text)
    }
  }
}
