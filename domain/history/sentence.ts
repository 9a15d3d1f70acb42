import { groupBy } from "effect/Array"
import type { Target } from "../core/envelope.ts"
import { isoTime } from "../core/envelope.ts"
import { fullName, titleOf } from "../core/title.ts"
import type { Entry, Event } from "../entry.ts"
import type { Ending } from "../instance/model.ts"
import { type ReleaseEvent, releaseTarget } from "../release/model.ts"
import { phraseForStack } from "../stack/sentence.ts"
import { type Account, namedActor, subjectFinder } from "./account.ts"
import type { Touch } from "./model.ts"

/** An entry may hold thousands of events. */
const MAX_SPELLED_OUT = 3

/** These are left out beside an event that says more. */
const UNSPOKEN: readonly string[] = [
  "VipAllocated",
  "VipReleased",
  "InstanceProgressed",
  "JobInstantReached",
] satisfies Event["type"][]

export const wordsOf = (type: string): string[] => type.split(/(?<=[a-z])(?=[A-Z])/).map((word) => word.toLowerCase())

export const listed = (phrases: readonly string[]): string =>
  phrases.length > 1 ? `${phrases.slice(0, -1).join(", ")} and ${phrases.at(-1)}` : phrases.join("")

const aside = (text?: string): string => (text ? ` (${text.replace(/\.$/, "")})` : "")

export function phraseForEnding({ status, reason, message, exitCode }: Ending): string {
  const detail = message ?? (exitCode === undefined ? undefined : `exit code ${exitCode}`)
  if (status === "Stopped") return "stopped"
  if (reason === "OutOfMemory") return `was killed for memory${aside(message)}`
  return `${status.toLowerCase()}${aside(detail ?? reason)}`
}

/** Any event reads as its own words: `RolloutCompleted` as "completed the rollout of service prod/web". */
function plainPhrase(event: Event, subject: Touch | undefined): string {
  const words = wordsOf(event.type)
  const verbAt = words.findLastIndex((word) => word.endsWith("ed"))
  const [noun, verb] = [words.slice(0, verbAt), words.slice(verbAt).join(" ")]
  if (!subject) return [verb, ...noun, ...("name" in event ? [event.name] : [])].join(" ")
  const aspect = noun.filter((word) => !subject.kind.includes(word) && !("kind" in event && word === noun[0]))
  return `${verb} ${aspect.length > 0 ? `the ${aspect.join(" ")} of ` : ""}${titleOf(subject)}`
}

type Pruning = Extract<ReleaseEvent, { resource: Target }>

const isPruning = (event: Event): event is Pruning => event.type.startsWith("ReleasePrun")

/** Its entry leaves the release's own row alone, so the event has to name it. */
function phraseForPruning(event: Pruning): string {
  const what = `${titleOf(event.resource)} from ${titleOf(releaseTarget(event))}`
  if (event.type === "ReleasePruned") return `pruned ${what}`
  return `${event.type === "ReleasePruningDeferred" ? "put off pruning" : "did not prune"} ${what}${aside(event.reason)}`
}

