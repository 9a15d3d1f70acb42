import type * as SchemaAST from "effect/SchemaAST"
import { REDACTED } from "../../domain/core/fields.ts"

const SUBSTITUTION = /\$\$\{|\$\{(?:([A-Za-z_]\w*)\})?/g

export const UNSET = "which is not set"

export const isSensitive = (ast: SchemaAST.AST | undefined): boolean => ast?.annotations?.sensitive === true

/** Fills in `${VAR}` from the environment. A complaint names an unset variable, and nothing else of the text. */
export function expanded(text: string, complain: (message: string) => void): string {
  if (/^\$[A-Za-z_]\w*$/.test(text))
    complain(`is only a $NAME; write \${NAME} for the variable's value, or put that very text in base64`)
  return text.replace(SUBSTITUTION, (found, name: string | undefined) => {
    if (found === "$${") return "${"
    const value = name !== undefined && Object.hasOwn(process.env, name) ? process.env[name] : undefined
    if (value === undefined)
      complain(name ? `uses the variable ${name}, ${UNSET}` : `has a \${ that starts no \${NAME}; write $\${ for it`)
    return value ?? ""
  })
}

/** A decoded value to show, with a mark in place of whatever its schema calls sensitive. */
export function redacted(value: unknown, ast: SchemaAST.AST | undefined): unknown {
  if (isSensitive(ast)) return REDACTED
  if (ast?._tag !== "Objects" || typeof value !== "object" || value === null) return value
  const astOf = (key: string): SchemaAST.AST | undefined =>
    (ast.propertySignatures.find(({ name }) => name === key) ?? ast.indexSignatures[0])?.type
  return Object.fromEntries(Object.entries(value).map(([key, inner]) => [key, redacted(inner, astOf(key))]))
}
