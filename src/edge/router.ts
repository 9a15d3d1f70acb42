import { groupBy } from "effect/Array"
import type { Destination, HttpRule } from "../../domain/ingress/route-spec.ts"
import { pathOf, type Site, stemOf, type Termination } from "../../domain/ingress/sites.ts"
import type { Account } from "./account.ts"
import { type Aim, aimOf } from "./backends.ts"
import { type RangeTest, rangeTest } from "./ranges.ts"

/** One destination of a rule. */
export interface Choice {
  readonly aim: Aim
  readonly weight: number
}

export interface HttpChoice extends Choice {
  readonly spec: HttpRule
}

/** A site, ready to serve. */
export interface Place {
  readonly site: Site
  readonly account: Account
  readonly isAllowed: RangeTest | undefined
  readonly rules: readonly Rule[]
  readonly streams: readonly Choice[]
}

/** The rules of a site that have the same match. They share its requests by weight. */
export interface Rule {
  readonly place: Place
  readonly stem: string
  readonly exactPath: string | undefined
  readonly methods: readonly string[] | undefined
  readonly headers: readonly (readonly [string, string])[]
  readonly query: readonly (readonly [string, string])[]
  readonly choices: readonly HttpChoice[]
}

export interface Asked {
  readonly method?: string
  readonly headers: Readonly<Record<string, string | string[] | undefined>>
}

const choiceOf = (destination: Destination, { source }: Site): Choice => ({
  aim: aimOf(destination, source.namespace),
  weight: destination.weight ?? 100,
})

const isOn = ({ enabled, destination }: { enabled?: boolean; destination: Destination }): boolean =>
  enabled !== false && destination.weight !== 0

const matchOf = (spec: HttpRule): Omit<Rule, "place" | "choices"> => ({
  stem: stemOf(pathOf(spec)),
  exactPath: spec.path,
  methods: spec.methods?.length ? spec.methods.map((method) => method.toUpperCase()).sort() : undefined,
  headers: Object.entries(spec.headers ?? {})
    .map(([name, value]) => [name.toLowerCase(), value] as const)
    .sort(),
  query: Object.entries(spec.queryParams ?? {}).sort(),
})

export function placeOf(site: Site, account: Account): Place {
  const rules: Rule[] = []
  const streams = (site.streams ?? []).filter(isOn).map(({ destination }) => choiceOf(destination, site))
  const place = {
    site,
    account,
    rules,
    streams,
    isAllowed: site.allowCidrs?.length ? rangeTest(site.allowCidrs) : undefined,
  }
  for (const specs of Object.values(groupBy((site.http ?? []).filter(isOn), (spec) => JSON.stringify(matchOf(spec)))))
    rules.push({
      place,
      ...matchOf(specs[0]),
      choices: specs.map((spec) => ({ spec, ...choiceOf(spec.destination, site) })),
    })
  return place
}

export function chosen<One extends Choice>(choices: readonly One[]): One | undefined {
  if (choices.length === 1) return choices[0]
  let left = Math.random() * choices.reduce((sum, { weight }) => sum + weight, 0)
  return choices.find(({ weight }) => {
    left -= weight
    return left < 0
  })
}

const conditionsOf = ({ methods, headers, query }: Rule): number => (methods ? 1 : 0) + headers.length + query.length

const byPath = (a: Rule, b: Rule): number => b.stem.length - a.stem.length

const byPrecedence = (a: Rule, b: Rule): number =>
  b.place.site.priority - a.place.site.priority ||
  Number(b.exactPath !== undefined) - Number(a.exactPath !== undefined) ||
  byPath(a, b) ||
  conditionsOf(b) - conditionsOf(a)

const SLASH = 47

const coversPath = ({ stem, exactPath }: Rule, path: string): boolean =>
  exactPath === undefined
    ? path.startsWith(stem) && (path.length === stem.length || path.charCodeAt(stem.length) === SLASH)
    : path === exactPath

function meetsConditions({ methods, headers, query }: Rule, asked: Asked, search: string): boolean {
  if (methods && !methods.includes(asked.method ?? "")) return false
  for (const [name, value] of headers) if (asked.headers[name] !== value) return false
  if (query.length === 0) return true
  const given = new URLSearchParams(search)
  return query.every(([name, value]) => given.get(name) === value)
}

/** All that is served for one host on one port. */
export class VirtualHost {
  /** Its TCP rules, if it has those and not HTTP's. */
  readonly stream: Place | undefined
  readonly tls: Termination | undefined
  /** Every path needs a client certificate, so the handshake itself can refuse. */
  readonly isStrict: boolean
  private readonly rules: readonly Rule[]
  /** Set when namespaces share the host. The longest path picks one, so that priority works only within it. */
  private readonly claims: readonly Rule[] | undefined

  constructor(places: readonly Place[]) {
    const sites = places.map(({ site }) => site)
    this.stream = places.find(({ site }) => site.streams)
    this.tls = sites[0]?.tls && Object.assign({}, ...sites.map(({ tls }) => tls).reverse())
    this.isStrict = sites.every(({ tls }) => tls?.authority)
    this.rules = places.flatMap(({ rules }) => rules).sort(byPrecedence)
    const isShared = sites.some(({ source }) => source.namespace !== sites[0]?.source.namespace)
    this.claims = isShared ? this.rules.toSorted(byPath) : undefined
  }

  match(asked: Asked, path: string, search: string): Rule | undefined {
    const owner = this.claims?.find((rule) => coversPath(rule, path))?.place.site.source.namespace
    for (const rule of this.rules) {
      const isOwn = owner === undefined || rule.place.site.source.namespace === owner
      if (isOwn && coversPath(rule, path) && meetsConditions(rule, asked, search)) return rule
    }
    return undefined
  }
}

/** The hosts of one port. */
export class Router {
  private readonly hosts = new Map<string, VirtualHost>()

  constructor(places: readonly Place[]) {
    const grouped = new Map<string, Place[]>()
    for (const place of places) grouped.set(place.site.host, [...(grouped.get(place.site.host) ?? []), place])
    for (const [host, own] of grouped) this.hosts.set(host, new VirtualHost(own))
  }

  /** By its name, then by a wildcard for its first label, and then the one for any host. */
  hostFor(name: string): VirtualHost | undefined {
    return this.hosts.get(name) ?? this.hosts.get(name.replace(/^[^.]+/, "*")) ?? this.hosts.get("")
  }
}
