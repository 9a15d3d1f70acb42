/**
 * Unquoted `{{ a: b }}` is text in a cast file, but a mapping to YAML. So its punctuation is swapped for Unicode's
 * noncharacters, which exist for this use, one for one so that every offset holds.
 */
const PUNCTUATION = "{}[]:,#"
const FIRST_STAND_IN = 0xfdd0

/** One with a quote in it is left alone: its two ends may lie in different strings. */
const PLACEHOLDER = /\{\{[^{}"'\n]*\}\}/g
const MASKED = /\uFDD0{2}[^\uFDD0\uFDD1]*\uFDD1{2}/g

const hide = (mark: string): string => String.fromCharCode(FIRST_STAND_IN + PUNCTUATION.indexOf(mark))
const show = (standIn: string): string => PUNCTUATION.charAt(standIn.charCodeAt(0) - FIRST_STAND_IN)

export const mask = (text: string): string => text.replace(PLACEHOLDER, (found) => found.replace(/[{}[\]:,#]/g, hide))

export const unmask = (text: string): string => text.replace(MASKED, (found) => found.replace(/[\uFDD0-\uFDD6]/g, show))

/** What kind of resource the text takes a value from, if it does. */
export const referenceIn = (text: string): string | undefined =>
  /\{\{\s*(?:rune:\/\/)?(secret|configmap)\s*[:/]/.exec(text)?.[1]
