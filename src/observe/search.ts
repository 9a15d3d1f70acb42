import * as Result from "effect/Result"
import { hasParser, isLineLabel, LINE_LABELS, labelNameOf } from "../../domain/logql/syntax.ts"
import type { Link } from "../ports/link.ts"
import type { Observatory } from "../ports/logs.ts"
import type { Backend } from "./backends/backend.ts"
import { inquire } from "./inquiry.ts"
import { Page } from "./page.ts"
import { MAX_SERIES, OWNER, ownerOf } from "./plan.ts"
import { labelNamed, labelsOfService, selectionOf } from "./service-labels.ts"
import { LEVELS } from "./store/level.ts"
import { Totals } from "./totals.ts"

const MAX_LABEL_VALUES = 1_000
const LACKS_PARSERS = Result.fail("uses | json or | logfmt, which the ClickHouse back end lacks")
const TOO_MANY_SERIES = Result.fail(`is over the limit of ${MAX_SERIES} series: sum by fewer labels, or select less`)

export type Search = Pick<Observatory, "lines" | "series" | "labels">

/** Searches the whole cluster's output, and merges the answers. */
export function makeSearch(link: Link["Service"], backend: Backend | undefined): Search {
  const sources = { link, backend }
  const canParse = backend?.hasParsers ?? true

  return {
    async lines(reach, query, span, paging) {
      if (hasParser(query) && !canParse) return LACKS_PARSERS
      const page = new Page(paging)
      const plan = { ...selectionOf(reach, query, span), ...paging }
      const unanswered = await inquire(sources, reach, { name: "lines", plan }, (found) => page.merge(found))
      const { lines: items, hasMore } = page.trim()
      return Result.succeed({ items, ...(hasMore && { next: items.at(-1)?.id }), unanswered })
    },

    async series(reach, query, grid) {
      if (hasParser(query) && !canParse) return LACKS_PARSERS
      const { measure, rangeMs, by: names = LINE_LABELS } = query
      const { first, stepMs, points } = grid
      const isOfService = (name: string): boolean => !isLineLabel(name) && !hasParser(query)
      const by = [...new Set(names.map((name) => (isOfService(name) ? OWNER : name)))]
      const selection = selectionOf(reach, query, { from: first - rangeMs, to: first + (points - 1) * stepMs })
      const plan = {
        ...selection,
        ...grid,
        rangeMs,
        by,
        sums: measure === "bytes_over_time" ? "bytes" : "lines",
      } as const
      const totals = new Totals(plan)
      let wasCut = false
      const unanswered = await inquire(sources, reach, { name: "series", plan }, (answer) => {
        wasCut ||= answer.length > MAX_SERIES
        for (const { group, values } of answer) {
          const given = (name: string): string => group[by.indexOf(name)] ?? ""
          const ofService = (name: string): string => labelNamed(labelsOfService(reach.state, given(OWNER)), name)
          totals.merge({ group: names.map((name) => (isOfService(name) ? ofService(name) : given(name))), values })
        }
      })
      if (wasCut || totals.isOverLimit) return TOO_MANY_SERIES
      const series = totals.all().map(({ group, values }) => ({
        labels: Object.fromEntries(names.flatMap((name, at) => (group[at] ? [[name, group[at]]] : []))),
        values: measure === "rate" ? values.map((count) => count / (rangeMs / 1000)) : values,
      }))
      const times = Array.from({ length: points }, (_, at) => first + at * stepMs)
      return Result.succeed({ times, stepMs, series, unanswered })
    },

    async labels(reach, { matchers }, span) {
      const values = new Map<string, Set<string>>(LINE_LABELS.map((name) => [name, new Set()]))
      const note = (name: string, value: string): void => {
        const known = values.get(name) ?? new Set()
        if (known.size < MAX_LABEL_VALUES) values.set(name, known.add(value))
      }
      const owners = new Set<string>()
      const plan = selectionOf(reach, { matchers, stages: [] }, span)
      const unanswered = await inquire(sources, reach, { name: "streams", plan }, (streams) => {
        for (const stream of streams) {
          for (const name of ["namespace", "service", "instance", "node"] as const) note(name, stream[name])
          owners.add(ownerOf(stream))
        }
      })
      for (const owner of owners)
        for (const [key, value] of Object.entries(labelsOfService(reach.state, owner)))
          if (!isLineLabel(key)) note(labelNameOf(key), value)
      const found = Object.fromEntries(Array.from(values, ([name, known]) => [name, [...known].sort()]))
      return Result.succeed({
        labels: { ...found, level: LEVELS.toSorted(), stream: ["stderr", "stdout"] },
        unanswered,
      })
    },
  }
}
