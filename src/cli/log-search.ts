import { setTimeout as sleep } from "node:timers/promises"
import * as Result from "effect/Result"
import { explainQueryError, parseQuery } from "../../domain/logql/parse.ts"
import { isMetric } from "../../domain/logql/syntax.ts"
import type { Client, FoundLine, LineSearch, LogScope, Unheard } from "../client/index.ts"
import { MAX_PAGE_LINES } from "../contract/observe.ts"
import { EXIT, Failure, misuse } from "./failure.ts"
import { type Format, note, pour, print, printData } from "./output.ts"
import { clientFor, type SessionOptions } from "./session.ts"
import { table } from "./table.ts"

const FOLLOW_EVERY_MS = 500
/** Following keeps this far behind, so that every node's lines have been stored. */
const FOLLOW_LAG = "2s"
const FOLLOWED_LINES = 10

export interface SearchOptions extends SessionOptions, Partial<LogScope> {
  readonly output: Format
  readonly view?: string
  readonly save?: string
  readonly step?: number
  readonly tail?: number
  readonly follow?: boolean
}

/** Tells of each node once, as soon as it is missed. */
class Missed extends Set<string> {
  tell(unanswered: readonly Unheard[]): void {
    for (const { node, reason } of unanswered)
      if (this.size < this.add(node).size) note(`Warning: the lines of ${node} are missing: ${reason}.`)
  }
}

function isMetricQuery(query: string): boolean {
  const parsed = Result.getOrThrowWith(parseQuery(query), (error) => {
    const pointer = `  ${query.split("\n")[error.line - 1]?.replaceAll("\t", " ")}\n  ${"^".padStart(error.column)}`
    return new Failure(`The query ${explainQueryError(error)}\n${pointer}`, EXIT.invalid)
  })
  return isMetric(parsed)
}

async function printSeries(client: Client, scope: LogScope, options: SearchOptions, missed: Missed): Promise<void> {
  if (options.follow || options.tail !== undefined)
    throw misuse("--follow and --tail are for queries that select lines.")
  const report = await client.observe.series({ ...scope, step: options.step ? `${options.step}ms` : undefined })
  missed.tell(report.unanswered)
  if (options.output === "json") return printData(report, "json")
  const rows = report.series.flatMap(({ labels, values }) => {
    const pairs = Object.entries(labels).map(([name, value]) => `${name}=${JSON.stringify(value)}`)
    return values.map((value, at) => ({ series: `{${pairs.join(", ")}}`, time: report.times[at] ?? 0, value }))
  })
  print(
    table<(typeof rows)[number]>(
      [
        ["SERIES", ({ series }) => series],
        ["TIME", ({ time }) => new Date(time).toISOString()],
        ["VALUE", ({ value }) => Number(value.toFixed(6))],
      ],
      rows,
    ),
  )
}

async function* linesOf(
  client: Client,
  scope: LogScope,
  options: SearchOptions,
  missed: Missed,
): AsyncIterable<readonly FoundLine[]> {
  const { follow, tail = follow && !scope.since ? FOLLOWED_LINES : undefined } = options
  async function* pages(search: LineSearch, count = Number.POSITIVE_INFINITY): AsyncIterable<readonly FoundLine[]> {
    for (let [left, cursor] = [count, search.cursor]; left > 0; ) {
      const page = await client.observe.search({ ...search, cursor, limit: Math.min(left, MAX_PAGE_LINES) })
      missed.tell(page.unanswered)
      yield page.items
      left = page.next ? left - page.items.length : 0
      cursor = page.next
    }
  }
  // Without a fixed end, paging would never catch up with a busy workload.
  const bounded = { ...scope, until: follow ? FOLLOW_LAG : (scope.until ?? new Date(Date.now() + 1).toISOString()) }
  let cursor: string | undefined
  if (tail !== undefined) {
    const newest: FoundLine[] = []
    for await (const page of pages(bounded, Math.max(1, tail))) newest.push(...page)
    cursor = newest[0]?.id
    yield newest.slice(0, tail).reverse()
    if (!follow) return
  }
  do {
    for await (const page of pages({ ...bounded, direction: "forward", cursor })) {
      cursor = page.at(-1)?.id ?? cursor
      yield page
    }
  } while (follow && (await sleep(FOLLOW_EVERY_MS, true)))
}

/** `rune logs` with `--query` or `--view`. */
export async function searchLogs(options: SearchOptions, format: (line: FoundLine) => string): Promise<void> {
  const client = await clientFor(options)
  const view = options.view === undefined ? undefined : await client.get("savedviews", options.view)
  const { query = view?.logql ?? "", namespace, since = view?.range, until, save } = options
  const [scope, missed, isSeries] = [{ query, namespace, since, until }, new Missed(), isMetricQuery(query)]
  if (save !== undefined) {
    const minutes = options.since && Math.round((Date.now() - Date.parse(options.since)) / 60_000)
    await client.apply("savedviews", { name: save, logql: query, range: minutes ? `${minutes}m` : view?.range })
    note(`savedview ${save} saved`)
  }
  if (isSeries) await printSeries(client, scope, options, missed)
  else if (options.step) throw misuse("--step is for queries that count lines.")
  else
    for await (const lines of linesOf(client, scope, options, missed))
      await pour(lines.map((line) => `${options.output === "json" ? JSON.stringify(line) : format(line)}\n`).join(""))
  if (missed.size > 0) throw new Failure(`The answer lacks the lines of ${[...missed].join(", ")}.`, EXIT.timeout)
}
