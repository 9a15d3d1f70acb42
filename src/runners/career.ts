import {
  type Ending,
  RESTART_BACKOFF,
  restartsAfter,
  STABLE_AFTER_MS,
  type Whereabouts,
} from "../../domain/instance/model.ts"
import { mayBeSole, type Template } from "../../domain/instance/template.ts"
import type { Time } from "../ports/time.ts"
import { Pace } from "./pace.ts"
import type { Report } from "./reporter.ts"

/** How a run ended, until the cluster has heard of it or a restart in place has made it moot. */
export interface Loss {
  readonly ending: Ending
  mayRestart: boolean
  wentUnanswered: boolean
}

/** The runs that an instance's workload has had on this node. There are several only if it was restarted in place. */
export class Career {
  loss: Loss | undefined
  hasRun = false
  localRestarts = 0
  readonly restarts: Pace
  /** Only an ending that happened on our watch cannot have been reported before. */
  private wasSeenAlive = false
  private whereabouts: Whereabouts | undefined
  private upSince = 0

  constructor(private readonly time: Time["Service"]) {
    this.restarts = new Pace(time, RESTART_BACKOFF)
  }

  started(localRestarts: number): void {
    this.loss = undefined
    this.wasSeenAlive = true
    this.localRestarts = localRestarts
  }

  runs(whereabouts: Whereabouts): void {
    this.started(whereabouts.localRestarts ?? 0)
    this.upSince = this.time.monotonic()
    this.whereabouts = whereabouts
  }

  ended(ending: Ending, template: Template, wasRunning: boolean): void {
    if (wasRunning && this.time.monotonic() - this.upSince >= STABLE_AFTER_MS) this.restarts.reset()
    this.restarts.fail()
    const mayRestart = restartsAfter(template, ending) && (this.wasSeenAlive || !mayBeSole(template))
    this.loss = { ending, mayRestart, wentUnanswered: false }
  }

  endedForGood(ending: Ending): void {
    this.loss = { ending, mayRestart: false, wentUnanswered: false }
  }

  reportOf({ ending }: Loss): Report {
    const { whereabouts, localRestarts } = this
    return whereabouts && localRestarts > 0 ? { whereabouts: { ...whereabouts, localRestarts }, ending } : { ending }
  }
}
