import * as Result from "effect/Result"
import * as Schema from "effect/Schema"
import { nameOfActor } from "../core/actor.ts"
import { isDeleting, keyOf, type Ref } from "../core/envelope.ts"
import { RefFields, Text } from "../core/fields.ts"
import { describe, refuse } from "../core/refusal.ts"
import { accept, type Circumstances, type Decision, decider, type Rules } from "../decider.ts"
import type { Event } from "../entry.ts"
import type { State } from "../state.ts"
import { admit, phraseForTally, tallyOf } from "./admission.ts"
import { type Run, type Stack, type Stage, stackTarget } from "./model.ts"
import { publish, withdraw } from "./outputs.ts"
import { Report } from "./report-spec.ts"
import { begun, ended, refOf } from "./runs.ts"

type Step<Name extends Report["step"]> = Extract<Report, { readonly step: Name }>

const byPlanner = <Command extends Ref>(
  decide: (state: State, stack: Stack, command: Command, circumstances: Circumstances) => readonly Event[],
): Rules<Command> => ({
  from: "system",
  target: stackTarget,
  decide: (state, command, circumstances) => {
    const stack = state.stacks.get(keyOf(command))
    return accept(...(stack ? decide(state, stack, command, circumstances) : []))
  },
})

export const StartStackRun = decider(
  "StartStackRun",
  { ...RefFields, purpose: Schema.Literals(["apply", "plan"]), inputs: Text },
  byPlanner((state, stack, { purpose, inputs }) => begun(state, stack, { purpose, inputs })),
)

export const LeaseStack = decider(
  "LeaseStack",
  { ...RefFields, nodeId: Text },
  byPlanner((_, stack, { nodeId }, { newId }) => [
    { type: "StackLeased", ...refOf(stack), lease: { id: newId(), nodeId } },
  ]),
)

export const FailStackRun = decider(
  "FailStackRun",
  { ...RefFields, reason: Text, message: Text },
  byPlanner((_, stack, { reason, message }) =>
    stack.run ? [ended(stack, stack.run, { outcome: "Failed", reason, message })] : [],
  ),
)

export const DoubtStackApply = decider(
  "DoubtStackApply",
  { ...RefFields, message: Text },
  byPlanner((_, stack, { message }) => [
    { type: "StackApplyStalled", ...refOf(stack), message, isHandedIn: stack.run?.stage !== "Applying" },
  ]),
)

function afterPlan(stack: Stack, run: Run, { changes, plan }: Step<"Planned">): Event[] {
  const ref = refOf(stack)
  const planned: Event = { type: "StackPlanned", ...ref, changes, ...(plan && { plan }) }
  if (run.purpose === "drift")
    return [planned, { type: "StackDriftChecked", ...ref }, ended(stack, run, { outcome: "Succeeded" })]
  const { verdict, message } = admit(changes, run.root.admission)
  if (verdict === "refuse") return [planned, ended(stack, run, { outcome: "Refused", reason: "PlanRefused", message })]
  if (!plan) return [planned]
  const wasAskedFor = `The plan was asked for, and has ${phraseForTally(tallyOf(changes))}.`
  const isHeld = run.purpose === "plan" || (verdict === "approve" && !run.approvedBy)
  return [
    planned,
    isHeld ? { type: "StackPlanHeld", ...ref, message: message || wasAskedFor } : { type: "StackPlanAdmitted", ...ref },
  ]
}

function afterChecks(
  state: State,
  stack: Stack,
  run: Run,
  report: Step<"Verified">,
  circumstances: Circumstances,
): Event[] {
  const verified: Event = { type: "StackVerified", ...refOf(stack), resources: report.resources }
  const success = ended(stack, run, { outcome: "Succeeded" })
  if (run.purpose === "destroy") {
    const gone: Event[] = isDeleting(stack) ? [{ type: "StackDeleted", ...refOf(stack) }] : []
    return [verified, success, ...withdraw(state, stack, circumstances), ...gone]
  }
  return Result.match(publish(state, stack, { configmap: report.outputs, secret: report.secrets }, circumstances), {
    onSuccess: (events) => [verified, ...events, success],
    onFailure: ({ message }) => [verified, ended(stack, run, { outcome: "Failed", reason: "OutputsRefused", message })],
  })
}

const MID_APPLY: readonly Stage[] = ["Applying", "Uncertain"]

/** At any other stage a report is a repeat, and changes nothing. One that comes late settles an uncertain apply. */
const STAGES_OF: Readonly<Record<Report["step"], readonly Stage[]>> = {
  Initialised: ["Planning"],
  Planned: ["Planning"],
  Starting: ["Admitted"],
  Saved: MID_APPLY,
  Applied: MID_APPLY,
  Interrupted: MID_APPLY,
  Verified: ["Verifying"],
  Failed: ["Planning", "Admitted", "Verifying", ...MID_APPLY],
}

function eventsOf(state: State, stack: Stack, run: Run, report: Report, circumstances: Circumstances): Event[] {
  const ref = refOf(stack)
  const saved: Event[] =
    "saved" in report && report.saved && MID_APPLY.includes(run.stage)
      ? [{ type: "StackStateSaved", ...ref, ...report.saved }]
      : []
  switch (report.step) {
    case "Initialised":
      return [{ type: "StackInitialised", ...ref, lock: report.lock, rootDigest: report.rootDigest }]
    case "Planned":
      return afterPlan(stack, run, report)
    case "Starting":
      return [{ type: "StackApplyStarted", ...ref }]
    case "Saved":
      return saved
    case "Applied":
      return [...saved, { type: "StackApplied", ...ref }]
    case "Interrupted":
      return [...saved, { type: "StackApplyStalled", ...ref, message: report.message, isHandedIn: true }]
    case "Verified":
      return afterChecks(state, stack, run, report, circumstances)
    case "Failed": {
      const { reason, message, details } = report
      const outcome = reason === "AdoptedVanished" ? "Refused" : "Failed"
      return [...saved, ended(stack, run, { outcome, reason, message, ...(details && { details }) })]
    }
  }
}

export const ReportStack = decider(
  "ReportStack",
  { ...RefFields, lease: Text, report: Report },
  {
    from: "node",
    isRouted: true,
    target: stackTarget,
    decide: (state, { lease, report, ...ref }, circumstances): Decision => {
      const stack = state.stacks.get(keyOf(ref))
      const run = stack?.run
      if (!stack || run?.lease?.id !== lease || run.lease.nodeId !== nameOfActor(circumstances.actor))
        return refuse("Conflict", `The lease on the ${describe(stackTarget(ref))} has passed on.`)
      return accept(
        ...(STAGES_OF[report.step].includes(run.stage) ? eventsOf(state, stack, run, report, circumstances) : []),
      )
    },
  },
)

export const stackRunDeciders = [StartStackRun, LeaseStack, FailStackRun, DoubtStackApply, ReportStack]
