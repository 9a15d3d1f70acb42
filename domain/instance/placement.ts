import { groupBy } from "effect/Array"
import { keyOf } from "../core/envelope.ts"
import type { Labels } from "../core/fields.ts"
import { addressesLeftOn, needsAddress, portsHeldOn } from "../network/leases.ts"
import { isDraining, labelsOf, type Node } from "../node/model.ts"
import { platformOn } from "../package/match.ts"
import { buildFor } from "../package/mount-spec.ts"
import type { State } from "../state.ts"
import { domainOf, matcherOf } from "./affinity-spec.ts"
import { type Instance, isWanted } from "./model.ts"
import { featuresOf } from "./needs-spec.ts"
import { type Amounts, requestsOf } from "./resources-spec.ts"
import { hostPortsOf, type Template } from "./template.ts"

/** A node, with what has been planned for it counted in. */
export interface Candidate {
  readonly node: Node
  readonly labels: Labels
  load: number
  requested: Amounts
  /** The owners of the instances that were planned for it. */
  readonly newcomers: Set<string>
  takenPorts?: Set<string>
  addressesLeft?: number
}

/** Says what is wrong with a node, as the end of "2 nodes are ...". */
export type Filter = (candidate: Candidate) => string | undefined

/** What an instance's volumes ask of its node. */
export interface Berth {
  /** The node that has them. It takes the instance back even while it is cordoned or draining. */
  readonly home?: string
  readonly filter: Filter
}

const knownLabels = new WeakMap<Node, Labels>()

/** Its own, and two that say what it is. */
function placementLabelsOf(node: Node): Labels {
  const labels = knownLabels.get(node) ?? {
    ...labelsOf(node),
    "rune.io/node": node.name,
    "rune.io/node-role": node.role,
  }
  knownLabels.set(node, labels)
  return labels
}

export const candidatesIn = ({ nodes, instances }: State): Candidate[] =>
  Array.from(nodes.sorted("name"), (node) => ({
    node,
    labels: placementLabelsOf(node),
    load: instances.count("liveOnNode", node.id),
    requested: { cpu: instances.count("cpu", node.id), memory: instances.count("memory", node.id) },
    newcomers: new Set(),
  }))

export const firstOf =
  (filters: readonly Filter[]): Filter =>
  (candidate) => {
    for (const filter of filters) {
      const objection = filter(candidate)
      if (objection !== undefined) return objection
    }
    return undefined
  }

const isFit: Filter = ({ node }) => {
  if (node.condition !== "Ready") return "not ready"
  return isDraining(node) ? "draining" : node.facts?.diskPressure && "short of disk space"
}

export const isOpen = firstOf([isFit, ({ node }) => (node.availability === "Cordoned" ? "cordoned" : undefined)])

export const hasLabelsFor = ({ affinity }: Template): Filter =>
  firstOf(
    (affinity?.required ?? []).map((term) => {
      const matches = matcherOf(term)
      return ({ labels }) => (matches(labels) ? undefined : `not labelled ${term}`)
    }),
  )

export const canRun = (template: Template): Filter =>
  firstOf([
    ...featuresOf(template).map(
      (feature): Filter =>
        ({ node }) => {
          const problem = node.facts?.unavailable[feature]
          return problem && `unable to run it (${problem})`
        },
    ),
    ...(template.pins ?? []).map(
      ({ name, version, builds }): Filter =>
        ({ node }) =>
          buildFor(builds, platformOn(template, node))
            ? undefined
            : `of a platform that ${name} ${version} is not built for`,
    ),
  ])

const takenPortsOf = (state: State, candidate: Candidate): Set<string> => {
  candidate.takenPorts ??= portsHeldOn(state, candidate.node.id)
  return candidate.takenPorts
}

const addressesLeftOf = (state: State, candidate: Candidate): number =>
  candidate.addressesLeft ?? addressesLeftOn(state, candidate.node.id)

