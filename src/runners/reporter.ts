import * as Result from "effect/Result"
import type { Backoff } from "../../domain/core/backoff.ts"
import type { Refusal } from "../../domain/core/refusal.ts"
import { ReportInstance } from "../../domain/instance/decide.ts"
import type { Ending, Instance, Unreadiness, Whereabouts } from "../../domain/instance/model.ts"
import type { Submit, Unanswered } from "../ports/submit.ts"
import type { Time } from "../ports/time.ts"
import { Pace } from "./pace.ts"
import type { Progress } from "./progress.ts"

const REPORT_BACKOFF: Backoff = { firstMs: 100, maxMs: 5_000 }
const PASSING_REFUSALS: readonly Refusal["reason"][] = ["Overloaded", "Exhausted", "Internal"]

export interface Report {
  readonly imageDigest?: string
  readonly whereabouts?: Whereabouts
  readonly ready?: boolean
  readonly unreadiness?: Unreadiness
  readonly ending?: Ending
}

/** Sends one instance's reports, and remembers what the cluster has heard. */
export class Reporter {
  readonly pace: Pace
  /** Its ending was accepted or a report was stale, so there is nothing more to say. */
  isFinished = false
  private accepted: (Report & { readonly index: number }) | undefined

  constructor(
    private readonly submit: Submit["Service"],
    time: Time["Service"],
    private readonly progress: Progress,
  ) {
    this.pace = new Pace(time, REPORT_BACKOFF)
  }

  /** An answer can overtake the view. Once the view is newer it counts, even if a delayed report set it back. */
  heard(instance: Instance): Report {
    return this.accepted && this.accepted.index >= instance.revision ? this.accepted : instance
  }

  /** Tries once, with the steps that are still untold, and gives the report's fate if the cluster did not answer. */
  async send(instance: Instance, report: Report): Promise<Unanswered["fate"] | undefined> {
    const { id, generation } = instance
    const steps = this.progress.untold
    const answer = await this.submit(ReportInstance.make({ id, generation, ...report, ...(steps[0] && { steps }) }))
    if (Result.isFailure(answer)) {
      this.pace.fail()
      return answer.failure.fate
    }
    const { index, refusal } = answer.success
    if (refusal && PASSING_REFUSALS.includes(refusal.reason)) this.pace.fail()
    else if (refusal || report.ending) this.isFinished = true
    else {
      this.accepted = { ...report, index }
      this.progress.markHeard(steps)
      this.pace.reset()
    }
    return undefined
  }
}
