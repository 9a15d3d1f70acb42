import { envelope, keyOf, type Ref, revise, touch } from "../domain/core/envelope.ts"
import { same } from "../domain/core/same.ts"
import { tallyOf } from "../domain/stack/admission.ts"
import {
  CHECKPOINTS_KEPT,
  checkpointKey,
  type EndedRun,
  type Ending,
  RUNS_KEPT,
  type Run,
  type Stack,
  type StackEvent,
} from "../domain/stack/model.ts"
import type { Draft, Reducers } from "./draft.ts"

const patch = (draft: Draft, ref: Ref, fields: (stack: Stack) => Partial<Stack>): void =>
  draft.update("stacks", keyOf(ref), (stack) => touch(stack, draft.state, fields(stack)))

const inRun = (draft: Draft, ref: Ref, fields: (run: Run, stack: Stack) => Partial<Stack>): void =>
  patch(draft, ref, (stack) => (stack.run ? fields(stack.run, stack) : {}))

const patchRun = (draft: Draft, ref: Ref, fields: Partial<Run>): void =>
  inRun(draft, ref, (run) => ({ run: { ...run, ...fields } }))

function trimCheckpoints(draft: Draft, stackId: string, kept: number): void {
  for (const checkpoint of [...draft.state.checkpoints.values(stackId)].reverse().slice(kept))
    draft.remove("checkpoints", checkpointKey(checkpoint))
}

const adoptionsIn = (changes: NonNullable<Run["changes"]>): Stack["adopted"] =>
  Object.fromEntries(changes.flatMap(({ address, adopted }) => (adopted ? [[address, adopted.id]] : [])))

/** The run's root is now what stands outside. */
function settled({ number, root, lock, changes = [], purpose }: Run, { applied }: Stack): Partial<Stack> {
  if (purpose === "destroy") return { drift: undefined }
  const isAsBefore = applied && same([applied.root, applied.lock], [root, lock])
  return {
    applied: isAsBefore ? applied : { run: number, root, lock },
    adopted: adoptionsIn(changes),
    drift: undefined,
  }
}

/** A discarded plan leaves the stack as it stood, unless the plan was for something new. */
function isVerdict(record: EndedRun, { verdict }: Stack): boolean {
  if (record.purpose === "drift" || record.outcome === "Superseded") return false
  return (
    record.outcome !== "Discarded" || !same([record.generation, record.inputs], [verdict?.generation, verdict?.inputs])
  )
}

function endRun(draft: Draft, { outcome, reason, message, details, ...ref }: Ref & Ending): void {
  inRun(draft, ref, (run, stack) => {
    const { number, purpose, inputs, by, approvedBy, generation, startedAt, rootDigest, planDigest, changes } = run
    const record: EndedRun = {
      ...{ number, purpose, inputs, by, approvedBy, generation, startedAt, rootDigest, planDigest },
      ...{ outcome, reason, message, endedAt: draft.state.time, nodeId: stack.nodeId },
      tally: changes && tallyOf(changes),
      stateDigest: stack.state?.digest,
    }
    return {
      run: undefined,
      runs: [...stack.runs, record].slice(-RUNS_KEPT),
      verdict: isVerdict(record, stack) ? record : stack.verdict,
      details,
      // A deletion that could not destroy is off, so that the root can be mended.
      deletedAt: undefined,
    }
  })
}