/** What an actor did, as the rest of a sentence. */
export function phraseFor(event: Event, subject: Touch | undefined, { nodeNames }: Account): string {
  if (event.type === "CastTagged") return `tagged the cast ${event.tag}`
  if (event.type === "TokenIssued" && event.parentId)
    return event.kind === "code" ? "asked for a code to sign in with" : `signed in to the dashboard as ${event.name}`
  if (event.type === "TokenRevoked" && event.reason === "Spent") return "spent a code"
  if (event.type === "CertificateFailed") return `got no certificate for ${event.host}${aside(event.message)}`
  if (event.type === "CertificateChallenged") return `published the challenge for ${event.host}`
  if (event.type === "AcmeAccountCreated") return `made an account key for ${event.directory}`
  if ("host" in event) return `${plainPhrase(event, undefined)} for ${event.host}`
  if (event.type === "UpgradeFinalized") return `finalized the upgrade to ${event.release}, on format ${event.format}`
  if (isPruning(event)) return phraseForPruning(event)
  if (!subject) return plainPhrase(event, subject)
  const it = titleOf(subject)
  const [deed, remark] = phraseForStack(event, it, nodeNames) ?? []
  if (deed) return deed + aside(remark)
  switch (event.type) {
    case "ServiceScaled":
      return `scaled ${it} to ${event.scale}`
    case "ServiceAutoscaled":
      return `scaled ${it} to ${event.scale}${aside(event.message)}`
    case "InstancePlaced":
      return `placed ${it} on ${nodeNames.get(event.nodeId) ?? event.nodeId}${event.lease?.address ? ` at ${event.lease.address}` : ""}`
    case "InstanceUnplaceable":
      return `found no node for ${it}${aside(event.message)}`
    case "InstanceReadinessChanged":
      return `found ${it} ${event.ready ? "ready" : "not ready"}${aside(event.unreadiness?.message)}`
    case "InstanceStopRequested":
      return `asked ${it} to stop`
    case "InstanceEnded":
      return `reported that ${it} ${phraseForEnding(event.ending)}`
    case "InstanceRemoved":
    case "JobRunRemoved":
      return `forgot ${it}`
    case "InstanceProgressed":
      return `reported ${listed(event.steps.map(({ stage, status }) => `${stage} ${status.toLowerCase()}`))} for ${it}`
    case "ServiceInputsChanged":
      return `gave ${it} its ${event.ofPackages ? "packages" : "changed secrets and configmaps"}`
    case "PackageChunkReceived":
      return `sent chunk ${event.index} of ${it}`
    case "PackageUploadFailed":
      return `gave up the upload of ${it}${aside(event.message)}`
    case "RolloutFailed":
      return `gave up the rollout of ${it}${aside(event.setback.message)}`
    case "SubnetAllocated":
      return `gave ${it} the subnet ${event.cidr}`
    case "FunctionRunQueued":
      return `queued ${it}`
    case "FunctionRunStarted":
      return `started ${it} on ${nodeNames.get(event.nodeId) ?? event.nodeId}`
    case "FunctionRunSucceeded":
    case "FunctionRunFailed":
    case "FunctionRunTimedOut":
      return `reported that ${it} ${wordsOf(event.type).slice(2).join(" ")}${aside(event.message)}`
    case "FunctionRunRemoved":
      return `forgot ${it}`
    case "FunctionRefreshed":
      return event.addresses
        ? `looked up the hosts that ${it} may reach`
        : `gave ${it} its changed secrets and configmaps`
    case "JobRunCreated":
      return `created ${it}${event.scheduledAt === undefined ? "" : ` for ${isoTime(event.scheduledAt)}`}`
    case "JobRunStopRequested":
      return `asked ${it} to stop${aside(event.halt.message)}`
    case "JobRunCompleted":
      return `found that ${it} succeeded`
    case "JobRunFailed":
      return `found that ${it} failed${aside(event.verdict.message)}`
    case "JobInstantSkipped":
      return `skipped the run of ${it} for ${isoTime(event.timer.after)}${aside(event.message)}`
    case "JobImagePinned":
    case "FunctionImagePinned":
    case "InstanceImagePinned":
      return `fixed the image of ${it} at ${event.digest}`
    case "PackagesPinned":
      return `fixed the packages of ${it} at ${listed(event.pins.map(({ name, version }) => `${name} ${version}`))}`
    case "InstanceGivenImageVolumes":
      return `gave ${it} the volumes that its image declares`
    case "VolumeBound":
      return `bound ${it} to ${nodeNames.get(event.nodeId) ?? event.nodeId}`
    case "VolumeProvisioningFailed":
      return `could not make ${it}${aside(event.message)}`
    case "VolumeRestored":
      return `restored ${it} from snapshot ${event.seed.snapshot}`
    case "VolumeMoveStepFinished":
      return `finished the ${event.stage} stage of the move of ${it}`
    case "VolumeMoveAdvanced":
      return `began the ${event.stage} stage of the move of ${it}`
    case "VolumeMoveFailed":
      return `gave up the move of ${it}${aside(event.message)}`
    case "SnapshotFailed":
      return `could not take ${it}${aside(event.message)}`
    case "ReleaseRevised":
      return `made revision ${event.revision} of ${it}${aside(event.restores ? `a rollback to ${event.restores}` : "")}`
    case "ReleaseProved":
      return `found ${it} healthy`
    case "ReleaseDeployed":
      return `deployed revision ${event.revision} of ${it}`
    case "ReleaseFailed":
      return `gave up revision ${event.revision} of ${it}${aside(event.message)}`
    case "ReleaseUndoFailed":
      return `could not undo the failed revision of ${it}${aside(event.message)}`
    case "SecretRotationRequested":
      return `asked for a new version of ${it}`
    case "SecretRotationFailed":
      return `could not rotate ${it}${aside(event.message)}`
    case "SecretActionFailed":
      return `left out an action of ${it}${aside(event.message)}`
    case "AlertPended":
      return `found the condition of ${it} met, at a count of ${event.value}`
    case "AlertFired":
      return `fired ${it}, at a count of ${event.value}`
    case "AlertResolved":
      return `resolved ${it}, at a count of ${event.value}`
    case "AlertCleared":
      return `found the condition of ${it} no longer met, at a count of ${event.value}`
    case "AlertDelivered":
      return `told channel ${event.channel} of ${it}`
    case "AlertDeliveryFailed":
      return `gave up telling channel ${event.channel} of ${it}${aside(event.message)}`
    case "NodeJoined":
      return `admitted ${it}`
    case "NodeConditionChanged":
      return `marked ${it} ${event.condition.toLowerCase()}`
    default:
      return plainPhrase(event, subject)
  }
}

