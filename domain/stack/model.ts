import type { BlobRef } from "../blob/model.ts"
import { sourceKeyOf } from "../config/reference-spec.ts"
import type { Actor } from "../core/actor.ts"
import { type Envelope, keyOf, type Ref, type Target } from "../core/envelope.ts"
import type { Labels } from "../core/fields.ts"
import { sortable, Table } from "../core/table.ts"
import type { PlannedChange, Saved, Tally } from "./report-spec.ts"
import { type Root, referencesOfRoot } from "./stack-spec.ts"

export const RUNS_KEPT = 20
export const CHECKPOINTS_KEPT = 10

/** Marks the configmap and the secret that hold a stack's outputs. */
export const STACK_LABEL = "rune.io/stack"

/** A `plan` is held whatever it would change, and a `drift` is never applied. */
export type Purpose = "apply" | "plan" | "drift" | "destroy"

export type Stage = "Planning" | "Held" | "Admitted" | "Applying" | "Verifying" | "Uncertain"

/** Only its holder may write the state. Each grant has a new id, which fences the earlier holders. */
export interface Lease {
  readonly id: string
  readonly nodeId: string
}

export interface RunOrigin {
  readonly number: number
  readonly purpose: Purpose
  /** The versions of the secrets and configmaps that it takes from. */
  readonly inputs: string
  readonly epoch: string
  readonly by?: Actor
  readonly approvedBy?: Actor
}

export interface Run extends RunOrigin {
  readonly generation: number
  readonly root: Root
  readonly lock?: string
  readonly rootDigest?: string
  readonly stage: Stage
  readonly startedAt: number
  readonly lease?: Lease
  readonly changes?: readonly PlannedChange[]
  /** Encrypted. It is let go when the apply begins. */
  readonly plan?: BlobRef
  readonly planDigest?: string
  /** Why it is held, or uncertain. */
  readonly message?: string
}

export interface Ending {
  readonly outcome: "Succeeded" | "Failed" | "Refused" | "Discarded" | "Superseded"
  readonly reason?: string
  readonly message?: string
  /** What providers and provisioners said, sealed. */
  readonly details?: string
}

export interface EndedRun
  extends Omit<RunOrigin, "epoch">,
    Omit<Ending, "details">,
    Pick<Run, "generation" | "startedAt" | "rootDigest" | "planDigest"> {
  readonly endedAt: number
  readonly nodeId?: string
  readonly tally?: Tally
  readonly stateDigest?: string
}

/** A configuration that a run has applied, with the provider hashes that it had. */
export interface Applied {
  readonly run: number
  readonly root: Root
  readonly lock?: string
}

export interface Stack extends Envelope {
  readonly labels: Labels
  readonly root: Root
  /** The inputs that the present root was last run with. A cast clears it. */
  readonly attempted?: string
  readonly lock?: string
  readonly state?: BlobRef
  /** Absent while the state has changed and has not been read. */
  readonly resources?: readonly string[]
  /** The id that each resource in the state was imported by. */
  readonly adopted: Readonly<Record<string, string>>
  readonly applied?: Applied
  /** Where it last ran, and is run again if it can be. */
  readonly nodeId?: string
  readonly run?: Run
  readonly runs: readonly EndedRun[]
  /** The last run that says how the stack stands. */
  readonly verdict?: EndedRun
  readonly details?: string
  readonly drift?: { readonly at: number; readonly changes: readonly PlannedChange[] }
}

/** What was in place before a run applied its plan. */
export interface Checkpoint extends Applied {
  readonly stackId: string
  readonly before: number
  readonly state: BlobRef
}

export type StackEvent = Ref &
  (
    | { type: "StackCreated"; id: string; labels: Labels; root: Root }
    | { type: "StackUpdated"; labels: Labels; root: Root }
    | { type: "StackRetryRequested" }
    | { type: "StackRolledBack"; to: number; root: Root; lock?: string; state?: BlobRef }
    | { type: "StackUnpinned" }
    | { type: "StackRunStarted"; origin: RunOrigin }
    | { type: "StackLeased"; lease: Lease }
    | { type: "StackInitialised"; lock: string; rootDigest: string }
    | { type: "StackPlanned"; changes: readonly PlannedChange[]; plan?: BlobRef }
    | { type: "StackPlanHeld"; message: string }
    | { type: "StackPlanAdmitted"; approvedBy?: Actor }
    | { type: "StackApplyStarted" }
    | ({ type: "StackStateSaved" } & Saved)
    | { type: "StackApplied" }
    | { type: "StackVerified"; resources: readonly string[] }
    | { type: "StackDriftChecked" }
    /** The holder keeps its lease until it has handed in the state that it has. */
    | { type: "StackApplyStalled"; message: string; isHandedIn: boolean }
    | ({ type: "StackRunEnded" | "StackRunFailed"; number: number } & Ending)
    | { type: "StackDetailsRevealed" }
    | { type: "StackDeletionRequested" }
    | { type: "StackDeleted" }
  )

export const stackTarget = ({ namespace, name }: Ref): Target => ({ kind: "stack", namespace, name })

/** It has changed nothing outside, so another run may take its place. */
export const isHarmless = ({ stage }: Run): boolean => stage === "Planning" || stage === "Held" || stage === "Admitted"

export const isDestroyed = ({ verdict }: Stack): boolean =>
  verdict?.purpose === "destroy" && verdict.outcome === "Succeeded"

export const checkpointKey = ({ stackId, before }: Checkpoint): string => `${stackId} ${sortable(before)}`

export const stacks = Table.empty({
  key: (stack: Stack) => keyOf(stack),
  indexes: {
    uses: ({ root, namespace }) => referencesOfRoot(root, namespace).map(sourceKeyOf),
    node: ({ nodeId }) => nodeId,
    busy: ({ run }) => run?.stage,
  },
})

export const checkpoints = Table.empty({ key: checkpointKey })
