import type { Named } from "../../../domain/core/title.ts"
import type { Plural } from "../../../domain/kinds.ts"
import { queryString } from "../../client/carrier.ts"
import { KIND_FACTS } from "../../client/kinds.ts"
import { Cell, useCell } from "./cell.ts"

export type Params = Readonly<Record<string, string | undefined>>

/** All that says what is shown is in the URL's fragment, so a link shows the same to whoever may see it. */
export interface Place {
  readonly path: readonly string[]
  readonly params: Params
}

function current(): Place {
  const [path = "", query] = location.hash.replace(/^#(\/|.*)/, "").split(/\?(.*)/s)
  return { path: path.split("/").filter(Boolean), params: Object.fromEntries(new URLSearchParams(query)) }
}

export const place = new Cell(current())
addEventListener("hashchange", () => place.set(current()))

export const useParams = (): Params => useCell(place).params

/** The moment and the namespace go along from page to page. */
export function href(path: string, params: Params = {}): string {
  const { at, ns } = place.value.params
  return `#/${path}${queryString({ at, ns, ...params })}`
}

export const hrefHere = (params: Params): string =>
  href(place.value.path.join("/"), { ...place.value.params, ...params })

export const go = (link: string): void => location.assign(link)

/** A change that the Back button need not stop at. */
export function amend(params: Params): void {
  history.replaceState(null, "", hrefHere(params))
  place.set(current())
}

export const pathOf = (plural: string, { namespace, name }: Named): string =>
  [plural, namespace, name].filter(Boolean).join("/")

export const hrefOf = (plural: string, resource: Named): string => href(pathOf(plural, resource))

export const PLURALS = Object.keys(KIND_FACTS) as readonly Plural[]

const PLURAL_OF = new Map(PLURALS.map((plural) => [KIND_FACTS[plural].name, plural]))

export const pluralOf = (kind: string): Plural | undefined => PLURAL_OF.get(kind)

/** The inverse of `pathOf`. */
export function targetAt([word, ...rest]: readonly string[]): { plural?: Plural; resource?: Named } {
  const plural = PLURALS.find((one) => one === word)
  const [namespace, name] = plural && KIND_FACTS[plural].namespaced ? rest : [undefined, ...rest]
  return { plural, resource: name ? { namespace, name } : undefined }
}
