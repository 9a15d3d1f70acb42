import * as Result from "effect/Result"
import type { Unanswered } from "../ports/submit.ts"

type Failure = Result.Result<never, Unanswered>

export const NO_LEADER: Failure = Result.fail({
  reason: "NoQuorum",
  fate: "not-applied",
  message: "The cluster has no leader: a majority of its servers cannot reach each other.",
})

export const FATE_UNKNOWN: Failure = Result.fail({
  reason: "NoQuorum",
  fate: "unknown",
  message: "The leader was lost before it confirmed the command, which may still take effect.",
})

export const OVERLOADED: Failure = Result.fail({
  reason: "Overloaded",
  fate: "not-applied",
  message: "The server has more commands waiting than it can take. Try again shortly.",
})
