import { labelNameOf } from "../../../domain/logql/syntax.ts"

export type Fields = Map<string, string>

/** Every attempt consumes what it looked at, so that no line makes it slow. */
const PAIR = /([^\s="]+)(?:=(?:"((?:[^"\\]|\\.)*)"?|(\S*)))?/g

function jsonIn(text: string): unknown {
  try {
    return JSON.parse(text)
  } catch {
    return undefined
  }
}

/** Each adds what it finds, and nothing for a line of another format. */
export const PARSERS: Readonly<Record<"json" | "logfmt", (text: string, fields: Fields) => void>> = {
  json(text, fields) {
    const object = /^\s*\{/.test(text) ? jsonIn(text) : undefined
    for (const [key, value] of Object.entries(object ?? {}))
      if (typeof value !== "object") fields.set(labelNameOf(key), String(value))
  },
  logfmt(text, fields) {
    for (const [, key = "", quoted, bare] of text.matchAll(PAIR)) {
      const value = quoted?.includes("\\") ? String(jsonIn(`"${quoted}"`) ?? quoted) : (quoted ?? bare)
      if (value !== undefined) fields.set(labelNameOf(key), value)
    }
  },
}
