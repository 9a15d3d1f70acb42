import type { Rule } from "../router.ts"

/** A request's target, in the form that is forwarded and the form that is matched. */
export interface Target {
  readonly path: string
  /** With every spelling of a separator made one slash, since some servers read it so. */
  readonly plainPath: string
  /** With its question mark. */
  readonly search: string
}

const UNUSUAL = /[%\\]|\/[./]/
const SEPARATOR = String.raw`(?:/|\\|%2F|%5C)`
const SEPARATORS = new RegExp(`${SEPARATOR}+`, "g")
const DOT_SEGMENT = /\/\.\.?(\/|;|$)/

function withoutNeedlessEscapes(path: string): string {
  return path.replace(/%[\da-f]{2}/gi, (escaped) => {
    const character = String.fromCharCode(Number.parseInt(escaped.slice(1), 16))
    return /[\w.~-]/.test(character) ? character : escaped.toUpperCase()
  })
}

/** Nothing, for a path that the proxy and a server might read differently: no browser sends a dot segment. */
export function targetOf(url: string): Target | undefined {
  const queryAt = url.indexOf("?")
  const path = queryAt < 0 ? url : url.slice(0, queryAt)
  const search = queryAt < 0 ? "" : url.slice(queryAt)
  if (!path.startsWith("/") || path.includes("#")) return undefined
  if (!UNUSUAL.test(path)) return { path, plainPath: path, search }
  const plainPath = withoutNeedlessEscapes(path).replace(SEPARATORS, "/")
  return DOT_SEGMENT.test(plainPath) ? undefined : { path, plainPath, search }
}

/** The path with `uri` in place of the part that the rule matched. */
export function rewritten({ path }: Target, { stem, exactPath }: Rule, uri: string): string {
  if (exactPath !== undefined) return uri
  const segments = stem.split("/").length - 1
  const rest = path.replace(new RegExp(`^(?:${SEPARATOR}+(?:(?!${SEPARATOR}).)+){${segments}}`, "i"), "")
  return rest === "" ? uri : uri.replace(/\/$/, "") + rest
}
