import type { Plural } from "../../../domain/kinds.ts"
import { age, sizeOf } from "../../client/columns.ts"

const NUMBER = new Intl.NumberFormat("en-US")
const COMPACT = new Intl.NumberFormat("en-US", { notation: "compact", maximumSignificantDigits: 3 })
const CLOCK = { hour: "2-digit", minute: "2-digit", second: "2-digit", hourCycle: "h23" } as const
const TIME = new Intl.DateTimeFormat("en-US", CLOCK)
const PRECISE = new Intl.DateTimeFormat("en-US", { ...CLOCK, fractionalSecondDigits: 3 })
const DATE = new Intl.DateTimeFormat("en-US", { month: "short", day: "numeric", ...CLOCK })

export const figure = (count: number): string => NUMBER.format(count)
export const compact = (count: number): string => COMPACT.format(count)
export const percent = (share: number): string => `${share < 10 ? Number(share.toFixed(1)) : Math.round(share)}%`
export const bytes = (count: number): string => `${sizeOf(count).replace(/[A-Z]i$|$/, " $&")}B`
export const several = (count: number, noun: string): string => `${figure(count)} ${noun}${count === 1 ? "" : "s"}`

export const clockOf = (time: string | number): string => TIME.format(new Date(time))
export const instantOf = (time: string): string => PRECISE.format(new Date(time))
export const dateOf = (time: string | number): string => DATE.format(new Date(time))
export const ago = (time: string, now: number): string => `${age({ createdAt: time }, now)} ago`

export const capitalised = (text: string): string =>
  text === "ok" ? "OK" : text.charAt(0).toUpperCase() + text.slice(1)

const TITLES: Partial<Record<Plural, string>> = {
  alertrules: "Alerts",
  appspecs: "App specs",
  functionruns: "Function runs",
  jobruns: "Job runs",
  jointokens: "Join tokens",
  savedviews: "Saved views",
  secretsengines: "Secrets engines",
  serviceaccounts: "Service accounts",
  storageclasses: "Storage classes",
}

export const titleOfKind = (plural: Plural): string => TITLES[plural] ?? capitalised(plural)
