import type { VNode } from "preact"
import { parseDuration } from "../../../domain/core/duration.ts"
import { observe } from "../data/api.ts"
import { useAsk } from "../data/ask.ts"
import { useNow } from "../data/moment.ts"
import { href } from "../data/place.ts"
import { useSpan } from "../data/span.ts"
import { ago, figure } from "../data/words.ts"
import { Chart } from "../parts/chart.tsx"
import { Card, Facts } from "../parts/layout.tsx"
import { Loaded, Notice, Unanswered } from "../parts/states.tsx"
import type { KindPages, Of } from "./kind.tsx"

const WINDOWS_SHOWN = 12
const POINTS_PER_WINDOW = 10

function Count({ of: { logql, window, threshold, op } }: Of<"alertrules">): VNode | null {
  const windowMs = parseDuration(window) ?? 0
  const span = useSpan(`${windowMs * WINDOWS_SHOWN}ms`)
  const search = {
    query: `sum(count_over_time(${logql} [${window}]))`,
    step: `${Math.round(windowMs / POINTS_PER_WINDOW)}ms`,
    ...span,
  }
  const report = useAsk(
    [search],
    span !== undefined && ((signal) => observe.series({ ...search, signal })),
    !span?.until && { everyMs: 10_000 },
  )
  if (!span) return null
  return (
    <Card
      title={`Lines in ${window}`}
      aside={<a href={href("logs", { q: logql, ns: undefined })}>Search these logs</a>}
    >
      <Loaded from={report}>
        {({ times, series, unanswered }) => {
          // The last point lies ahead, with only a part of its window filled.
          const values = (series[0]?.values ?? times.map(() => 0)).slice(0, -1)
          const traces = [{ label: `Fires at ${op} ${figure(threshold)}. Count`, colour: "series-0", values }]
          return (
            <>
              <Unanswered nodes={unanswered} />
              <Chart
                label="The rule's count"
                times={times.slice(0, -1)}
                traces={traces}
                threshold={threshold}
                height={200}
              />
            </>
          )
        }}
      </Loaded>
    </Card>
  )
}

export const alertPages: KindPages<"alertrules"> = {
  hint: (
    <>
      Cast an <code>alertRule</code> to be told when a search of the logs counts too much, or too little.
    </>
  ),
  Top: ({ of: { undelivered } }) =>
    undelivered.length > 0 ? <Notice tone="warn">Not yet told: {undelivered.join(", ")}.</Notice> : null,
  Main: ({ of }) => (
    <>
      <Count of={of} />
      <Card title="Rule">
        <Facts
          of={{
            Query: <code>{of.logql}</code>,
            Fires: `at a count ${of.op} ${figure(of.threshold)} in ${of.window}${of.for ? `, for ${of.for}` : ""}`,
            Checked: `every ${of.interval}`,
            Tells: of.channels.join(", ") || "nobody",
            "Last change": `${ago(of.since, useNow())}${of.value === undefined ? "" : `, at a count of ${figure(of.value)}`}`,
          }}
        />
      </Card>
    </>
  ),
}
