import { envelope, keyOf, type Ref, revise, touch } from "../domain/core/envelope.ts"
import { same } from "../domain/core/same.ts"
import type { FunctionDefinition } from "../domain/function/function-spec.ts"
import type { FunctionEvent, FunctionRun, RunEnding, RunStatus, StoredFunction } from "../domain/function/model.ts"
import { completed } from "../domain/function/workload.ts"
import type { Instance } from "../domain/instance/model.ts"
import type { Template } from "../domain/instance/template.ts"
import type { Draft, Reducers } from "./draft.ts"

/** Warm instances stay in use unless what they are made from has changed. */
function remade(draft: Draft, row: StoredFunction, spec: FunctionDefinition, given: Template): Partial<StoredFunction> {
  const { template, missing } = completed(draft.state, row.namespace, spec, given)
  if (same(template, row.template)) return { missing }
  return { template, missing, templateGeneration: row.templateGeneration + 1 }
}

/** No warm instance stays in use, and the next one looks the tag up. */
const afresh = ({ templateGeneration }: StoredFunction): Partial<StoredFunction> => ({
  templateGeneration: templateGeneration + 1,
  imageDigest: undefined,
  lastDigest: undefined,
})

export function noteDigest(draft: Draft, { namespace, owner, generation }: Instance, lastDigest: string): void {
  const row = draft.state.functions.get(keyOf({ namespace, name: owner.name }))
  if (row?.templateGeneration === generation && row.lastDigest !== lastDigest)
    draft.put("functions", touch(row, draft.state, { lastDigest }))
}

const patchRun = (draft: Draft, ref: Ref, fields: Partial<FunctionRun>): void =>
  draft.update("functionRuns", keyOf(ref), (run) => touch(run, draft.state, fields))

const endRun =
  (status: RunStatus) =>
  (draft: Draft, { result, durationMs, message, ...ref }: Ref & RunEnding): void =>
    patchRun(draft, ref, { status, result, durationMs, message, endedAt: draft.state.time })

export const functionReducers: Reducers<FunctionEvent> = {
  FunctionCreated: (draft, { id, labels, spec, template: given, ...ref }) => {
    const { template, missing } = completed(draft.state, ref.namespace, spec, given)
    draft.put("functions", {
      labels,
      spec,
      template,
      missing,
      templateGeneration: 1,
      ...envelope(id, ref, draft.state),
    })
  },
  FunctionUpdated: (draft, { labels, spec, template, ...ref }) =>
    draft.update("functions", keyOf(ref), (row) =>
      revise(row, draft.state, {
        labels,
        spec,
        ...(row.template.image !== template.image && { lastDigest: undefined }),
        ...((!same(row.spec, spec) || row.template.image !== template.image) && row.imageDigest && afresh(row)),
        ...remade(draft, row, spec, template),
      }),
    ),
  FunctionImagePinned: (draft, { digest, ...ref }) =>
    draft.update("functions", keyOf(ref), (row) => touch(row, draft.state, { ...afresh(row), imageDigest: digest })),
  FunctionRestarted: (draft, ref) =>
    draft.update("functions", keyOf(ref), (row) => revise(row, draft.state, afresh(row))),
  FunctionRefreshed: (draft, { template, addresses, ...ref }) =>
    draft.update("functions", keyOf(ref), (row) =>
      touch(row, draft.state, {
        ...remade(draft, row, row.spec, template),
        ...(addresses && { lookedUp: { at: draft.state.time, addresses } }),
      }),
    ),
  FunctionReviewScheduled: (draft, { namespace, name, at }) => {
    const id = draft.state.functions.get(keyOf({ namespace, name }))?.id
    if (id && at) draft.put("functionReviews", { namespace, name, owner: { kind: "function", id, name }, at })
    else draft.remove("functionReviews", keyOf({ namespace, name }))
  },
  FunctionDeletionRequested: (draft, ref) =>
    draft.update("functions", keyOf(ref), (row) =>
      revise(row, draft.state, { deletedAt: draft.state.time, finalizers: ["instance-cleanup"] }),
    ),
  FunctionDeleted: (draft, ref) => {
    draft.remove("functionReviews", keyOf(ref))
    draft.remove("functions", keyOf(ref))
  },
  FunctionRunQueued: (draft, { id, owner, invokedBy, timeoutMs, input, ...ref }) =>
    draft.put("functionRuns", {
      owner,
      status: "Pending",
      invokedBy,
      timeoutMs,
      input,
      ...envelope(id, ref, draft.state),
    }),
  FunctionRunStarted: (draft, { instanceId, nodeId, ...ref }) =>
    patchRun(draft, ref, { status: "Running", instanceId, nodeId, startedAt: draft.state.time }),
  FunctionRunSucceeded: endRun("Succeeded"),
  FunctionRunFailed: endRun("Failed"),
  FunctionRunTimedOut: endRun("TimedOut"),
  FunctionRunRemoved: (draft, ref) => draft.remove("functionRuns", keyOf(ref)),
}
