import { InvalidArgumentError, Option } from "commander"
import { parseDuration } from "../../domain/core/duration.ts"
import { isDay } from "../../domain/core/time.ts"
import type { Point } from "../client/index.ts"

const DATE = /^(\d{4}-\d\d-\d\d)(?:[T ](\d\d:\d\d(?::\d\d(?:\.\d+)?)?) ?(Z|[+-]\d\d:\d\d)?)?$/i

function timeOf(text: string): number {
  const [, day, clock = "00:00", zone = ""] = DATE.exec(text) ?? []
  if (day !== undefined) return isDay(day) ? Date.parse(`${day}T${clock}${zone.toUpperCase()}`) : Number.NaN
  return Date.now() - (text === "now" ? 0 : (parseDuration(text.replace(/ *ago$/, "")) ?? Number.NaN))
}

/** An index, `10m ago`, or a date and time, which is local unless it has a zone. */
export function point(text: string): Point {
  if (/^\d{1,15}$/.test(text)) return Number(text)
  const time = timeOf(text)
  if (!(time >= 0))
    throw new InvalidArgumentError('It must be an index, a time such as 2030-01-31T09:30:00Z, or "10m ago".')
  return new Date(time).toISOString()
}

export const pointFlag = (name: string, description: string): Option =>
  new Option(`--${name} <index|time>`, description).argParser(point)

export const atFlag = (): Option => pointFlag("at", 'read the past: at an index, a time, or such as "10m ago"')
