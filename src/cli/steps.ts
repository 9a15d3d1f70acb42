import { titleOf } from "../../domain/core/title.ts"
import { quoted } from "../../domain/history/fields.ts"
import type { FieldChange } from "../../domain/history/model.ts"
import type { Step } from "../../domain/release/model.ts"
import { printable } from "./output.ts"

export function lineOfField({ path, before, after }: FieldChange): string {
  const field = path.join(".")
  if (before === undefined) return `    + ${field}: ${quoted(after)}`
  return after === undefined
    ? `    - ${field}: ${quoted(before)}`
    : `    ~ ${field}: ${quoted(before)} -> ${quoted(after)}`
}

/** `asides` are by title. */
export const textOfSteps = (steps: readonly Step[], asides: ReadonlyMap<string, string> = new Map()): string =>
  steps
    .flatMap((step) => {
      const aside = [step.reason, asides.get(titleOf(step))].filter(Boolean).join(" ")
      return [`${step.action.padEnd(9)} ${titleOf(step)}${aside && ` (${aside})`}`, ...step.fields.map(lineOfField)]
    })
    .map(printable)
    .join("\n")
