import { LINE_LABELS, type Matcher, type Stage } from "../../../domain/logql/syntax.ts"
import type { ClickHouseSettings } from "../../contract/observability.ts"
import { OWNER, type Selection } from "../plan.ts"

/** Each byte that is not a letter or a digit is escaped, so that no text can end its string. */
export const literal = (text: string): string =>
  `'${text.replace(/[^A-Za-z0-9]+/g, (run) => Buffer.from(run).toString("hex").replace(/../g, "\\x$&"))}'`

const COLUMNS = new Map<string, string>([
  ...LINE_LABELS.map((name) => [name, name] as const),
  [OWNER, "concat(namespace, '/', service)"],
])

/** A user's label never becomes a name in SQL. */
export const columnOf = (label: string): string => COLUMNS.get(label) ?? "''"

function matching({ label, op, value }: Matcher): string {
  if (op === "=" || op === "!=") return `${columnOf(label)} ${op} ${literal(value)}`
  return `${op === "!~" ? "NOT " : ""}match(${columnOf(label)}, ${literal(`^(?:${value})$`)})`
}

function conditionOf(stage: Stage): string {
  switch (stage.type) {
    case "line": {
      const found = stage.op.endsWith("~") ? "match" : "position"
      const test = stage.value === "" ? "1" : `${found}(line, ${literal(stage.value)})`
      return `${test} ${stage.op.startsWith("|") ? ">" : "="} 0`
    }
    case "text":
      return matching(stage)
    case "number":
      return `toFloat64OrNull(${columnOf(stage.label)}) ${stage.op} ${stage.value}`
    case "parser":
      return "0"
  }
}

export const whereOf = ({ from, to, restrictions, matchers, stages }: Selection): string =>
  [
    `day >= toDate(toDateTime(${Math.floor(Math.max(0, from) / 1000)}), 'UTC')`,
    `time_ms >= ${Math.max(0, from)} AND time_ms < ${Math.max(0, to)}`,
    ...restrictions.map(
      ({ label, values, isExclusion }) =>
        `${columnOf(label)} ${isExclusion ? "NOT IN" : "IN"} (${["", ...values].map(literal).join(", ")})`,
    ),
    ...matchers.map(matching),
    ...stages.map(conditionOf),
  ]
    .map((condition) => `(${condition})`)
    .join(" AND ")

/** A line that is inserted again has the same key, and replaces itself. */
export const tableDefinition = (table: string, { storagePolicy }: ClickHouseSettings): string =>
  `CREATE TABLE IF NOT EXISTS ${table} (day Date, time_ms Int64, id String, namespace String, service String, ` +
  "instance String, node String, level String, stream String, line String) ENGINE = ReplacingMergeTree " +
  `PARTITION BY day ORDER BY (namespace, service, time_ms, id)${storagePolicy ? ` SETTINGS storage_policy = ${literal(storagePolicy)}` : ""}`

/** A day's lines go together, once the last of them is old enough. */
export function lifetimeDefinition(table: string, settings: ClickHouseSettings, retentionDays: number): string {
  const { storagePolicy, hotDays, s3Volume = "s3" } = settings
  const move = storagePolicy && hotDays ? `day + INTERVAL ${hotDays + 1} DAY TO VOLUME ${literal(s3Volume)}, ` : ""
  return `ALTER TABLE ${table} MODIFY TTL ${move}day + INTERVAL ${retentionDays + 1} DAY DELETE`
}