/** The nodes that hold an instance of a service with matching labels, and those services' ids. */
function neighboursBy(state: State, namespace: string, term: string): { ids: string[]; instances: Instance[] } {
  const matches = matcherOf(term)
  const ids = [...state.services.values(keyOf({ namespace, name: "" }))]
    .filter(({ labels }) => matches(labels))
    .map(({ id }) => id)
  return { ids, instances: ids.flatMap((id) => state.instances.within("owner", id)).filter(isWanted) }
}

/** The nodes that share the best ranks. */
interface Lead {
  readonly ranks: readonly number[]
  readonly tied: Candidate[]
}

/** Chooses nodes for the instances of one revision of one service: it filters them, and then scores those that pass. */
export class Placer {
  private readonly requests: Amounts
  private readonly ports: readonly string[]
  private readonly isWelcoming: Filter
  private readonly fixed: Filter
  private readonly preferences: readonly ((labels: Labels) => boolean)[]
  private readonly siblings: readonly Instance[]
  private readonly byOrdinal = new Map<number, Instance>()
  private readonly onNode = new Map<string, number>()
  private readonly inDomain = new Map<string, number>()
  private readonly neighbours: readonly {
    term: string
    wanted: boolean
    ids: string[]
    onNode: Map<string, Instance[]>
  }[]
  private lead: Lead | undefined

  constructor(
    private readonly state: State,
    private readonly candidates: readonly Candidate[],
    private readonly sample: Instance,
  ) {
    const { template, owner, namespace } = sample
    const { affinity = {} } = template
    this.requests = requestsOf(template.resources)
    this.ports = hostPortsOf(template)
    // A global service has a slot on a cordoned node only if it ran there already.
    this.isWelcoming = sample.boundTo ? isFit : isOpen
    this.fixed = firstOf([canRun(template), hasLabelsFor(template)])
    this.preferences = (affinity.preferred ?? []).map(matcherOf)
    this.siblings = state.instances.within("owner", owner.id).filter((one) => isWanted(one) && one.nodeId !== undefined)
    for (const sibling of this.siblings) {
      if (!sibling.run) this.byOrdinal.set(sibling.ordinal, sibling)
      // Those of an older revision are on their way out, and must not push the new ones together.
      if (sibling.generation === sample.generation) this.count(state.nodes.get(sibling.nodeId ?? ""), 1)
    }
    this.neighbours = (["with", "avoid"] as const).flatMap((rule) =>
      (affinity[rule] ?? []).map((term) => {
        const { ids, instances } = neighboursBy(state, namespace, term)
        const onNode = new Map(Object.entries(groupBy(instances, ({ nodeId = "" }) => nodeId)))
        return { term, wanted: rule === "with", ids, onNode }
      }),
    )
  }

  /** The instance that this one will take over from does not stand in its way. */
  objection(instance: Instance, candidate: Candidate, berth?: Berth): string | undefined {
    const { node, requested } = candidate
    const predecessor = this.byOrdinal.get(instance.ordinal)
    const freed = requestsOf(predecessor?.nodeId === node.id ? predecessor.template.resources : undefined)
    const lacks = (resource: keyof Amounts): boolean =>
      this.requests[resource] > 0 &&
      requested[resource] - freed[resource] + this.requests[resource] > (node.facts?.resources[resource] ?? 0)
    const fixed =
      (berth?.home ? undefined : this.isWelcoming(candidate)) ?? this.fixed(candidate) ?? berth?.filter(candidate)
    if (fixed !== undefined) return fixed
    if (lacks("cpu")) return "short of CPU"
    if (lacks("memory")) return "short of memory"
    if (needsAddress(instance.template, node) && addressesLeftOf(this.state, candidate) === 0) return "out of addresses"
    const clash = this.ports.find((port) => takenPortsOf(this.state, candidate).has(port))
    if (clash) return `already using port ${clash}`
    for (const { term, wanted, ids, onNode } of this.neighbours) {
      const isThere =
        onNode.get(node.id)?.some((one) => wanted || one !== predecessor) ||
        ids.some((id) => candidate.newcomers.has(id))
      // The first instance of a service that keeps its own company has to go somewhere.
      const isFirst = wanted && ids.includes(instance.owner.id) && this.siblings.length + this.onNode.size === 0
      if (Boolean(isThere) !== wanted && !isFirst) return `${wanted ? "not " : ""}running a service labelled ${term}`
    }
    return undefined
  }

