import type { Ref } from "../../domain/core/envelope.ts"
import type { Client, ViewOf } from "../client/index.ts"
import { describeStage } from "../client/stages.ts"
import type { OutputQuery, Talker } from "../contract/output.ts"
import { asFailure } from "./failure.ts"

type Instance = ViewOf<"instances">

const LAST_OUTPUT_LINES = 20
const LAST_OUTPUT_TIMEOUT_MS = 5_000

const hasTrouble = ({ status, statusReason }: Instance): boolean =>
  status === "Failed" || status === "Exited" || (status === "Running" && statusReason === "Unhealthy")

/** What the latest instance in trouble went through, and the last that it wrote. */
export async function postMortem(client: Client, service: ViewOf<"services">): Promise<string[]> {
  const { name, namespace, metadata, statusReason, statusMessage = "" } = service
  if (statusReason === "JobFailed") return lastOutputOfJob(client, service)
  if (statusReason === "Unplaceable" || statusReason === "DependencyNotReady") return []
  const [last] = (await client.list("instances", { namespace, service: name, all: true }))
    .filter((one) => one.metadata.serviceGeneration === metadata.templateGeneration && hasTrouble(one))
    // One that is only still starting says less than one that has ended.
    .sort((a, b) => (b.endedAt ?? "").localeCompare(a.endedAt ?? "") || a.id.localeCompare(b.id))
  if (!last) return []
  const step = last.initStates?.find(({ status }) => status === "Failed")
  const task = last.timeline
    .find(
      ({ stage, status }) => last.failureReason === "TaskFailed" && stage.startsWith("task:") && status === "Failed",
    )
    ?.stage.slice("task:".length)
  const stage = last.timeline.findLast(({ status }) => status === "Failed" || status === "Running")
  const isNews = stage && (stage.stage !== "ready" || !statusMessage.includes(stage.message ?? ""))
  const exitCode = step?.exitCode ?? last.exitCode
  const subject = step ? `Init step ${step.name} of instance ${last.name}` : `Instance ${last.name}`
  return [
    ...(isNews ? [`  Instance ${last.name}: ${describeStage(stage)}`] : []),
    ...(exitCode === undefined ? [] : [`  ${subject} ended with exit status ${exitCode}.`]),
    ...(await lastOutput(client, "instances", last, { initStep: step?.name, task })),
  ]
}

async function lastOutputOfJob(client: Client, { dependencyStatus = [] }: ViewOf<"services">): Promise<string[]> {
  for (const job of dependencyStatus.filter(({ kind, met }) => kind === "job" && !met))
    if ((await client.get("jobs", job.name, job)).lastRun?.status === "Failed") return lastOutput(client, "jobs", job)
  return []
}

async function lastOutput(
  client: Client,
  plural: Talker,
  { name, namespace }: Ref,
  part: Pick<OutputQuery, "initStep" | "task"> = {},
): Promise<string[]> {
  const request = { namespace, ...part, tail: LAST_OUTPUT_LINES, signal: AbortSignal.timeout(LAST_OUTPUT_TIMEOUT_MS) }
  const lines: string[] = []
  try {
    for await (const { text, stream } of client.logs(plural, name, request))
      if (stream !== "notice") lines.push(`    ${text}`)
  } catch (error) {
    if (lines.length === 0) return [`  Its output cannot be read: ${asFailure(error).message}`]
  }
  return lines.length > 0 ? ["  Its last output:", ...lines] : []
}
