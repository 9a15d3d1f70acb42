import { administer } from "../access/rights.ts"
import { type Refusal, refuse } from "../core/refusal.ts"
import { accept, decider } from "../decider.ts"
import type { Event } from "../entry.ts"
import type { Node } from "../node/model.ts"
import type { State } from "../state.ts"
import { FORMAT_NEEDED, FORMAT_VERSION } from "./format.ts"
import { CLUSTER, formatOf } from "./model.ts"

const MAX_NAMED = 5

const formatNeededBy = (event: Event): number =>
  (FORMAT_NEEDED[event.type] as ((event: Event) => number) | undefined)?.(event) ?? 1

/** Until an upgrade is finalized, nothing is written that the version before could not fold. */
export function prematurity(state: State, events: readonly Event[]): Refusal | undefined {
  const format = formatOf(state)
  const early = format < FORMAT_VERSION ? events.find((event) => formatNeededBy(event) > format) : undefined
  if (!early) return undefined
  const message = `This needs format ${formatNeededBy(early)}, and the cluster is on ${format}. Upgrade every node, then run \`rune cluster upgrade finalize\`.`
  return { reason: "Conflict", message }
}

function few(nodes: readonly Node[], wordsFor: (node: Node) => string): string {
  const more = nodes.length > MAX_NAMED ? [`${nodes.length - MAX_NAMED} more`] : []
  return [...nodes.slice(0, MAX_NAMED).map(wordsFor), ...more].join(", ")
}

/** A node that is not ready may be running any version, whatever it last said. */
export const FinalizeUpgrade = decider(
  "FinalizeUpgrade",
  {},
  {
    from: administer,
    decide: (state) => {
      const nodes = [...state.nodes.sorted("name")]
      const absent = nodes.filter(({ condition }) => condition !== "Ready")
      if (absent.length > 0)
        return refuse("Conflict", `Every node must be ready. Bring back or remove ${few(absent, ({ name }) => name)}.`)
      const { version: release = "", format = 1 } = nodes[0]?.facts ?? {}
      const others = nodes.filter(({ facts }) => facts?.version !== release || (facts.format ?? 1) !== format)
      if (others.length > 0) {
        const versions = few([...nodes.slice(0, 1), ...others], ({ name, facts }) => `${name} runs ${facts?.version}`)
        return refuse("Conflict", `Every node must run the same version, but ${versions}.`)
      }
      if (format > FORMAT_VERSION) return refuse("Conflict", "The leader has gone back to an older version.")
      const isDone = state.cluster.get(CLUSTER)?.release === release && format === formatOf(state)
      return isDone ? accept() : accept({ type: "UpgradeFinalized", release, format })
    },
  },
)
