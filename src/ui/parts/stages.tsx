import type { VNode } from "preact"
import { describeStage, type Stage, spanOf } from "../../client/stages.ts"
import { useNow } from "../data/moment.ts"

const STAGE_COLOURS = ["schedule", "pull", "init", "create", "start", "task", "ready"]

function colourOf({ stage, status }: Stage): string {
  const at = STAGE_COLOURS.indexOf(stage.split(":")[0] ?? "")
  return status === "Failed" ? "var(--bad)" : status === "Skipped" ? "var(--idle)" : `var(--stage-${Math.max(0, at)})`
}

/** A stage that is under way has lasted until now. */
function useStages(timeline: readonly Stage[]): Stage[] {
  const now = useNow()
  return timeline.map((one) =>
    one.status === "Running" ? { ...one, durationMs: Math.max(0, now - Date.parse(one.startedAt)) } : one,
  )
}

/** From being wanted to being ready, in the space of a cell. */
export function StageBar({ of }: { readonly of: readonly Stage[] }): VNode {
  const stages = useStages(of)
  const total = stages.reduce((sum, { durationMs }) => sum + durationMs, 0)
  const last = stages.at(-1)
  return (
    <span class="meter stages" title={stages.map(describeStage).join("\n")}>
      <span class="shares">
        {stages.map((one) => (
          <i
            key={one.stage}
            class={one.status}
            style={{ flexGrow: `${one.durationMs + 1}`, background: colourOf(one) }}
          />
        ))}
      </span>
      <span>{last?.status === "Running" ? `${last.stage}…` : spanOf(total)}</span>
    </span>
  )
}

export function Waterfall({ of }: { readonly of: readonly Stage[] }): VNode {
  const stages = useStages(of)
  const from = Math.min(...stages.map(({ startedAt }) => Date.parse(startedAt)))
  const total = Math.max(1, ...stages.map(({ startedAt, durationMs }) => Date.parse(startedAt) + durationMs - from))
  const share = (milliseconds: number): string => `${(99 * milliseconds) / total}%`
  return (
    <ol class="waterfall">
      {stages.map((one) => (
        <li key={one.stage}>
          <span>{one.stage}</span>
          <span class="lane">
            <i
              class={one.status}
              style={{
                marginLeft: share(Date.parse(one.startedAt) - from),
                width: share(one.durationMs),
                background: colourOf(one),
              }}
            />
          </span>
          <span class="muted">{spanOf(one.durationMs)}</span>
          {(one.message || one.attempt > 1) && <small>{describeStage(one)}</small>}
        </li>
      ))}
    </ol>
  )
}
