import { ScrollText } from "lucide"
import type { VNode } from "preact"
import type { SeriesReport } from "../../contract/observe.ts"
import { observe } from "../data/api.ts"
import { useAsk } from "../data/ask.ts"
import { href, useParams } from "../data/place.ts"
import { maySomewhere } from "../data/session.ts"
import { useSpan } from "../data/span.ts"
import { Chart } from "./chart.tsx"
import { Card } from "./layout.tsx"
import { Empty, Loaded, Unanswered } from "./states.tsx"

/** From the bottom of a bar to its top. */
const LEVEL_COLOURS: Readonly<Record<string, string>> = {
  fatal: "bad",
  error: "bad",
  warn: "warn",
  info: "series-0",
  debug: "idle",
  trace: "idle",
  unknown: "idle",
}
const LEVELS = Object.keys(LEVEL_COLOURS)

interface HistogramProps {
  readonly of: SeriesReport
  readonly height?: number
  readonly onZoom?: (from: number, to: number) => void
}

export function Histogram({ of: { times, stepMs, series }, ...rest }: HistogramProps): VNode {
  const traces = series
    .map(({ labels: { level = "unknown" }, values }) => ({
      label: level,
      colour: LEVEL_COLOURS[level] ?? "idle",
      values,
    }))
    .sort((a, b) => LEVELS.indexOf(a.label) - LEVELS.indexOf(b.label))
  return <Chart label="Lines by level" times={times} traces={traces} barMs={stepMs} {...rest} />
}

/** How much was written lately, and the way to read it. */
export function OutputCard({
  query,
  isNarrowed,
}: {
  readonly query: string
  readonly isNarrowed?: boolean
}): VNode | null {
  const span = useSpan("15m")
  const { ns } = useParams()
  const search = { query, namespace: isNarrowed ? ns : undefined, ...span }
  const isAllowed = maySomewhere("get", "logs")
  const ask = isAllowed && span !== undefined && ((signal: AbortSignal) => observe.histogram({ ...search, signal }))
  const histogram = useAsk([search], ask, !span?.until && { everyMs: 10_000 })
  if (!ask) return null
  return (
    <Card title="Logs" aside={<a href={href("logs", { q: query, ns: search.namespace })}>Search these logs</a>}>
      <Loaded from={histogram}>
        {(report) => (
          <>
            <Unanswered nodes={report.unanswered} />
            {report.series.length > 0 ? (
              <Histogram of={report} />
            ) : (
              <Empty icon={ScrollText} title="Nothing was written in 15 minutes" />
            )}
          </>
        )}
      </Loaded>
    </Card>
  )
}
