const ESCAPES: Readonly<Record<string, string>> = { '"': '\\"', "\\": "\\\\", "\n": "\\n", "${": "$${", "%{": "%%{" }

const unicode = (character: string): string => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`

/** Text as it goes between the quotes of an HCL string. A `$` or `%` that could join what follows is spelled as a code. */
export const escaped = (text: string): string =>
  text.replace(/["\\\p{Cc}]|[$%]\{|[$%](?=[$%]|$)/gu, (found) => ESCAPES[found] ?? unicode(found))

export const quoted = (text: string): string => `"${escaped(text)}"`
