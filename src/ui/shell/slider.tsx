import { CalendarSearch, ChevronLeft, ChevronRight } from "lucide"
import type { VNode } from "preact"
import { useEffect, useLayoutEffect, useState } from "preact/hooks"
import { isoTime } from "../../../domain/core/envelope.ts"
import { runeError } from "../../client/error.ts"
import { gather, head, history } from "../data/api.ts"
import { useAsk } from "../data/ask.ts"
import { useCell } from "../data/cell.ts"
import { useKeys } from "../data/keys.ts"
import { outage } from "../data/live.ts"
import { pastTime, useAt } from "../data/moment.ts"
import { amend } from "../data/place.ts"
import { maySomewhere } from "../data/session.ts"
import { dateOf, figure } from "../data/words.ts"
import { Form } from "../parts/action.tsx"
import { Dialog } from "../parts/dialog.tsx"
import { IconButton } from "../parts/icon.tsx"
import { isPerson } from "../parts/trail.tsx"

/** Each stop has the server rebuild a state, so the views follow the thumb only when it rests. */
const REST_MS = 140
const MARKED_ENTRIES = 300

async function jumpTo(fields: FormData): Promise<string> {
  const time = new Date(`${fields.get("time")}`).getTime()
  const [entry] = await gather(history.entries({ to: isoTime(time + 999), limit: 1 }))
  if (!entry) throw runeError("NotFound", "The log begins after that.")
  amend({ at: `${entry.index}` })
  return `This is the cluster at ${dateOf(time)}.`
}

function Jump({ close }: { readonly close: () => void }): VNode {
  const shown = new Date(pastTime.value ?? Date.now())
  const local = isoTime(shown.getTime() - shown.getTimezoneOffset() * 60_000).slice(0, 19)
  return (
    <Dialog title="Go to a time" onClose={close}>
      <Form verb="Go" perform={jumpTo} close={close}>
        <label>
          Local time
          <input type="datetime-local" name="time" step="1" defaultValue={local} required autofocus />
        </label>
      </Form>
    </Dialog>
  )
}

export function Slider(): VNode {
  const [at, last, isDown] = [useAt(), useCell(head), useCell(outage) !== undefined]
  const [dragged, setDragged] = useState<number>()
  const [isJumping, setJumping] = useState(false)
  const mayRead = maySomewhere("list", "audit")
  const first = useAsk([], mayRead && (() => gather(history.audit({ from: 0, limit: 1 })))).value?.[0]?.metadata.index
  const recent = useAsk([], mayRead && (() => gather(history.audit({ limit: MARKED_ENTRIES }))), {
    everyMs: 5_000,
    followsLog: true,
  })
  const { value: [entry] = [] } = useAsk(
    [at],
    mayRead && at !== undefined && (() => gather(history.entries({ to: at, limit: 1 }))),
  )
  const earliest = Number(first ?? 1)
  const position = dragged ?? at ?? last

  useLayoutEffect(() => pastTime.set(entry && Date.parse(entry.time)), [entry])
  useEffect(() => {
    if (dragged === undefined) return undefined
    const resting = setTimeout(() => settle(dragged >= head.value ? undefined : dragged), REST_MS)
    return () => clearTimeout(resting)
  }, [dragged])

  function settle(index: number | undefined): void {
    amend({ at: index?.toString() })
    setDragged(undefined)
  }
  const step = (by: number): void => setDragged((from) => Math.max(earliest, Math.min(last, (from ?? position) + by)))
  useKeys({
    "[": () => step(-1),
    "]": () => step(1),
    "{": () => step(-10),
    "}": () => step(10),
    n: () => settle(undefined),
  })
  const offset = (index: number): string => `${(100 * (index - earliest)) / Math.max(1, last - earliest)}%`

  return (
    <section class="slider" aria-label="Time">
      <div class="moment">
        {at === undefined ? (
          <span class={isDown ? "badge warn" : "badge good"}>{isDown ? "Not live" : "Live"}</span>
        ) : (
          <span class="badge past">{entry ? dateOf(entry.time) : "Past"}</span>
        )}
        <span class="mono">
          #{position}
          {position !== last && <span class="muted"> of {figure(last)}</span>}
        </span>
        <span class="sentence">
          {at === undefined ? "Drag back to see this page as it was at any entry of the log." : entry?.summary}
        </span>
        {at !== undefined && (
          <button type="button" class="button solid" onClick={() => settle(undefined)}>
            Back to live
          </button>
        )}
      </div>
      <div class="row">
        <IconButton of={ChevronLeft} label="One entry back" onClick={() => step(-1)} />
        <div class="rail" style={{ "--position": offset(position) }}>
          <div class="ticks">
            {recent.value
              ?.filter(({ actor, outcome }) => isPerson(actor) || outcome !== "success")
              .map(({ id, outcome, metadata }) => (
                <i
                  key={id}
                  class={outcome === "success" ? "" : "bad"}
                  style={{ left: offset(Number(metadata.index)) }}
                />
              ))}
          </div>
          <input
            type="range"
            aria-label="Entry of the log"
            min={earliest}
            max={last}
            value={position}
            onInput={({ currentTarget }) => setDragged(currentTarget.valueAsNumber)}
          />
        </div>
        <IconButton of={ChevronRight} label="One entry on" onClick={() => step(1)} />
        {mayRead && <IconButton of={CalendarSearch} label="Go to a time" onClick={() => setJumping(true)} />}
      </div>
      {isJumping && <Jump close={() => setJumping(false)} />}
    </section>
  )
}
