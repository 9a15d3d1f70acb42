import * as Schema from "effect/Schema"
import satisfies from "semver/functions/satisfies.js"
import valid from "semver/functions/valid.js"
import validRange from "semver/ranges/valid.js"
import { rule } from "../core/fields.ts"

const Short = Schema.String.check(Schema.isMaxLength(128, { message: "must have at most 128 characters" }))

const FIRST_VERSION = "0.0.1"

/** `1.2` is 1.2.0. */
export const semverOf = (text = ""): string | undefined =>
  valid((text || FIRST_VERSION).replace(/^v?\d+$/, "$&.0").replace(/^v?\d+\.\d+$/, "$&.0")) ?? undefined

export const Version = Short.check(
  rule((text: string) => semverOf(text) !== undefined, "must be a SemVer version, such as 1.2.0 or 2.0.0-beta"),
)

const asRange = (text: string): string => text.replaceAll(",", " ")

export const Constraint = Short.check(
  rule(
    (text: string) => validRange(asRange(text)) !== null,
    'must be a version such as 1.2.0, a line such as 1.2, or a range such as ">=1.2 <3"',
  ),
)

export const meets = (version: string, constraint = ""): boolean =>
  satisfies(version, asRange(constraint), { includePrerelease: true })
