import type { BlobRef } from "../blob/model.ts"
import { sourceKeyOf } from "../config/reference-spec.ts"
import type { Actor } from "../core/actor.ts"
import { type Envelope, keyOf, type Owner, type Ref } from "../core/envelope.ts"
import type { Labels } from "../core/fields.ts"
import { sortable, Table } from "../core/table.ts"
import { referencesOf } from "../instance/needs-spec.ts"
import { chargeOf } from "../instance/resources-spec.ts"
import type { Template } from "../instance/template.ts"
import type { FunctionDefinition } from "./function-spec.ts"

export const MAX_PAYLOAD_BYTES = 1024 * 1024
export const MAX_OUTPUT_BYTES = 1024 * 1024
/** The end of what a run prints is kept. */
export const MAX_LOG_BYTES = 64 * 1024
export const MAX_PENDING_RUNS = 1_000

/** The addresses of each domain name in an allow-list. */
export type Addresses = Readonly<Record<string, readonly string[]>>

export interface StoredFunction extends Envelope {
  readonly labels: Labels
  readonly spec: FunctionDefinition
  readonly template: Template
  readonly templateGeneration: number
  /** Set by a rollback. Without it, each cold start looks the tag up. */
  readonly imageDigest?: string
  /** What the tag meant when an instance last looked it up. */
  readonly lastDigest?: string
  /** A secret or configmap that it needs is not there. */
  readonly missing?: string
  readonly lookedUp?: { readonly at: number; readonly addresses: Addresses }
}

export const RUN_ENDINGS = ["Succeeded", "Failed", "TimedOut"] as const
export type RunStatus = "Pending" | "Running" | (typeof RUN_ENDINGS)[number]

export interface FunctionRun extends Envelope {
  readonly owner: Owner
  readonly status: RunStatus
  readonly invokedBy: Actor
  readonly timeoutMs: number
  /** Both are sealed. An empty payload needs no blob. */
  readonly input?: BlobRef
  readonly result?: BlobRef
  readonly instanceId?: string
  readonly nodeId?: string
  readonly startedAt?: number
  readonly endedAt?: number
  /** In the handler, as its node measured it. */
  readonly durationMs?: number
  /** In our words. What the code itself said is in the result. */
  readonly message?: string
}

export type RunEnding = Pick<FunctionRun, "result" | "durationMs" | "message">

/** When a function is to be planned again even if nothing changes. It is apart from the row, which holds the code. */
export interface FunctionReview extends Ref {
  readonly owner: Owner
  readonly at: number
}

export type FunctionEvent = Ref &
  (
    | { type: "FunctionCreated"; id: string; labels: Labels; spec: FunctionDefinition; template: Template }
    | { type: "FunctionUpdated"; labels: Labels; spec: FunctionDefinition; template: Template }
    /** What it takes from secrets and configmaps has changed, or its allow-list has been looked up. */
    | { type: "FunctionRefreshed"; template: Template; addresses?: Addresses }
    | { type: "FunctionImagePinned"; digest: string }
    | { type: "FunctionRestarted" }
    | { type: "FunctionReviewScheduled"; at?: number }
    | { type: "FunctionDeletionRequested" }
    | { type: "FunctionDeleted" }
    | { type: "FunctionRunQueued"; id: string; owner: Owner; invokedBy: Actor; timeoutMs: number; input?: BlobRef }
    | { type: "FunctionRunStarted"; instanceId: string; nodeId: string }
    | ({ type: "FunctionRunSucceeded" | "FunctionRunFailed" | "FunctionRunTimedOut" } & RunEnding)
    | { type: "FunctionRunRemoved" }
  )

export const hasEnded = (run: FunctionRun): boolean => run.endedAt !== undefined

/** Against a quota, a function counts with all the instances that it may have. */
export const functions = Table.empty({
  key: (row: StoredFunction) => keyOf(row),
  indexes: { uses: ({ template, namespace }) => referencesOf(template, namespace).map(sourceKeyOf) },
  tallies: {
    instances: ({ namespace, spec }) => [namespace, spec.maxInstances],
    cpu: ({ namespace, spec, template }) => [namespace, spec.maxInstances * chargeOf(template.resources).cpu],
    memory: ({ namespace, spec, template }) => [namespace, spec.maxInstances * chargeOf(template.resources).memory],
  },
})

export const functionRuns = Table.empty({
  key: (run: FunctionRun) => keyOf(run),
  indexes: {
    /** Pending and ended runs each stay in the order in which they became so. */
    status: (run) => `${run.owner.id} ${hasEnded(run) ? "Ended" : run.status} ${sortable(run.revision)}`,
    runningOn: (run) => (run.status === "Running" ? run.nodeId : undefined),
    /** Newest first. */
    endedOn: ({ instanceId, endedAt }) =>
      instanceId && endedAt ? `${instanceId} ${sortable(Number.MAX_SAFE_INTEGER - endedAt)}` : undefined,
  },
  tallies: { status: (run) => `${run.owner.id} ${hasEnded(run) ? "Ended" : run.status}` },
})

export const functionReviews = Table.empty({
  key: (review: FunctionReview) => keyOf(review),
  indexes: { due: ({ at }) => sortable(at) },
})
