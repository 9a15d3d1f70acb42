import type { Event } from "../entry.ts"
import { phraseForTally, tallyOf } from "./admission.ts"

/** `it` is the stack's title. What has no phrase here reads well as its own words. */
export function phraseForStack(
  event: Event,
  it: string,
  nodeNames: ReadonlyMap<string, string>,
): readonly [phrase: string, aside?: string] | undefined {
  switch (event.type) {
    case "StackRetryRequested":
      return [`asked to try ${it} again`]
    case "StackRolledBack":
      return [`returned ${it} to the configuration${event.state ? " and the state" : ""} of run ${event.to}`]
    case "StackUnpinned":
      return [`dropped the provider hashes of ${it}`]
    case "StackRunStarted":
      return [`began run ${event.origin.number} of ${it}`, event.origin.purpose]
    case "StackLeased":
      return [`leased ${it} to ${nodeNames.get(event.lease.nodeId) ?? event.lease.nodeId}`]
    case "StackPlanned":
      return [`planned ${it}`, phraseForTally(tallyOf(event.changes))]
    case "StackPlanHeld":
      return [`held the plan of ${it}`, event.message]
    case "StackPlanAdmitted":
      return [`${event.approvedBy ? "approved" : "admitted"} the plan of ${it}`]
    case "StackApplyStarted":
      return [`took a checkpoint of ${it} and began to apply its plan`]
    case "StackApplied":
      return [`applied the plan of ${it}`]
    case "StackApplyStalled":
      return [`marked the apply of ${it} uncertain`, event.message]
    case "StackRunEnded":
    case "StackRunFailed":
      return [`ended run ${event.number} of ${it} as ${event.outcome.toLowerCase()}`, event.message]
    default:
      return undefined
  }
}
