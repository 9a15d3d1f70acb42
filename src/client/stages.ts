import type { ViewOf } from "../../domain/kinds.ts"

export type Stage = ViewOf<"instances">["timeline"][number]

export function spanOf(milliseconds: number): string {
  if (milliseconds < 1_000) return `${Math.round(milliseconds)}ms`
  const seconds = Math.round(milliseconds / 1_000)
  return seconds < 60 ? `${(milliseconds / 1_000).toFixed(1)}s` : `${Math.floor(seconds / 60)}m${seconds % 60}s`
}

const OUTCOMES: Readonly<Record<Stage["status"], (span: string) => string>> = {
  Running: (span) => `under way for ${span}`,
  Succeeded: (span) => `done in ${span}`,
  Failed: (span) => `failed after ${span}`,
  Skipped: () => "skipped",
}

export const describeStage = ({ stage, status, durationMs, attempt, message }: Stage): string =>
  `${stage} ${OUTCOMES[status](spanOf(durationMs))}${attempt > 1 ? ` (attempt ${attempt})` : ""}${message ? `: ${message}` : ""}`

const MARKS: Readonly<Record<Stage["status"], string>> = { Running: "…", Succeeded: "✓", Failed: "✗", Skipped: "-" }

/** A whole timeline on one line. Only its last stage can have news. */
export function sketchOf(timeline: readonly Stage[]): string {
  const stages = timeline.map(({ stage, status, durationMs }) => `${MARKS[status]} ${stage} ${spanOf(durationMs)}`)
  const { status, attempt = 1, message } = timeline.at(-1) ?? {}
  const news = [attempt > 1 && `attempt ${attempt}`, status !== "Succeeded" && message].filter(Boolean).join(": ")
  return [...stages, ...(news ? [`(${news})`] : [])].join("  ")
}
