import { escaped, quoted } from "../../contract/hcl.ts"
import type { Pieces } from "./containers.ts"

/** HCL that is written as it is. */
export class Code {
  constructor(readonly text: string) {}
}

export const template = (pieces: Pieces): Code =>
  new Code(
    `"${pieces.map((piece) => (typeof piece === "string" ? escaped(piece) : `\${var.${piece.variable}}`)).join("")}"`,
  )

function expressionOf(value: unknown): string {
  if (value instanceof Code) return value.text
  if (typeof value === "string") return quoted(value)
  if (typeof value !== "object" || value === null) return String(value)
  if (!Array.isArray(value))
    return `{\n${indented(Object.entries(value).map(([key, inner]) => `${quoted(key)} = ${expressionOf(inner)}`))}\n}`
  const items = value.map(expressionOf)
  return items.join(", ").length < 80 ? `[${items.join(", ")}]` : `[\n${indented(items.map((item) => `${item},`))}\n]`
}

const indented = (lines: readonly string[]): string => lines.join("\n").replace(/^(?=.)/gm, "  ")

/** An attribute that is undefined is left out. */
export function block(heading: string, attributes: object, ...blocks: readonly string[]): string {
  const lines = Object.entries(attributes).flatMap(([name, value]) =>
    value === undefined ? [] : `${name} = ${expressionOf(value)}`,
  )
  return `${heading} {\n${indented([...lines, ...blocks])}\n}`
}

export const secretVariable = (name: string): string =>
  block(`variable "${name}"`, { type: new Code("string"), sensitive: true, nullable: false })

export const fileOf = (...blocks: readonly string[]): string => `${blocks.join("\n\n")}\n`
