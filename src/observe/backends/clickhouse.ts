import { isoTime } from "../../../domain/core/envelope.ts"
import { LINE_LABELS } from "../../../domain/logql/syntax.ts"
import type { ClickHouseSettings } from "../../contract/observability.ts"
import { Page } from "../page.ts"
import { idOfLine, type Stream, spanLeftOf } from "../plan.ts"
import type { Labels } from "../store/sieve.ts"
import { Totals } from "../totals.ts"
import { type Backend, call, Refusal } from "./backend.ts"
import { columnOf, lifetimeDefinition, literal, tableDefinition, whereOf } from "./clickhouse-sql.ts"

const MAX_STREAMS = 50_000
const MAX_SUMMED_ROWS = 50_000

/** Rune's DSNs name the native protocol's port, and Runelog speaks HTTP. */
function httpUrlOf(dsn: string): URL {
  const { protocol, port, searchParams } = new URL(dsn)
  const isSecure = protocol === "https:" || port === "9440" || searchParams.get("secure") === "true"
  const url = new URL(dsn.replace(/^\w+:/, isSecure ? "https:" : "http:"))
  if (protocol === "clickhouse:" && ["", "9000", "9440"].includes(port)) url.port = isSecure ? "8443" : "8123"
  return Object.assign(url, { pathname: "/", search: "" })
}

export function clickHouseBackend(
  settings: ClickHouseSettings,
  retentionDays: number,
  warn: (message: string) => void,
): Backend {
  const database = settings.database || new URL(settings.dsn).pathname.slice(1) || "runesight"
  // The runefile lets these names have only letters, digits and underscores.
  const table = `\`${database}\`.\`${settings.table || "logs"}\``
  const server = httpUrlOf(settings.dsn)
  let isReady = settings.autoMigrate === false

  const run = (sql: string, signal: AbortSignal, options: Record<string, string> = {}): Promise<string> =>
    call(new URL(`?${new URLSearchParams(options)}`, server), { method: "POST", body: sql, signal })

  async function migrate(signal: AbortSignal): Promise<void> {
    if (isReady) return
    await run(`CREATE DATABASE IF NOT EXISTS \`${database}\``, signal)
    await run(tableDefinition(table, settings), signal)
    // Every node does this as it starts, so it must not rewrite the table.
    const options = { materialize_ttl_after_modify: "0" }
    await run(lifetimeDefinition(table, settings, retentionDays), signal, options).catch((error: unknown) => {
      if (!(error instanceof Refusal)) throw error
      warn(`ClickHouse will not delete or move old lines, since it refused the table's TTL: ${error.message}`)
    })
    isReady = true
  }

  async function select<Row>(sql: string, signal: AbortSignal): Promise<readonly Row[]> {
    await migrate(signal)
    const options = { output_format_json_quote_64bit_integers: "0", wait_end_of_query: "1" }
    return JSON.parse(await run(`${sql} FORMAT JSON`, signal, options)).data
  }

  return {
    name: "clickhouse",
    hasParsers: false,

    async write(lines, signal) {
      await migrate(signal)
      const rows = lines.map(({ time, workloadId, sequence, labels, text }) => {
        const id = idOfLine(time, workloadId, sequence)
        return JSON.stringify({ day: isoTime(time).slice(0, 10), time_ms: time, id, ...labels, line: text })
      })
      await run(`INSERT INTO ${table} FORMAT JSONEachRow\n${rows.join("\n")}\n`, signal)
      return undefined
    },

    async lines(plan, signal) {
      const { cursor, isBackward, limit } = plan
      const beyond = cursor === undefined ? "" : ` AND id ${isBackward ? "<" : ">"} ${literal(cursor)}`
      const rows = await select<Labels & { id: string; time_ms: number; line: string }>(
        `SELECT id, time_ms, line, ${LINE_LABELS.join(", ")} FROM ${table} FINAL ` +
          `WHERE ${whereOf({ ...plan, ...spanLeftOf(plan) })}${beyond} ORDER BY id ${isBackward ? "DESC" : "ASC"} LIMIT ${limit + 1}`,
        signal,
      )
      const page = new Page(plan)
      for (const { id, time_ms, line, ...labels } of rows) page.add({ id, time: isoTime(time_ms), labels, text: line })
      return page.trim()
    },

    async series(plan, signal) {
      const { first, stepMs, rangeMs, by } = plan
      const pointAfter = (shiftMs: number): string => `floor((time_ms + (${shiftMs - first})) / ${stepMs}) + 1`
      const rows = await select<{ labels: string[]; low: number; high: number; amount: number }>(
        `SELECT [${["''", ...by.map(columnOf)].join(", ")}] AS labels, ${pointAfter(0)} AS low, ${pointAfter(rangeMs)} AS high, ` +
          `${plan.sums === "lines" ? "count()" : "sum(length(line))"} AS amount FROM ${table} FINAL ` +
          `WHERE ${whereOf(plan)} GROUP BY labels, low, high LIMIT ${MAX_SUMMED_ROWS}`,
        signal,
      )
      const totals = new Totals(plan)
      for (const { labels, low, high, amount } of rows) totals.of(labels.slice(1))?.addOver(low, high, amount)
      if (rows.length === MAX_SUMMED_ROWS && !totals.isOverLimit)
        throw new Error("the answer is too large: ask for fewer points or fewer series")
      return totals.all()
    },

    streams: (selection, signal) =>
      select<Stream>(
        `SELECT DISTINCT namespace, service, instance, node FROM ${table} WHERE ${whereOf(selection)} LIMIT ${MAX_STREAMS}`,
        signal,
      ),
  }
}
