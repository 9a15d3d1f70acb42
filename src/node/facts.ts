import type { NodeFacts } from "../../domain/node/model.ts"

type Fixed = Omit<NodeFacts, "unavailable">

/** Gathers what the parts of a node observe. Nothing is told before the runners have said what the node can run. */
export function factsTeller(
  fixed: Fixed,
  tell: (facts: NodeFacts) => void,
): (part: string, observed: Partial<NodeFacts>) => void {
  const parts = new Map<string, Partial<NodeFacts>>()
  return (part, observed) => {
    parts.set(part, observed)
    if (parts.has("runners")) tell(Object.assign({}, fixed, ...parts.values()))
  }
}
