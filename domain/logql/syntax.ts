/** Every line has these labels. Any other in a selector is one of its service's. */
export const LINE_LABELS = ["namespace", "service", "instance", "node", "level", "stream"] as const
export type LineLabel = (typeof LINE_LABELS)[number]

export const isLineLabel = (name: string): name is LineLabel => (LINE_LABELS as readonly string[]).includes(name)

export const COMPARISONS = [">", ">=", "<", "<=", "=="] as const
export type Comparison = (typeof COMPARISONS)[number]

export function compares(left: number, op: Comparison, right: number): boolean {
  if (left === right) return op.endsWith("=")
  return left > right ? op.startsWith(">") : left < right && op.startsWith("<")
}

/** An expression must match the whole value. A label that is missing is empty. */
export interface Matcher {
  readonly label: string
  readonly op: "=" | "!=" | "=~" | "!~"
  readonly value: string
}

export type Stage =
  | { readonly type: "line"; readonly op: "|=" | "!=" | "|~" | "!~"; readonly value: string }
  | { readonly type: "parser"; readonly format: "json" | "logfmt" }
  | ({ readonly type: "text" } & Matcher)
  | { readonly type: "number"; readonly label: string; readonly op: Comparison | "!="; readonly value: number }

export interface LineQuery {
  readonly matchers: readonly Matcher[]
  readonly stages: readonly Stage[]
}

export const MEASURES = ["count_over_time", "rate", "bytes_over_time"] as const

export interface MetricQuery extends LineQuery {
  readonly measure: (typeof MEASURES)[number]
  readonly rangeMs: number
  /** The labels of `sum by`. Without a sum, each set of labels has its own series. */
  readonly by?: readonly string[]
}

export type Query = LineQuery | MetricQuery

export const isMetric = (query: Query): query is MetricQuery => "measure" in query

export const hasParser = ({ stages }: Pick<LineQuery, "stages">): boolean =>
  stages.some(({ type }) => type === "parser")

/** The name by which a query knows a service's label or a parsed field. Link would call a `toJSON`, so that gets a mark. */
export const labelNameOf = (key: string): string => key.replace(/\W/g, "_").replace(/^(?=\d|toJSON$)/, "_")
