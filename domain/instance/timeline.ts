import { isoTime } from "../core/envelope.ts"
import type { Instance, Step } from "./model.ts"

export interface Stage extends Omit<Step, "stage"> {
  /** `schedule`, `pull`, `init:NAME`, `create`, `start`, `task:NAME` or `ready`. */
  readonly stage: string
  readonly startedAt: string
}

/** The way from being wanted to being ready, as far as the instance has come. */
export function timelineOf(instance: Instance): Stage[] {
  const { createdAt, placedAt, startedAt, readyAt, endedAt, steps = [] } = instance
  const span = (stage: string, from: number, to: number | undefined, message?: string): Stage => ({
    stage,
    status:
      to !== undefined
        ? "Succeeded"
        : endedAt === undefined
          ? "Running"
          : instance.ending?.status === "Failed"
            ? "Failed"
            : "Skipped",
    attempt: instance.failures + 1,
    startedAt: isoTime(from),
    durationMs: (to ?? endedAt ?? from) - from,
    message: to === undefined ? (instance.ending?.message ?? message) : undefined,
  })
  return [
    span("schedule", createdAt, placedAt, instance.unplaceable),
    ...steps.map(({ at, ...step }) => ({ ...step, startedAt: isoTime(at - step.durationMs) })),
    ...(startedAt === undefined
      ? []
      : [span("ready", Math.min(startedAt, readyAt ?? startedAt), readyAt, instance.unreadiness?.message)]),
  ]
}

export interface InitState extends Pick<Step, "exitCode" | "reason" | "message"> {
  readonly name: string
  readonly status: Step["status"] | "Pending"
  readonly attempts?: number
  readonly startedAt?: string
  readonly finishedAt?: string
  /** For `rune logs --init-step`. */
  readonly logRef?: string
}

export const initStatesOf = ({ name: instance, template, steps }: Instance): InitState[] | undefined =>
  template.initSteps?.map(({ name }) => {
    const step = steps?.find(({ stage }) => stage === `init:${name}`)
    if (!step) return { name, status: "Pending" }
    const { status, attempt: attempts, exitCode, reason, message, at, durationMs } = step
    const finishedAt = status === "Running" ? undefined : isoTime(at)
    return {
      name,
      status,
      attempts,
      exitCode,
      reason,
      message,
      startedAt: isoTime(at - durationMs),
      finishedAt,
      logRef: `${instance}/${name}`,
    }
  })
