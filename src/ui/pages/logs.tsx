import { Bookmark, Radio, Search } from "lucide"
import type { VNode } from "preact"
import { useLayoutEffect, useRef, useState } from "preact/hooks"
import { isoTime } from "../../../domain/core/envelope.ts"
import { isProblem } from "../../client/error.ts"
import type { LogScope, SeriesReport } from "../../contract/observe.ts"
import { observe, submit } from "../data/api.ts"
import { useAsk } from "../data/ask.ts"
import { useRows } from "../data/live.ts"
import { amend, go, hrefHere, useParams } from "../data/place.ts"
import { isCounting, queryFrom, selects, toggled } from "../data/query-text.ts"
import { may, maySomewhere } from "../data/session.ts"
import { useSpan } from "../data/span.ts"
import { capitalised, dateOf } from "../data/words.ts"
import { Action, Form } from "../parts/action.tsx"
import { Chart } from "../parts/chart.tsx"
import { Icon } from "../parts/icon.tsx"
import { Card, Choice, Page } from "../parts/layout.tsx"
import { Histogram } from "../parts/output.tsx"
import { Empty, Loaded, Notice, Unanswered } from "../parts/states.tsx"
import { LogLines } from "./log-lines.tsx"

const RANGES = ["5m", "15m", "1h", "6h", "24h", "7d"]
const FACETS = ["level", "service", "node"]
const MAX_FACET_VALUES = 30
const MAX_CHARTED_SERIES = 12
const SERIES_COLOURS = 6

const zoom = (from: number, to: number): void =>
  go(hrefHere({ from: `${Math.floor(from)}`, to: `${Math.ceil(to)}`, tail: undefined }))

function Views(): VNode | null {
  const views = useRows("savedviews").value?.toSorted((a, b) => Number(b.pinned ?? 0) - Number(a.pinned ?? 0))
  return views?.length ? (
    <section>
      <span class="label">Saved views</span>
      {views.map(({ name, logql, range, description }) => (
        <a key={name} href={hrefHere({ q: logql, range, from: undefined, to: undefined })} title={description}>
          {name}
        </a>
      ))}
    </section>
  ) : null
}

function Facets({ scope: { query, ...scope } }: { readonly scope: LogScope }): VNode {
  const labels = useAsk([scope], (signal) => observe.labels({ ...scope, signal })).value?.labels ?? {}
  return (
    <nav class="facets" aria-label="Labels">
      {maySomewhere("list", "savedviews") && <Views />}
      {FACETS.filter((label) => labels[label]?.length).map((label) => (
        <section key={label}>
          <span class="label">{capitalised(label)}</span>
          {labels[label]?.slice(0, MAX_FACET_VALUES).map((value) => (
            <a
              key={value}
              href={hrefHere({ q: toggled(query, label, value) })}
              aria-current={selects(query, label, value)}
            >
              {value}
            </a>
          ))}
        </section>
      ))}
    </nav>
  )
}

function Counts({ of: { times, series } }: { readonly of: SeriesReport }): VNode {
  if (series.length === 0) return <Empty title="No line matches" />
  const peakOf = ({ values }: (typeof series)[number]): number => Math.max(...values)
  const traces = series
    .toSorted((a, b) => peakOf(b) - peakOf(a))
    .slice(0, MAX_CHARTED_SERIES)
    .map(({ labels, values }, at) => ({
      label: Object.values(labels).join(" ") || "all",
      colour: `series-${at % SERIES_COLOURS}`,
      values,
    }))
  return (
    <>
      {series.length > traces.length && (
        <Notice tone="busy">
          These are the {traces.length} highest of {series.length} series.
        </Notice>
      )}
      <Chart label="Counts" times={times} traces={traces} height={320} onZoom={zoom} />
    </>
  )
}