export const stackReducers: Reducers<StackEvent> = {
  StackCreated: (draft, { id, labels, root, ...ref }) =>
    draft.put("stacks", { labels, root, adopted: {}, runs: [], ...envelope(id, ref, draft.state) }),
  StackUpdated: (draft, { labels, root, ...ref }) =>
    draft.update("stacks", keyOf(ref), (stack) =>
      revise(stack, draft.state, same(root, stack.root) ? { labels } : { labels, root, attempted: undefined }),
    ),
  StackRetryRequested: (draft, ref) => patch(draft, ref, () => ({ attempted: undefined })),
  StackRolledBack: (draft, { root, lock, state, ...ref }) =>
    draft.update("stacks", keyOf(ref), (stack) =>
      revise(stack, draft.state, { root, lock, attempted: undefined, ...(state && { state, resources: undefined }) }),
    ),
  StackUnpinned: (draft, ref) => patch(draft, ref, () => ({ lock: undefined })),
  StackRunStarted: (draft, { origin, ...ref }) =>
    patch(draft, ref, (stack) => {
      const isDrift = origin.purpose === "drift"
      const { root, lock } = (isDrift && stack.applied) || stack
      const { generation } = stack
      return {
        run: { generation, root, lock, stage: "Planning", startedAt: draft.state.time, ...origin },
        attempted: isDrift ? stack.attempted : origin.inputs,
      }
    }),
  StackLeased: (draft, { lease, ...ref }) =>
    inRun(draft, ref, (run) => ({ run: { ...run, lease }, nodeId: lease.nodeId })),
  StackInitialised: (draft, { lock, rootDigest, ...ref }) =>
    inRun(draft, ref, (run) => ({ run: { ...run, lock, rootDigest }, ...(run.purpose !== "drift" && { lock }) })),
  StackPlanned: (draft, { changes, plan, ...ref }) =>
    patchRun(draft, ref, { changes, plan, planDigest: plan?.digest, ...(!plan && { stage: "Verifying" }) }),
  StackPlanHeld: (draft, { message, ...ref }) => patchRun(draft, ref, { stage: "Held", message, lease: undefined }),
  StackPlanAdmitted: (draft, { approvedBy, ...ref }) =>
    patchRun(draft, ref, { stage: "Admitted", message: undefined, ...(approvedBy && { approvedBy }) }),
  StackApplyStarted: (draft, ref) => {
    const { id: stackId = "", run, applied, state } = draft.state.stacks.get(keyOf(ref)) ?? {}
    if (run && state) {
      const configuration = applied ?? { run: 0, root: run.root, lock: run.lock }
      draft.put("checkpoints", { stackId, before: run.number, state, ...configuration })
      trimCheckpoints(draft, stackId, CHECKPOINTS_KEPT)
    }
    patchRun(draft, ref, { stage: "Applying", plan: undefined })
  },
  StackStateSaved: (draft, { state, resources, ...ref }) =>
    inRun(draft, ref, ({ changes = [] }, { adopted }) => ({
      state,
      resources,
      adopted: { ...adopted, ...adoptionsIn(changes) },
    })),
  StackApplied: (draft, ref) =>
    inRun(draft, ref, (run, stack) => ({
      run: { ...run, stage: "Verifying", message: undefined },
      ...settled(run, stack),
    })),
  StackVerified: (draft, { resources, ...ref }) =>
    inRun(draft, ref, (run, stack) => ({ resources, ...settled(run, stack) })),
  StackDriftChecked: (draft, ref) =>
    inRun(draft, ref, ({ changes = [] }) => ({
      drift: { at: draft.state.time, changes: changes.filter(({ action }) => action !== "keep") },
    })),
  StackApplyStalled: (draft, { message, isHandedIn, ...ref }) =>
    inRun(draft, ref, (run) => ({
      run: { ...run, stage: "Uncertain", message, plan: undefined, ...(isHandedIn && { lease: undefined }) },
      deletedAt: undefined,
    })),
  StackRunEnded: endRun,
  StackRunFailed: endRun,
  StackDetailsRevealed: () => {},
  StackDeletionRequested: (draft, ref) => patch(draft, ref, () => ({ deletedAt: draft.state.time })),
  StackDeleted: (draft, ref) => {
    const stack = draft.state.stacks.get(keyOf(ref))
    if (stack) trimCheckpoints(draft, stack.id, 0)
    draft.remove("stacks", keyOf(ref))
  },
}
