import type { ViewOf } from "../../../domain/kinds.ts"

/** From the most urgent to the least. */
export const TONES = ["bad", "warn", "busy", "good", "idle"] as const
export type Tone = (typeof TONES)[number]

const WORDS: Readonly<Record<Tone, string>> = {
  bad: "failed notready stalled firing error fatal denied timedout",
  warn: "pending unknown draining degraded unready warn",
  busy: "deploying starting initializing terminating stopping provisioning creating uploading uninstalling destroying",
  good: "running ready bound active deployed succeeded completed ok success",
  idle: "",
}

const TONE_OF = new Map(TONES.flatMap((tone) => WORDS[tone].split(" ").map((word) => [word, tone] as const)))

export const toneOf = (word: string): Tone => TONE_OF.get(word.toLowerCase()) ?? "idle"

interface Standing extends Partial<Pick<ViewOf<"services">, "instanceCounts">> {
  readonly status?: unknown
  readonly state?: unknown
  readonly phase?: unknown
  readonly ready?: boolean
  readonly disabled?: boolean
}

/** One word for how a resource of any kind is doing. "Running" is kept for what is all there. */
export function statusOf(view: object): string | undefined {
  const { state, phase, status = state ?? phase, instanceCounts: counts, ready, disabled } = view as Standing
  if (disabled) return "Disabled"
  if (status !== "Running") return typeof status === "string" ? status : undefined
  if (counts?.desired === 0) return "Stopped"
  if (counts && counts.ready < counts.desired) return "Degraded"
  return ready === false ? "Unready" : status
}

export const toneOfView = (view: object): Tone => toneOf(statusOf(view) ?? "")

/** How many have each status, the most urgent first. */
export function tally(views: readonly object[]): (readonly [status: string, count: number])[] {
  const counts = new Map<string, number>()
  for (const status of views.map(statusOf)) if (status) counts.set(status, (counts.get(status) ?? 0) + 1)
  return [...counts].sort(([a], [b]) => TONES.indexOf(toneOf(a)) - TONES.indexOf(toneOf(b)))
}
