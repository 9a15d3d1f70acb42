import * as Result from "effect/Result"
import * as Schema from "effect/Schema"
import type { Right, Verb } from "../access/model.ts"
import { right } from "../access/rights.ts"
import { needsToWrite } from "../config/decide.ts"
import { TABLE_OF } from "../config/model.ts"
import { isDeleting, keyOf, type Ref } from "../core/envelope.ts"
import { ConditionFields, Natural, RefFields } from "../core/fields.ts"
import { existing, writable } from "../core/precondition.ts"
import { describe, notFound, refuse } from "../core/refusal.ts"
import { same } from "../core/same.ts"
import { accept, type Circumstances, type Decision, decider, type Rules } from "../decider.ts"
import type { Event } from "../entry.ts"
import { ensureNamespace } from "../namespace/decide.ts"
import type { State } from "../state.ts"
import {
  type Applied,
  type Checkpoint,
  type Ending,
  isDestroyed,
  isHarmless,
  type Run,
  type RunOrigin,
  type Stack,
  stackTarget,
} from "./model.ts"
import { clashOfOutputs, OUTPUT_KINDS, withdraw } from "./outputs.ts"
import { begun, ended, inputsOf, refOf } from "./runs.ts"
import { type Root, referencesOfRoot, StackSpec } from "./stack-spec.ts"

const Flag = Schema.optionalKey(Schema.Boolean)
const Named = { ...RefFields, ...ConditionFields }
/** A plan is approved or discarded only if it is the one that its reader saw. */
const OfRun = { ...Named, run: Schema.optionalKey(Natural) }

type Conditional = Ref & { readonly ifGeneration?: number }

/** A root runs any program on a node, so whatever sets one going is privileged. */
const rightsTo = (verb: Verb, { namespace }: Ref): Right[] => [
  right(verb, "stacks", namespace),
  right("privileged", "stacks", namespace),
]

const rightsOverData = (state: State, stack: Ref, root: Root): Right[] => [
  ...referencesOfRoot(root, stack.namespace)
    .filter(({ namespace }) => namespace !== stack.namespace)
    .map(({ kind, namespace }) => right(kind === "secret" ? "reveal" : "get", TABLE_OF[kind], namespace)),
  ...OUTPUT_KINDS.flatMap((kind) => needsToWrite(state, "update", kind, stack)),
]

const conflict = (stack: Ref, what: string): Decision =>
  refuse("Conflict", `The ${describe(stackTarget(stack))} ${what}`)

const operating = <Command extends Conditional>(
  decide: (state: State, stack: Stack, command: Command, circumstances: Circumstances) => Decision,
): Rules<Command> => ({
  from: (_, command) => rightsTo("update", command),
  target: stackTarget,
  decide: (state, command, circumstances) =>
    Result.flatMap(existing(state.stacks.get(keyOf(command)), stackTarget(command), command.ifGeneration), (stack) =>
      decide(state, stack, command, circumstances),
    ),
})

/** A refusal, while an apply is under way or its outcome is unknown. */
function occupied(stack: Stack): Decision | undefined {
  if (!stack.run || isHarmless(stack.run)) return undefined
  return stack.run.stage === "Uncertain"
    ? conflict(stack, `has an apply of unknown outcome. Settle it with \`rune stack resolve ${stack.name}\`.`)
    : conflict(stack, "is being applied. Wait for that to end.")
}

function start(
  state: State,
  stack: Stack,
  origin: Omit<RunOrigin, "number" | "epoch" | "inputs">,
  ending?: Ending,
): Decision {
  const root = origin.purpose === "drift" ? (stack.applied?.root ?? stack.root) : stack.root
  return Result.match(inputsOf(state, root, stack.namespace), {
    onFailure: (missing) => conflict(stack, `cannot be planned. ${missing}`),
    onSuccess: (inputs) => accept(...begun(state, stack, { ...origin, inputs }, ending)),
  })
}

const preceded = (first: readonly Event[], decision: Decision): Decision =>
  Result.map(decision, (events) => [...first, ...events])