function Results({ scope, isTailing }: { readonly scope: LogScope; readonly isTailing: boolean }): VNode {
  const [counts, refresh] = [isCounting(scope.query), isTailing && { everyMs: 2_000 }]
  const report = useAsk(
    [scope],
    (signal) => (counts ? observe.series({ ...scope, signal }) : observe.histogram({ ...scope, buckets: 90, signal })),
    refresh,
  )
  if (isProblem(report.error, "Invalid")) return <Notice tone="bad">{report.error.message}</Notice>
  return (
    <>
      {(counts || report.value?.series.length !== 0) && (
        <Card>
          {counts && <Unanswered nodes={report.value?.unanswered} />}
          <Loaded from={report}>
            {(value) => (counts ? <Counts of={value} /> : <Histogram of={value} height={110} onZoom={zoom} />)}
          </Loaded>
        </Card>
      )}
      {!counts && (
        <Card class="fills lines">
          <LogLines scope={scope} refresh={refresh} />
        </Card>
      )}
    </>
  )
}

function SaveView({ logql, range }: { readonly logql: string; readonly range: string }): VNode {
  async function save(fields: FormData): Promise<string> {
    const name = `${fields.get("name")}`
    await submit({ type: "ApplySavedView", spec: { name, logql, range }, ifGeneration: 0 })
    return `The view ${name} is saved.`
  }
  return (
    <Action label="Save view" icon={Bookmark} title="Save this view" isAllowed={may("create", "savedviews")}>
      {(close) => (
        <Form verb="Save" perform={save} close={close}>
          <label>
            Name
            <input name="name" required autofocus />
          </label>
          <p class="muted">Everybody who may read saved views sees it.</p>
        </Form>
      )}
    </Action>
  )
}

export function Logs(): VNode {
  const { q: query = "{}", range = "15m", ns: namespace, from, to, tail } = useParams()
  const [asked, setAsked] = useState(0)
  const field = useRef<HTMLInputElement>(null)
  useLayoutEffect(() => {
    if (field.current) field.current.value = query === "{}" ? "" : query
  }, [query])
  const sliding = useSpan(range)
  const isZoomed = Number(from) > 0 && Number(to) > Number(from) && Number(to) < 1e14
  const span = isZoomed ? { since: isoTime(Number(from)), until: isoTime(Number(to)) } : sliding
  const isTailing = tail !== undefined && !span?.until
  const ranges = [...new Set([...RANGES, range])].map((one) => [one, `Last ${one}`] as const)
  const zoomed = isZoomed ? [["", `${dateOf(Number(from))} to ${dateOf(Number(to))}`] as const] : []
  return (
    <Page title="Logs" actions={<SaveView logql={query} range={range} />} fills>
      <form
        class="row toolbar"
        onSubmit={(event) => {
          event.preventDefault()
          go(hrefHere({ q: queryFrom(`${new FormData(event.currentTarget).get("query")}`) }))
          setAsked(asked + 1)
        }}
      >
        <label class="search query">
          <Icon of={Search} />
          <input
            ref={field}
            name="query"
            aria-label="Query"
            placeholder={'Some words, or LogQL: {service="web"} |= "timeout"'}
            autocomplete="off"
            spellcheck={false}
          />
          <kbd>/</kbd>
        </label>
        <Choice
          label="Span of time"
          value={isZoomed ? "" : range}
          options={[...zoomed, ...ranges]}
          onChoose={(range) => amend({ range, from: undefined, to: undefined })}
        />
        <button
          type="button"
          class="button"
          aria-pressed={isTailing}
          disabled={span?.until !== undefined}
          onClick={() => amend({ tail: isTailing ? undefined : "on" })}
        >
          <Icon of={Radio} /> Follow
        </button>
        <button type="submit" class="button solid">
          Search
        </button>
      </form>
      {span ? (
        <div class="explorer">
          <Facets scope={{ query, namespace, ...span }} />
          <div class="stack">
            <Results
              key={`${isCounting(query)} ${asked}`}
              scope={{ query, namespace, ...span }}
              isTailing={isTailing}
            />
          </div>
        </div>
      ) : (
        <Empty title="The time of this entry is not known">
          Logs of the past need the right to read the audit trail.
        </Empty>
      )}
    </Page>
  )
}
