import { right } from "../access/rights.ts"
import type { Ref } from "../core/envelope.ts"
import { Name, RefFields, Text, Whole, withDefault } from "../core/fields.ts"
import { notFound, refuse } from "../core/refusal.ts"
import { accept, decider } from "../decider.ts"
import { findNode } from "../node/decide.ts"
import type { State } from "../state.ts"
import { anchorOf } from "../volume/lookup.ts"
import { findInstance, instanceTarget } from "./decide.ts"
import { type Instance, isWanted } from "./model.ts"
import { type Candidate, candidatesIn, isOpen, Placer } from "./placement.ts"
import { mayBeSole } from "./template.ts"

export const MoveCount = Whole(1, 1_000)
export const DEFAULT_MAX_MOVES = 10

/** How many of a node's instances are tried before it is taken to have none that can move. */
const TRIES_PER_NODE = 50

/** An instance, and the names of the node that it is on and of the one that it should go to. */
export interface Move extends Ref {
  readonly from: string
  readonly to: string
}

/** Moving an at-most-one instance would interrupt it. */
const isMovable = (instance: Instance): boolean =>
  instance.owner.kind === "service" &&
  isWanted(instance) &&
  instance.ready &&
  !mayBeSole(instance.template) &&
  !instance.boundTo &&
  !instance.movingTo

/** Moves from the fullest nodes, each to where the scheduler would put it now, while that evens out the load. */
export function movesToRebalance(state: State, maxMoves: number): Move[] {
  const candidates = candidatesIn(state)
  const sources = candidates.filter((candidate) => isOpen(candidate) === undefined)
  const untried = new Map(
    sources.map((source) => [source, state.instances.within("node", source.node.id).filter(isMovable)]),
  )
  const placers = new Map<string, Placer>()
  const moves: Move[] = []

  function moveOneFrom(source: Candidate): boolean {
    for (let tries = 0; tries < TRIES_PER_NODE; tries++) {
      const instance = untried.get(source)?.pop()
      if (!instance) break
      const placer = placers.get(instance.owner.id) ?? new Placer(state, candidates, instance)
      placers.set(instance.owner.id, placer)
      placer.book(source, -1)
      const best = placer.best({ ...instance, preferredNode: undefined })
      const target = best && best.load < source.load ? best : source
      placer.book(target, 1)
      if (target === source) continue
      moves.push({ namespace: instance.namespace, name: instance.name, from: source.node.name, to: target.node.name })
      return true
    }
    return false
  }

  while (moves.length < maxMoves) {
    sources.sort((a, b) => a.load - b.load)
    const [emptiest, fullest] = [sources[0], sources.at(-1)]
    if (!emptiest || !fullest || fullest.load - emptiest.load < 2) break
    if (!moveOneFrom(fullest)) sources.pop()
  }
  return moves
}

/** Its service starts a successor there, and stops this one once that is ready. */
export const MoveInstance = decider(
  "MoveInstance",
  { ...RefFields, name: Text, to: Name },
  {
    from: () => [right("update", "nodes")],
    target: instanceTarget,
    decide: (state, command) => {
      const [instance, node] = [findInstance(state, command), findNode(state, command.to)]
      if (!instance) return notFound(instanceTarget(command))
      if (!node) return notFound({ kind: "node", namespace: "", name: command.to })
      if (!isWanted(instance) || instance.boundTo || instance.owner.kind !== "service")
        return refuse("Conflict", "Only a live instance of a replicated service can move.")
      const anchor = anchorOf(state, instance)
      if (anchor) return refuse("Conflict", `It stays with volume ${anchor.name}. Use \`rune volume move\`.`)
      return instance.nodeId === node.id
        ? accept()
        : accept({ type: "InstanceMoveRequested", id: instance.id, nodeId: node.id })
    },
  },
)

export const Rebalance = decider(
  "Rebalance",
  { maxMoves: withDefault(MoveCount, DEFAULT_MAX_MOVES) },
  {
    from: () => [right("update", "nodes")],
    before: (state, { maxMoves }) =>
      movesToRebalance(state, maxMoves).map(({ namespace, name, to }) => MoveInstance.make({ namespace, name, to })),
    decide: () => accept(),
  },
)

export const rebalanceDeciders = [MoveInstance, Rebalance]