  /** Lower is better, and each rank outweighs all after it. */
  private ranksOf({ preferredNode }: Instance, { node, labels, load, requested }: Candidate): number[] {
    const { spread } = this.sample.template.affinity ?? {}
    const { cpu = 1, memory = 1 } = node.facts?.resources ?? {}
    return [
      node.id === preferredNode ? 0 : 1,
      this.preferences.reduce((unmet, matches) => unmet + Number(!matches(labels)), 0),
      spread === undefined ? 0 : (this.inDomain.get(domainOf(labels, spread)) ?? 0),
      this.onNode.get(node.id) ?? 0,
      Math.floor(10 * Math.max(requested.cpu / cpu, requested.memory / memory)),
      load,
    ]
  }

  best(instance: Instance, berth?: Berth): Candidate | undefined {
    const isPlain = !(berth ?? instance.boundTo ?? instance.preferredNode ?? this.byOrdinal.get(instance.ordinal))
    const suits = (candidate: Candidate): boolean => this.objection(instance, candidate, berth) === undefined
    // A booking only makes nodes worse, so one that tied for the lead, and still ranks the same, is the best now.
    if (isPlain)
      for (let next = this.lead?.tied.pop(); this.lead && next; next = this.lead.tied.pop())
        if (compare(this.ranksOf(instance, next), this.lead.ranks) === 0 && suits(next)) return next
    let lead: Lead | undefined
    for (const candidate of this.eligibleFor(instance, berth)) {
      const ranks = this.ranksOf(instance, candidate)
      const order = lead ? compare(ranks, lead.ranks) : -1
      if (order === 0) lead?.tied.push(candidate)
      else if (order < 0 && suits(candidate)) lead = { ranks, tied: [candidate] }
    }
    this.lead = isPlain ? lead : undefined
    return lead?.tied.reverse().pop()
  }

  explain(instance: Instance, berth?: Berth): string {
    const byReason = groupBy(
      this.eligibleFor(instance, berth),
      (candidate) => this.objection(instance, candidate, berth) ?? "",
    )
    const reasons = Object.entries(byReason).map(
      ([reason, { length }]) => `${length} ${length === 1 ? "node is" : "nodes are"} ${reason}`,
    )
    if (berth?.home) return `It must run where its volume is: ${reasons.join("; ") || "that is another node"}.`
    return `No node can take it: ${reasons.join("; ") || "the cluster has no nodes"}.`
  }

  /** Counts an instance in on a node, or with a step of -1, out. */
  book(candidate: Candidate, step: 1 | -1): void {
    const { cpu, memory } = candidate.requested
    candidate.load += step
    candidate.requested = { cpu: cpu + step * this.requests.cpu, memory: memory + step * this.requests.memory }
    this.count(candidate.node, step)
    if (step < 0) {
      this.lead = undefined
      return
    }
    if (needsAddress(this.sample.template, candidate.node))
      candidate.addressesLeft = addressesLeftOf(this.state, candidate) - 1
    candidate.newcomers.add(this.sample.owner.id)
    for (const port of this.ports) takenPortsOf(this.state, candidate).add(port)
  }

  private eligibleFor({ boundTo }: Instance, { home }: Partial<Berth> = {}): readonly Candidate[] {
    if ((boundTo ?? home) === undefined) return this.candidates
    return this.candidates.filter(({ node: { id } }) => id === (boundTo ?? id) && id === (home ?? id))
  }

  private count(node: Node | undefined, step: number): void {
    if (!node) return
    const { spread } = this.sample.template.affinity ?? {}
    this.onNode.set(node.id, (this.onNode.get(node.id) ?? 0) + step)
    if (spread === undefined) return
    const domain = domainOf(labelsOf(node), spread)
    this.inDomain.set(domain, (this.inDomain.get(domain) ?? 0) + step)
  }
}

function compare(ranks: readonly number[], others: readonly number[]): number {
  for (let at = 0; at < ranks.length; at++) if (ranks[at] !== others[at]) return (ranks[at] ?? 0) - (others[at] ?? 0)
  return 0
}