export const ApplyStack = decider(
  "ApplyStack",
  { spec: StackSpec, ...ConditionFields },
  {
    from: (state, { spec }) => [
      ...rightsTo(state.stacks.get(keyOf(spec)) ? "update" : "create", spec),
      ...rightsOverData(state, spec, spec),
    ],
    target: ({ spec }) => stackTarget(spec),
    before: (state, { spec }) => ensureNamespace(state, spec.namespace),
    decide: (state, { spec: { namespace, name, labels = {}, ...root }, ifGeneration }, { newId }) => {
      const ref = { namespace, name }
      return Result.flatMap(writable(state.stacks.get(keyOf(ref)), stackTarget(ref), ifGeneration), (stack) => {
        if (!stack)
          return clashOfOutputs(state, ref) ?? accept({ type: "StackCreated", ...ref, id: newId(), labels, root })
        const update: Event[] = same([stack.labels, stack.root], [labels, root])
          ? []
          : [{ type: "StackUpdated", ...ref, labels, root }]
        const isAstray = !stack.run && stack.verdict && (stack.verdict.outcome !== "Succeeded" || isDestroyed(stack))
        const isRetry = isAstray && stack.attempted !== undefined && same(stack.root, root)
        return isRetry ? accept(...update, { type: "StackRetryRequested", ...ref }) : accept(...update)
      })
    },
  },
)

/** Plans now, and holds the plan. With `repin`, the providers are chosen and pinned anew. */
export const PlanStack = decider(
  "PlanStack",
  { ...Named, repin: Flag },
  operating((state, stack, { repin }, { actor }) =>
    preceded(
      repin ? [{ type: "StackUnpinned", ...refOf(stack) }] : [],
      occupied(stack) ?? start(state, stack, { purpose: "plan", by: actor }),
    ),
  ),
)

export const CheckStackDrift = decider(
  "CheckStackDrift",
  Named,
  operating((state, stack, _, { actor }) => {
    if (stack.run) return occupied(stack) ?? conflict(stack, "has a plan under way. Approve or discard it first.")
    if (!stack.applied || isDestroyed(stack)) return conflict(stack, "has nothing applied to compare with.")
    return start(state, stack, { purpose: "drift", by: actor })
  }),
)

export const DestroyStack = decider("DestroyStack", Named, {
  ...operating<Conditional>(
    (state, stack, _, { actor }) => occupied(stack) ?? start(state, stack, { purpose: "destroy", by: actor }),
  ),
  from: (_, command) => rightsTo("delete", command),
})

function withHeldPlan(stack: Stack, number: number | undefined, decide: (run: Run) => Decision): Decision {
  const { run } = stack
  if (run?.stage !== "Held") return conflict(stack, "has no plan that waits for approval.")
  if (number !== undefined && number !== run.number)
    return conflict(stack, `holds the plan of run ${run.number} now, and not that of run ${number}.`)
  return decide(run)
}

export const ApproveStack = decider(
  "ApproveStack",
  OfRun,
  operating((_, stack, { run }, { actor }) =>
    withHeldPlan(stack, run, () => accept({ type: "StackPlanAdmitted", ...refOf(stack), approvedBy: actor })),
  ),
)

export const DiscardStackPlan = decider(
  "DiscardStackPlan",
  OfRun,
  operating((_, stack, { run: number }, { actor }) =>
    withHeldPlan(stack, number, (run) =>
      accept(ended(stack, run, { outcome: "Discarded", reason: "Discarded", message: `${actor} discarded the plan.` })),
    ),
  ),
)

/** Takes the state as it was handed in, and plans from it. That plan is held, since it may repeat what was done. */
export const ResolveStack = decider(
  "ResolveStack",
  { ...Named, force: Flag },
  operating((state, stack, { force }, { actor }) => {
    const { run } = stack
    if (run?.stage !== "Uncertain") return conflict(stack, "has no apply of unknown outcome.")
    if (run.lease && !force)
      return conflict(
        stack,
        "may still be being applied, and its node has not handed in the state. Start the node again, or add --force if it is gone for good.",
      )
    const purpose = run.purpose === "destroy" ? "destroy" : "plan"
    return start(
      state,
      stack,
      { purpose, by: actor },
      { outcome: "Failed", reason: "Interrupted", message: run.message },
    )
  }),
)

