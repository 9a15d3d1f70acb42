import { stripVTControlCharacters } from "node:util"
import * as Result from "effect/Result"
import { REDACTED } from "../../../domain/core/fields.ts"
import { vanished } from "../../../domain/stack/admission.ts"
import { MAX_DETAILS_CHARS, MAX_MESSAGE_CHARS, type Report } from "../../../domain/stack/report-spec.ts"
import { spellingsOf } from "./documents.ts"
import type { Exit } from "./program.ts"
import { IMPORTS_FILE, VARIABLES_FILE } from "./tofu.ts"

export type Failed = Extract<Report, { readonly step: "Failed" }>

interface Diagnostic {
  readonly summary: string
  readonly detail?: string
  /** Of the resource or provider that spoke. */
  readonly address?: string
  readonly range?: { readonly filename: string; readonly start: { readonly line: number } }
}

const MAX_TOLD = 5

/** Causes that are told in our words. */
const KNOWN: readonly (readonly [RegExp, string])[] = [
  [
    /decryption failed|unencrypted payload/,
    "The state cannot be decrypted with this stack's key, so it is damaged or another's. `rune stack rollback --with-state` returns to a checkpoint's.",
  ],
  [
    /^Duplicate backend|^Both a backend and cloud/,
    "The root has a backend or cloud block. Remove it: the cluster keeps a stack's state.",
  ],
  [/^Saved plan is stale/, "The state has changed since the plan was made."],
]

/** These may quote a function's arguments, sensitive or not. */
const QUOTES_VALUES = /function/i

/** Its diagnostics, or else its bare errors, or else whatever it printed. */
function errorsIn({ stdout, stderr }: Exit): Diagnostic[] {
  const said = `${stdout}\n${stderr}`
    .split("\n")
    .filter((line) => line.startsWith('{"@level":"error"'))
    .flatMap((line) =>
      Result.getOrElse(
        Result.try(() => JSON.parse(line)),
        () => [],
      ),
    )
  const diagnostics = said.flatMap(({ diagnostic }): Diagnostic => diagnostic ?? [])
  if (diagnostics.length > 0) return diagnostics
  const texts = said.length > 0 ? said.map((one) => one["@message"]) : [stderr || stdout.replace(/^\{.*\n?/gm, "")]
  return texts.map((text) => ({ summary: stripVTControlCharacters(text).trim() })).filter(({ summary }) => summary)
}

function placeOf({ range }: Diagnostic): string {
  if (range?.filename === VARIABLES_FILE) return "variables"
  if (range?.filename === IMPORTS_FILE) return "adopt"
  return range ? `${range.filename}:${range.start.line}` : ""
}

const spelledOut = (error: Diagnostic): string =>
  [placeOf(error), error.address, error.summary, error.detail].filter(Boolean).join(": ")

/** For the log. OpenTofu's own words hide what is sensitive, but a provider's or a provisioner's may hold anything. */
function safely(error: Diagnostic, isOwn: boolean): string {
  const { summary, detail = "", address, range } = error
  const known = KNOWN.find(([pattern]) => pattern.test(summary) || pattern.test(detail))
  if (known) return known[1]
  if (range?.filename === VARIABLES_FILE && summary.startsWith("Missing base"))
    return `The root declares no variable ${/"[^"]*"/.exec(detail)?.[0]}, which the stack sets.`
  if (isOwn || (range && !address)) return spelledOut(QUOTES_VALUES.test(summary) ? { ...error, detail: "" } : error)
  return `${address ?? "A provider"} failed${range ? ` at ${placeOf(error)}` : ""}.`
}

export const storable = (text: string, length: number): string =>
  text.slice(0, length).replaceAll("\u0000", "").toWellFormed()

/** Why a call of `tofu` failed. No provider runs during `init`, so all that it says is OpenTofu's own. */
export function failureOf(reason: Failed["reason"], exit: Exit, secrets: readonly string[], hint = ""): Failed {
  const errors = errorsIn(exit)
  const scrubbed = (text: string): string =>
    spellingsOf(secrets).reduce((rest, secret) => rest.replaceAll(secret, REDACTED), text)
  const absent = errors.find(({ summary }) => summary === "Cannot import non-existent remote object")
  if (absent) {
    const address = /to "(.+?)", the provider/.exec(absent.detail ?? "")?.[1] ?? "A resource"
    return { step: "Failed", reason: "AdoptedVanished", message: storable(vanished(address), MAX_MESSAGE_CHARS) }
  }
  const told = [
    ...new Set(errors.map((error) => scrubbed(safely(error, reason === "InitFailed")).replace(/\s+/g, " "))),
  ]
  const ending = exit.code === undefined ? "was killed" : `exited with code ${exit.code}`
  const message = exit.timedOut
    ? "tofu ran past the stack's timeoutSeconds."
    : told.slice(0, MAX_TOLD).join(" ") || `tofu ${ending}.`
  const isAllTold = errors.every((error) => safely(error, reason === "InitFailed") === spelledOut(error))
  const details = storable(scrubbed(errors.map(spelledOut).join("\n")), MAX_DETAILS_CHARS)
  return {
    step: "Failed",
    reason,
    message: storable(message + (/provider/i.test(message) ? hint : ""), MAX_MESSAGE_CHARS),
    ...(!isAllTold && { details }),
  }
}
