import * as Schema from "effect/Schema"

const NUMBER = String.raw`(0|[1-9]\d{0,8})`
const WORDS = String.raw`[0-9A-Za-z-]+(\.[0-9A-Za-z-]+)*`
const FULL = String.raw`${NUMBER}\.${NUMBER}\.${NUMBER}(-${WORDS})?(\+${WORDS})?`

export const PackageVersion = Schema.String.check(
  Schema.isPattern(new RegExp(`^(?=.{1,64}$)${FULL}$`), { message: "must be a version, such as 1.4.0 or 1.4.0-rc1" }),
)

export const WantedVersion = Schema.String.check(
  Schema.isPattern(new RegExp(String.raw`^(?=.{0,64}$)(|${NUMBER}(\.${NUMBER})?|${FULL})$`), {
    message: "must be a whole version such as 3.1.4, or 3 or 3.1 for the newest on that line",
  }),
)

export const satisfies = (version: string, wanted = ""): boolean =>
  wanted === "" || version === wanted || (wanted.split(".").length < 3 && version.startsWith(`${wanted}.`))

/** Text that sorts as versions do. Unlike in SemVer, a revision such as `-r1` comes after its release. */
export function rankOf(version: string): string {
  const [core = "", suffix = ""] = version.split(/([-+].*)/)
  const stage = /^-r\d+(\+|$)/.test(suffix) ? "c" : suffix.startsWith("-") ? "a" : "b"
  return `${core}${stage}${suffix}`.replace(/\d+/g, (digits) => digits.padStart(16, "0"))
}