type Return = Ref & { readonly to?: number; readonly withState?: boolean }

/** By default, the last configuration that was applied and is not the present one. */
function destinationOf(state: State, command: Return): (Applied & Partial<Checkpoint>) | undefined {
  const stack = state.stacks.get(keyOf(command))
  if (!stack) return undefined
  const { to, withState } = command
  const known = [...state.checkpoints.values(stack.id), ...(stack.applied && !withState ? [stack.applied] : [])]
  return known.findLast(({ run, root }) => (to === undefined ? withState || !same(root, stack.root) : run === to))
}

/** Makes an earlier configuration the present one. A plan follows, and is admitted like any other. */
export const RollbackStack = decider(
  "RollbackStack",
  { ...Named, to: Schema.optionalKey(Natural), withState: Flag },
  {
    ...operating<Conditional & Return>((state, stack, command) => {
      const found = destinationOf(state, command)
      const which = command.to === undefined ? "earlier checkpoint" : `checkpoint of run ${command.to}`
      if (!found) return refuse("NotFound", `The ${describe(stackTarget(stack))} has no ${which}.`)
      const { run: to, root, lock } = found
      const restored = { ...(lock !== undefined && { lock }), ...(command.withState && { state: found.state }) }
      const superseded = stack.run ? [ended(stack, stack.run, { outcome: "Superseded" })] : []
      return (
        occupied(stack) ?? accept(...superseded, { type: "StackRolledBack", ...refOf(stack), to, root, ...restored })
      )
    }),
    from: (state, command) => {
      const root = destinationOf(state, command)?.root
      return [...rightsTo("update", command), ...(root ? rightsOverData(state, command, root) : [])]
    },
  },
)

export const holdsResources = (stack: Stack): boolean =>
  (stack.run !== undefined && !isHarmless(stack.run)) ||
  (stack.state !== undefined && (stack.resources?.some((one) => !Object.hasOwn(stack.adopted, one)) ?? true))

/** Destroys what the stack has created, with its sender's approval, and then forgets it. `orphan` only forgets. */
export const DeleteStack = decider(
  "DeleteStack",
  { ...Named, orphan: Flag },
  {
    from: (_, command) => rightsTo("delete", command),
    target: stackTarget,
    decide: (state, command, circumstances) => {
      const stack = state.stacks.get(keyOf(command))
      if (!stack) return notFound(stackTarget(command))
      const gone = [...withdraw(state, stack, circumstances), { type: "StackDeleted", ...refOf(stack) } as const]
      const { actor } = circumstances
      if (isDeleting(stack) && !command.orphan) return accept()
      return Result.flatMap(
        writable({ ...stack, deletedAt: undefined }, stackTarget(stack), command.ifGeneration),
        () => {
          if (command.orphan && stack.run?.stage === "Uncertain") return accept(...gone)
          if (command.orphan || !holdsResources(stack)) return occupied(stack) ?? accept(...gone)
          return Result.map(
            occupied(stack) ?? start(state, stack, { purpose: "destroy", by: actor, approvedBy: actor }),
            (events): Event[] => [...events, { type: "StackDeletionRequested", ...refOf(stack) }],
          )
        },
      )
    },
  },
)

/** Puts on record who saw what a provider said. The caller opens it once this has committed. */
export const RevealStackDetails = decider("RevealStackDetails", RefFields, {
  ...operating<Ref>((_, stack) => accept({ type: "StackDetailsRevealed", ...refOf(stack) })),
  from: (_, { namespace }) => [right("reveal", "stacks", namespace)],
})

export const stackDeciders = [
  ApplyStack,
  PlanStack,
  CheckStackDrift,
  DestroyStack,
  ApproveStack,
  DiscardStackPlan,
  ResolveStack,
  RollbackStack,
  DeleteStack,
  RevealStackDetails,
]