/** `ScaleService` as "scale service prod/web". */
function deedOf({ type, kind = "", namespace = "", name }: Entry["command"]): string {
  const deed = wordsOf(type).join(" ")
  if (!name) return deed
  return `${deed} ${deed.replaceAll(" ", "").endsWith(kind) ? "" : `for ${kind} `}${fullName({ namespace, name })}`
}

/** The events about `focus` alone, if it is given and has any. */
function phrasesOf(account: Account, focus?: Touch): string[] {
  const subjectOf = subjectFinder(account.touches)
  const all = account.entry.events
  const spoken = all.filter(({ type }) => all.length === 1 || !UNSPOKEN.includes(type))
  const focused = focus ? spoken.filter((event) => subjectOf(event)?.id === focus.id) : []
  const events = focused.length > 0 ? focused : spoken
  const phrase = (event: Event): string => phraseFor(event, subjectOf(event), account)
  if (events.length <= MAX_SPELLED_OUT)
    return events.map((event, at) => {
      const [subject, last] = [event, events[at - 1]].map((one) => one && subjectOf(one))
      return subject && subject === last ? phrase(event).replace(titleOf(subject), "it") : phrase(event)
    })
  return Object.values(groupBy(events, ({ type }) => type)).map(
    ([first, ...others]) => phrase(first) + (others.length > 0 ? ` (and ${others.length} more)` : ""),
  )
}

/** Who did what, and what came of it. */
export function sentenceFor(account: Account, focus?: Touch): string {
  const { actor, command, refusal } = account.entry
  const who = namedActor(actor, account.nodeNames)
  if (refusal) return `${who} tried to ${deedOf(command)}, and was refused: ${refusal.message}`
  const phrases = phrasesOf(account, focus)
  if (phrases.length === 0) return `${who} asked to ${deedOf(command)}.`
  return `${who} ${listed(phrases)}${command.type === "Revert" ? `, to undo entry ${account.entry.cause}` : ""}.`
}
