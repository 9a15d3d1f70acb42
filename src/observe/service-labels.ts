import { keyOf } from "../../domain/core/envelope.ts"
import type { Labels } from "../../domain/core/fields.ts"
import { testOf } from "../../domain/logql/pattern.ts"
import { isLineLabel, type LineQuery, labelNameOf, type Matcher } from "../../domain/logql/syntax.ts"
import type { State } from "../../domain/state.ts"
import type { Reach, Span } from "../ports/logs.ts"
import { OWNER, type Restriction, type Selection } from "./plan.ts"

export const labelsOfService = (state: State, owner: string): Labels => state.services.get(owner)?.labels ?? {}

export const labelNamed = (labels: Labels, name: string): string =>
  Object.entries(labels).find(([key]) => labelNameOf(key) === name)?.[1] ?? ""

/** A service that has gone has no labels, so a matcher that takes an empty value lists those that it leaves out. */
function restrictionsOf(state: State, all: readonly Matcher[]): Restriction[] {
  const tests = all.filter(({ label }) => !isLineLabel(label)).map((one) => [one.label, testOf(one)] as const)
  if (tests.length === 0) return []
  const passes = (labels: Labels): boolean => tests.every(([name, test]) => test(labelNamed(labels, name)))
  const isExclusion = passes({})
  const values: string[] = []
  for (const service of state.services.values()) if (passes(service.labels) !== isExclusion) values.push(keyOf(service))
  return [{ label: OWNER, values, isExclusion }]
}

/** Lines carry no labels of their service. Those that it has now stand for all of its lines. */
export const selectionOf = ({ state, namespaces }: Reach, { matchers, stages }: LineQuery, span: Span): Selection => ({
  ...span,
  stages,
  matchers: matchers.filter(({ label }) => isLineLabel(label)),
  restrictions: [
    ...(namespaces ? [{ label: "namespace", values: namespaces, isExclusion: false } as const] : []),
    ...restrictionsOf(state, matchers),
  ],
})
