const ZONED_TIME = /^(\d{4}-\d\d-\d\d)T\d\d:\d\d(?::\d\d(?:\.\d+)?)?(?:Z|[+-]\d\d:\d\d)$/

/** Of `2030-01-31`. `Date` would take the 30th of February for a day in March. */
export const isDay = (day: string): boolean => new Date(day).getUTCDate() === Number(day.slice(-2))

/** A time with its zone, such as `2030-01-31T09:30:00Z`. */
export function isTime(text: string): boolean {
  const day = ZONED_TIME.exec(text)?.[1]
  return day !== undefined && isDay(day) && !Number.isNaN(Date.parse(text))
}
