import * as Result from "effect/Result"
import * as Struct from "effect/Struct"
import { isDeleting, isoTime, keyOf } from "../core/envelope.ts"
import { healthFrom, type Kind, prefixOf } from "../kind.ts"
import { type OwnedBy, ownedBy } from "../release/kind.ts"
import type { State } from "../state.ts"
import { ApplyStack, DeleteStack, holdsResources } from "./decide.ts"
import { type EndedRun, isDestroyed, isHarmless, type Run, type Stack, type Stage } from "./model.ts"
import { outputOf } from "./outputs.ts"
import type { PlannedChange } from "./report-spec.ts"
import { inputsOf } from "./runs.ts"
import { StackSpec } from "./stack-spec.ts"

const STATUS_AT = {
  Planning: "Planning",
  Held: "AwaitingApproval",
  Admitted: "Applying",
  Applying: "Applying",
  Verifying: "Verifying",
  Uncertain: "Uncertain",
} as const

interface Standing {
  readonly status: (typeof STATUS_AT)[Stage] | "Pending" | "Ready" | "Failed" | "Refused" | "Destroyed"
  readonly statusReason?: string
  readonly statusMessage?: string
}

export interface EndedRunView extends Omit<EndedRun, "startedAt" | "endedAt" | "inputs"> {
  readonly startedAt: string
  readonly endedAt: string
}

export interface StackView extends StackSpec, Standing {
  readonly id: string
  readonly generation: number
  readonly isDeleting?: true
  readonly nodeId?: string
  readonly nodeName?: string
  readonly run?: Pick<Run, "number" | "purpose" | "stage" | "changes" | "planDigest" | "approvedBy">
  /** All that is shown of the state. */
  readonly resources?: readonly string[]
  readonly stateDigest?: string
  readonly outputKeys: { readonly configmap: readonly string[]; readonly secret: readonly string[] }
  /** What an apply would change to undo it, when it was last looked for. */
  readonly drift?: { readonly checkedAt: string; readonly changes: readonly PlannedChange[] }
  /** Whether a provider's words about the last failure can be revealed. */
  readonly hasDetails: boolean
  /** Oldest first. */
  readonly history: readonly EndedRunView[]
  /** The runs whose configuration a rollback can return to. */
  readonly checkpoints: readonly number[]
  readonly ownedBy?: OwnedBy
  readonly createdAt: string
  readonly updatedAt: string
}

function standingOf(state: State, stack: Stack): Standing {
  const { run, verdict } = stack
  const missing = Result.getOrUndefined(Result.flip(inputsOf(state, stack.root, stack.namespace)))
  if (stack.attempted === undefined && (!run || isHarmless(run)))
    return { status: "Pending", ...(missing && { statusReason: "ConfigMissing", statusMessage: missing }) }
  if (run && run.purpose !== "drift") {
    const isUnplaced = !run.lease && run.message === undefined
    return {
      status: STATUS_AT[run.stage],
      statusMessage: isUnplaced ? "It waits for a node that can run it." : run.message,
    }
  }
  if (!verdict) return { status: "Pending" }
  if (verdict.outcome === "Succeeded") return { status: isDestroyed(stack) ? "Destroyed" : "Ready" }
  const status = verdict.outcome === "Failed" ? "Failed" : "Refused"
  return { status, statusReason: verdict.reason, statusMessage: verdict.message }
}

function viewStack(state: State, stack: Stack): StackView {
  const { id, name, namespace, labels, generation, nodeId, run, resources, drift, applied } = stack
  const keysOf = (kind: "configmap" | "secret"): string[] => Object.keys(outputOf(state, kind, stack)?.data ?? {})
  const known = [...state.checkpoints.values(id), ...(applied ? [applied] : [])]
  return {
    id,
    name,
    namespace,
    labels,
    generation,
    ...standingOf(state, stack),
    ...(isDeleting(stack) && { isDeleting: true }),
    nodeId,
    nodeName: nodeId && state.nodes.get(nodeId)?.name,
    run: run && Struct.pick(run, ["number", "purpose", "stage", "changes", "planDigest", "approvedBy"]),
    resources,
    stateDigest: stack.state?.digest,
    outputKeys: { configmap: keysOf("configmap"), secret: keysOf("secret") },
    drift: drift && { checkedAt: isoTime(drift.at), changes: drift.changes },
    hasDetails: stack.details !== undefined,
    history: stack.runs.map(({ inputs: _, startedAt, endedAt, ...rest }) => ({
      ...rest,
      startedAt: isoTime(startedAt),
      endedAt: isoTime(endedAt),
    })),
    checkpoints: [...new Set(known.map(({ run }) => run))].filter((number) => number > 0),
    ...stack.root,
    ownedBy: ownedBy(state, "stack", stack),
    createdAt: isoTime(stack.createdAt),
    updatedAt: isoTime(stack.updatedAt),
  }
}

export const stackKind: Kind<Stack, StackView> = {
  name: "stack",
  plural: "stacks",
  aliases: [],
  namespaced: true,
  table: "stacks",
  find: (state, ref) => state.stacks.get(keyOf(ref)),
  list: (state, namespace, from) => state.stacks.values(prefixOf(namespace), from && keyOf(from)),
  view: viewStack,
  cast: { spec: StackSpec, command: ApplyStack.type },
  deletion: DeleteStack.type,
  health(state, stack) {
    const standing = standingOf(state, stack)
    const isStuck = ["Refused", "Uncertain", "Destroyed"].includes(standing.status)
    return healthFrom(isStuck ? { ...standing, status: "Failed" } : standing, "Ready")
  },
  precious: (_, stack) => (holdsResources(stack) ? "Its resources would be destroyed." : undefined),
}
