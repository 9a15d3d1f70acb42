import { RE2JS } from "re2js"
import { testOf } from "../../../domain/logql/pattern.ts"
import { compares, type LineLabel, type Stage } from "../../../domain/logql/syntax.ts"
import type { Origin } from "../../ports/logs.ts"
import { OWNER, ownerOf, type Selection } from "../plan.ts"
import { type Fields, PARSERS } from "./fields.ts"
import { type Frame, SORTS } from "./frame.ts"

export type Labels = Readonly<Record<LineLabel, string>>

/** A parsed field hides a label of its name. */
export function lookUp(name: string, labels: Labels, fields?: Fields): string {
  if (name === OWNER) return ownerOf(labels)
  return fields?.get(name) ?? (Object.hasOwn(labels, name) ? labels[name as LineLabel] : "")
}

type Step = (text: string, labels: Labels, fields: Fields) => boolean

function stepOf(stage: Stage): Step {
  switch (stage.type) {
    case "line": {
      const { op, value } = stage
      const expression = op.endsWith("~") ? RE2JS.compile(value) : undefined
      return (text) => (expression ? expression.test(text) : text.includes(value)) === op.startsWith("|")
    }
    case "parser":
      return (text, _, fields) => {
        PARSERS[stage.format](text, fields)
        return true
      }
    case "text": {
      const test = testOf(stage)
      return (_, labels, fields) => test(lookUp(stage.label, labels, fields))
    }
    case "number":
      return (_, labels, fields) => {
        const value = Number(lookUp(stage.label, labels, fields).trim() || Number.NaN)
        return stage.op === "!="
          ? Number.isFinite(value) && value !== stage.value
          : compares(value, stage.op, stage.value)
      }
  }
}

const needleIn = (stage: Stage): string =>
  stage.type === "line" && stage.op === "|=" && !stage.value.includes("\n") ? stage.value : ""

/** A selection, compiled: labels first, then one piece of text sought in whole frames, then the rest line by line. */
export class Sieve {
  readonly steps: readonly Step[]
  private readonly needle: Buffer
  private readonly tests: readonly (readonly [string, (value: string) => boolean])[]

  constructor(
    { matchers, restrictions, stages }: Selection,
    private readonly node: string,
  ) {
    const [longest] = stages.filter(needleIn).sort((a, b) => needleIn(b).length - needleIn(a).length)
    this.needle = Buffer.from(longest ? needleIn(longest) : "")
    this.steps = stages.filter((stage) => stage !== longest).map(stepOf)
    this.tests = [
      ...restrictions.map(({ label, values, isExclusion }) => {
        const listed = new Set(values)
        return [label, (value: string) => listed.has(value) !== isExclusion] as const
      }),
      ...matchers.map((matcher) => [matcher.label, testOf(matcher)] as const),
    ]
  }

  /** By sort, the labels of a workload's lines if they are selected. */
  labelsOf({ namespace, service, instance }: Origin): readonly (Labels | undefined)[] {
    const common = { namespace, service, instance, node: this.node, level: "", stream: "" }
    const passes = (labels: Labels, isOfSort: boolean): boolean =>
      this.tests.every(
        ([name, test]) => (name === "level" || name === "stream") !== isOfSort || test(lookUp(name, labels)),
      )
    if (!passes(common, false)) return []
    return SORTS.map((sort) => ({ ...common, ...sort })).map((labels) => (passes(labels, true) ? labels : undefined))
  }

  /** The lines from `first` up to `end` that hold the needle, or nothing if there is none to look for. */
  candidatesIn(frame: Frame, first: number, end: number): readonly number[] | undefined {
    if (this.needle.length === 0) return undefined
    const found: number[] = []
    for (let line = first; line < end; line++) {
      const at = frame.text.indexOf(this.needle, frame.startOf(line))
      if (at < 0) break
      if (at >= frame.startOf(line + 1)) line = frame.firstThat((other) => frame.startOf(other + 1) > at, line)
      if (line < end) found.push(line)
    }
    return found
  }
}
