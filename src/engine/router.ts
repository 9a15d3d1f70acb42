import * as Result from "effect/Result"
import type { Outcome } from "../../domain/receipt/model.ts"
import type { Link, LinkError, Method } from "../ports/link.ts"
import type { Weighed } from "../ports/replica.ts"
import type { Answer, Unanswered } from "../ports/submit.ts"
import type { Cancel, Time } from "../ports/time.ts"
import { Backlog, type Waiting } from "./backlog.ts"
import type { Leadership } from "./leadership.ts"
import { FATE_UNKNOWN, NO_LEADER, OVERLOADED } from "./unanswered.ts"

const Forward: Method<readonly Weighed[], readonly (Outcome | Unanswered)[]> = { name: "forward", callers: "servers" }

/** Long enough to ride out an election, and short enough that lost quorum is reported promptly. */
export const PATIENCE_MS = 2_000
const FORWARD_TIMEOUT_MS = 5_000
const MAX_FORWARDS_IN_FLIGHT = 4
const RETRY_MS = 20

interface Errand extends Waiting {
  readonly deadline: number
}

/** An earlier try may have taken effect, so no later failure can promise that the command did not. */
const inDoubt = (errand: Errand): Errand => ({
  ...errand,
  answer: (given) => errand.answer(Result.isSuccess(given) ? given : FATE_UNKNOWN),
})

const answerAfter = ({ reason }: LinkError): Answer =>
  reason === "Refused" ? NO_LEADER : reason === "Overloaded" ? OVERLOADED : FATE_UNKNOWN

/** Takes each command to the leader, here or elsewhere, and tries again whenever that is safe. */
export class Router {
  private leader: Leadership | string | undefined
  private leaderChanged = new AbortController()
  private readonly backlog = new Backlog<Errand>()
  private forwardsInFlight = 0
  private isScheduled = false
  private isStopped = false
  private readonly stopServing: Cancel

  constructor(
    private readonly link: Link["Service"],
    private readonly time: Time["Service"],
  ) {
    this.stopServing = link.handle(Forward, (submissions, from) => {
      if (typeof this.leader === "object") this.leader.attend(from)
      return Promise.all(submissions.map((one) => this.decideHere(one)))
    })
  }

  submit(submission: Weighed): Promise<Answer> {
    const deadline = this.time.monotonic() + PATIENCE_MS
    return new Promise((answer) => this.route({ submission, answer, deadline }))
  }

  /** Our own leadership, another node's id, or nobody. */
  follow(leader: Leadership | string | undefined): void {
    this.leader = leader
    // Only a new leader ends the wait for the old one: a leader that is handing over still answers.
    if (leader === undefined) return
    this.leaderChanged.abort()
    this.leaderChanged = new AbortController()
    this.drain()
  }

  stop(): void {
    this.isStopped = true
    this.stopServing()
    this.leader = undefined
    this.leaderChanged.abort()
    this.drain()
  }

  private decideHere(submission: Weighed): Promise<Outcome | Unanswered> {
    return new Promise((resolve) => {
      const answer = (given: Answer): void => resolve(Result.merge(given))
      if (typeof this.leader === "object") this.leader.take({ submission, answer })
      else answer(NO_LEADER)
    })
  }

  private route(errand: Errand): void {
    if (typeof this.leader === "object")
      this.leader.take({ submission: errand.submission, answer: (answer) => this.conclude(errand, answer) })
    else this.hold(errand, 0)
  }

  private hold(errand: Errand, delayMs: number): void {
    this.backlog.add(errand)
    this.schedule(delayMs)
  }

  private conclude(errand: Errand, answer: Answer): void {
    if (Result.isSuccess(answer) || answer.failure.reason === "Overloaded") errand.answer(answer)
    else if (answer.failure.fate === "not-applied") this.hold(errand, RETRY_MS)
    else if (errand.submission.once) this.hold(inDoubt(errand), RETRY_MS)
    else errand.answer(answer)
  }

  private schedule(delayMs: number): void {
    if (this.isScheduled) return
    this.isScheduled = true
    const run = (): void => {
      this.isScheduled = false
      this.drain()
    }
    if (delayMs === 0) this.time.soon(run)
    else this.time.after(delayMs, run)
  }

  private drain(): void {
    const now = this.time.monotonic()
    const { leader, backlog } = this
    for (const errand of backlog.takeWhere(({ deadline }) => deadline <= now || this.isStopped))
      errand.answer(NO_LEADER)
    if (typeof leader === "object") for (const errand of backlog.takeWhere(() => true)) this.route(errand)
    while (typeof leader === "string" && !backlog.isEmpty && this.forwardsInFlight < MAX_FORWARDS_IN_FLIGHT)
      void this.forward(leader, backlog.takeBatch())
    if (!backlog.isEmpty) this.schedule(RETRY_MS)
  }

  private async forward(leader: string, errands: readonly Errand[]): Promise<void> {
    this.forwardsInFlight += 1
    const submissions = errands.map(({ submission }) => submission)
    const options = { timeoutMs: FORWARD_TIMEOUT_MS, signal: this.leaderChanged.signal }
    const reply = await this.link.call(leader, Forward, submissions, options)
    this.forwardsInFlight -= 1
    if (!this.backlog.isEmpty) this.drain()
    errands.forEach((errand, at) => {
      const given = Result.isSuccess(reply) ? reply.success[at] : undefined
      if (given) this.conclude(errand, "fate" in given ? Result.fail(given) : Result.succeed(given))
      else this.conclude(errand, Result.isFailure(reply) ? answerAfter(reply.failure) : FATE_UNKNOWN)
    })
  }
}
