import * as Result from "effect/Result"
import { CLUSTER } from "../cluster/model.ts"
import { sourceKeysOf } from "../config/inputs.ts"
import type { Config } from "../config/model.ts"
import { keyOf } from "../core/envelope.ts"
import type { Tagged } from "../decider.ts"
import { isDraining, labelsOf, type Node } from "../node/model.ts"
import type { Intent, Planner } from "../planner.ts"
import { type Change, rowOf, type State } from "../state.ts"
import { DoubtStackApply, FailStackRun, LeaseStack, StartStackRun } from "./decide-runs.ts"
import { isHarmless, type Run, type Stack } from "./model.ts"
import { epochOf, inputsOf, refOf } from "./runs.ts"

/** A cast, or a change of a secret or configmap that it takes from, calls for a run. */
function nextRun(state: State, stack: Stack): Tagged | undefined {
  const { run, verdict, attempted } = stack
  const inputs = Result.getOrUndefined(inputsOf(state, stack.root, stack.namespace))
  if (inputs === undefined || inputs === attempted || (run && !isHarmless(run))) return undefined
  if (attempted === undefined) return StartStackRun.make({ ...refOf(stack), purpose: "apply", inputs })
  if ((run ?? verdict)?.purpose === "destroy") return undefined
  // What an operator was to see first, or has yet to repeat, is not applied because a secret was rotated.
  const isWary = run?.purpose === "plan" || verdict?.reason === "Interrupted" || verdict?.outcome === "Discarded"
  return StartStackRun.make({ ...refOf(stack), purpose: isWary ? "plan" : "apply", inputs })
}

const isExpectedBack = (node: Node | undefined): boolean =>
  node?.condition === "Ready" || node?.condition === "Restarting"

/** The node where it last ran, since what a provider reaches may depend on that. */
function placement(state: State, stack: Stack, { root }: Run): Tagged | undefined {
  const wanted = Object.entries(root.nodeSelector ?? {})
  const nodes = [...state.nodes.values()]
  const selected = nodes.filter((node) => wanted.every(([key, value]) => labelsOf(node)[key] === value))
  const able = selected.filter(({ facts }) => facts?.hasTofu)
  if (able.length === 0 && nodes.every(({ condition }) => condition !== "Joining")) {
    const where = wanted.length > 0 ? "No node that the nodeSelector picks" : "No node"
    const fault =
      selected.length === 0
        ? { reason: "NoNode", message: "No node has the labels of the nodeSelector." }
        : { reason: "TofuMissing", message: `${where} has OpenTofu. Put \`tofu\` on the PATH of rune there.` }
    return FailStackRun.make({ ...refOf(stack), ...fault })
  }
  const last = able.find((node) => node.id === stack.nodeId && isExpectedBack(node) && !isDraining(node))
  const load = ({ id }: Node): number => state.stacks.within("node", id).length
  const open = able.filter((node) => !isDraining(node) && node.availability !== "Cordoned")
  const [node] = (last ? [last] : open.sort((a, b) => load(a) - load(b))).filter(
    ({ condition }) => condition === "Ready",
  )
  return node && LeaseStack.make({ ...refOf(stack), nodeId: node.id })
}

function nextStep(state: State, stack: Stack, run: Run): Tagged | undefined {
  const doubt = (message: string): Tagged => DoubtStackApply.make({ ...refOf(stack), message })
  const holder = run.lease && state.nodes.get(run.lease.nodeId)
  if (run.stage === "Held" || run.stage === "Uncertain") return undefined
  if (run.epoch !== epochOf(state) && run.stage !== "Verifying" && run.purpose !== "drift")
    return doubt("The cluster was restored or recovered during the run, which may have gone further than its log says.")
  if (run.stage === "Applying")
    return holder?.condition === "Ready"
      ? undefined
      : doubt(`Node ${holder?.name ?? run.lease?.nodeId} went away in mid-apply.`)
  return isExpectedBack(holder) || state.cluster.get(CLUSTER)?.unconfirmed ? undefined : placement(state, stack, run)
}

function concerned(state: State, change: Change): Iterable<Stack | undefined> {
  if (change.kind === "stacks") return [state.stacks.get(change.id)]
  if (change.kind !== "secrets" && change.kind !== "configmaps") return state.stacks.sorted("busy")
  const keys = sourceKeysOf(change.kind === "secrets" ? "secret" : "configmap", rowOf<Config>(change))
  return keys.flatMap((key) => state.stacks.within("uses", key))
}

export const stackPlanner: Planner = {
  name: "stacks",
  watches: ["stacks", "secrets", "configmaps", "nodes", "cluster"],
  plan(state, changes) {
    if (state.stacks.size === 0) return { intents: [] }
    const causes = new Map<string, [Stack, number]>()
    for (const change of changes)
      for (const stack of concerned(state, change)) if (stack) causes.set(keyOf(stack), [stack, change.index])
    const intents = [...causes.values()].flatMap(([stack, cause]): Intent[] => {
      const command = nextRun(state, stack) ?? (stack.run && nextStep(state, stack, stack.run))
      return command ? [{ command, cause }] : []
    })
    return { intents }
  },
}
