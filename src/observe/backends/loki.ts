import { RE2JS } from "re2js"
import { isoTime } from "../../../domain/core/envelope.ts"
import { hasParser, isLineLabel, type Stage } from "../../../domain/logql/syntax.ts"
import type { LokiSettings } from "../../contract/observability.ts"
import type { FoundLine } from "../../contract/observe.ts"
import { Page } from "../page.ts"
import { OWNER, ownerOf, type Selection, type Stream } from "../plan.ts"
import type { Labels } from "../store/sieve.ts"
import { Totals } from "../totals.ts"
import { type Backend, call, Refusal } from "./backend.ts"

const CLUSTER = "rune_cluster"
/** Lines of different streams can share the cursor's nanosecond, and come again. */
const TIES_ALLOWED = 500

type LokiLabels = Readonly<Record<string, string>>
type Sample = readonly [seconds: number, value: string]

interface Answer<Item> {
  readonly data: { readonly result: readonly Item[] }
}

const quoted = (text: string): string => JSON.stringify(text)

/** The line's number fills the digits below the millisecond, since Loki takes equal lines of one time for one. */
const nanoseconds = (time: number, sequence = 0): string =>
  `${Math.max(0, time)}${String(sequence % 1_000_000).padStart(6, "0")}`

function textOf(stage: Stage): string {
  if (stage.type === "line") return `${stage.op} ${quoted(stage.value)}`
  if (stage.type === "parser") return `| ${stage.format} | drop __error__, __error_details__`
  if (stage.type === "text") return `| ${stage.label}${stage.op}${quoted(stage.value)}`
  return `| ${stage.label} ${stage.op} ${stage.value} | __error__=""`
}

function lineOf(stream: LokiLabels, [stamp = "", text = ""]: readonly string[], isParsed: boolean): FoundLine {
  const entries = Object.entries(stream)
  const labels = Object.fromEntries(entries.filter(([name]) => isLineLabel(name))) as Labels
  const fields = entries.filter(([name]) => !isLineLabel(name) && name !== OWNER && name !== CLUSTER)
  return {
    id: [stamp.padStart(20, "0"), labels.namespace, labels.instance, labels.stream].join("-"),
    time: isoTime(Number(stamp.slice(0, -6))),
    labels,
    text,
    ...(isParsed && { fields: Object.fromEntries(fields) }),
  }
}

export function lokiBackend({ url, tenantId }: LokiSettings, clusterId: string): Backend {
  const headers: Record<string, string> = tenantId ? { "x-scope-orgid": tenantId } : {}
  const endpoint = (name: string): URL => new URL(`${url.replace(/\/+$/, "")}/loki/api/v1/${name}`)

  /** A form, since a list of services may not fit in a URL. */
  const ask = async <Value>(name: string, form: Record<string, string>, signal: AbortSignal): Promise<Value> =>
    JSON.parse(await call(endpoint(name), { method: "POST", headers, body: new URLSearchParams(form), signal }))

  function selectorOf({ matchers, restrictions }: Selection): string {
    const listed = restrictions.map(({ label, values, isExclusion }) => ({
      label,
      op: isExclusion ? "!~" : "=~",
      value: values.map((value) => RE2JS.quote(value)).join("|"),
    }))
    const all = [{ label: CLUSTER, op: "=", value: clusterId }, ...listed, ...matchers]
    return `{${all.map(({ label, op, value }) => `${label}${op}${quoted(value)}`).join(", ")}}`
  }

  const queryOf = (selection: Selection): string => [selectorOf(selection), ...selection.stages.map(textOf)].join(" ")

  return {
    name: "loki",
    hasParsers: true,

    async write(lines, signal) {
      const streams = new Map<Labels, { stream: LokiLabels; values: string[][] }>()
      for (const { labels, time, sequence, text } of lines) {
        if (!streams.has(labels))
          streams.set(labels, { stream: { ...labels, [OWNER]: ownerOf(labels), [CLUSTER]: clusterId }, values: [] })
        streams.get(labels)?.values.push([nanoseconds(time, sequence), text])
      }
      const body = JSON.stringify({ streams: [...streams.values()] })
      const request = { method: "POST", headers: { ...headers, "content-type": "application/json" }, body, signal }
      return call(endpoint("push"), request).then(
        () => undefined,
        (error: unknown) => (error instanceof Refusal && error.status === 400 ? error.message : Promise.reject(error)),
      )
    },

    async lines(plan, signal) {
      const { cursor, isBackward } = plan
      let [start, end] = [BigInt(nanoseconds(plan.from)), BigInt(nanoseconds(plan.to))]
      const stamp = cursor === undefined ? undefined : BigInt(cursor.split("-", 1).join(""))
      if (stamp !== undefined && isBackward && stamp < end) end = stamp + 1n
      if (stamp !== undefined && !isBackward && stamp > start) start = stamp
      const form = {
        query: queryOf(plan),
        start: `${start}`,
        end: `${end}`,
        limit: `${plan.limit + TIES_ALLOWED}`,
        direction: isBackward ? "backward" : "forward",
      }
      const { data } = await ask<Answer<{ stream: LokiLabels; values: string[][] }>>("query_range", form, signal)
      const page = new Page(plan)
      for (const { stream, values } of data.result)
        for (const value of values) page.add(lineOf(stream, value, hasParser(plan)))
      return page.trim()
    },

    async series(plan, signal) {
      const { first, stepMs, points, rangeMs, by } = plan
      const measure = plan.sums === "lines" ? "count_over_time" : "bytes_over_time"
      const query = `sum${by.length > 0 ? ` by (${by.join(", ")}) ` : ""}(${measure}(${queryOf(plan)} [${rangeMs}ms]))`
      const range = { start: nanoseconds(first), end: nanoseconds(first + (points - 1) * stepMs), step: `${stepMs}ms` }
      type Samples = Answer<{ metric: LokiLabels; value: Sample; values?: readonly Sample[] }>
      const { data } = await (points === 1
        ? ask<Samples>("query", { query, time: range.start }, signal)
        : ask<Samples>("query_range", { query, ...range }, signal))
      const totals = new Totals(plan)
      for (const { metric, value, values = [value] } of data.result) {
        const sum = totals.of(by.map((name) => (Object.hasOwn(metric, name) ? String(metric[name]) : "")))
        for (const [seconds, amount] of values) {
          const at = Math.round((seconds * 1000 - first) / stepMs)
          sum?.addOver(at, at + 1, Number(amount))
        }
      }
      return totals.all()
    },

    async streams(selection, signal) {
      const form = {
        "match[]": selectorOf(selection),
        start: nanoseconds(selection.from),
        end: nanoseconds(selection.to),
      }
      return (await ask<{ readonly data?: readonly Stream[] }>("series", form, signal)).data ?? []
    },
  }
}
