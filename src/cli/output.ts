import { EXIT, Failure } from "./failure.ts"

export type Format = "table" | "json" | "yaml"

/** Control characters, and those that reorder text. */
const UNPRINTABLE = /[\p{Cc}\u202A-\u202E\u2066-\u2069]/gu

/** One line that cannot move the cursor or restyle a terminal, whoever wrote it. */
export const printable = (text: string): string =>
  text.replace(UNPRINTABLE, (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`)

const printableLines = (text: string): string => text.replaceAll("\t", "    ").split(/\r?\n/).map(printable).join("\n")

/** A result, for people. */
export const print = (text: string): void => void process.stdout.write(`${printableLines(text)}\n`)

/** Progress, a warning or an error. */
export const note = (text: string): void => void process.stderr.write(`${printableLines(text)}\n`)

/** A result of any length. It waits for the reader, and ends the command quietly once there is none. */
export const pour = (text: string | Uint8Array): Promise<void> =>
  new Promise((resolve, reject) =>
    process.stdout.write(text, (error) => (error ? reject(new Failure("", EXIT.ok)) : resolve())),
  )

/** A result, for programs. */
export async function printData(value: unknown, format: Format): Promise<void> {
  if (format !== "yaml") return void process.stdout.write(`${JSON.stringify(value, null, 2)}\n`)
  process.stdout.write(await toYaml(value))
}

/** A list that may not fit in memory, printed as it arrives. Gives its length. */
export async function pourItems<Item>(
  items: AsyncIterable<Item>,
  format: Format,
  textOf: (item: Item) => string,
): Promise<number> {
  let count = 0
  for await (const item of items) {
    if (format === "json") await pour(`${count === 0 ? "[" : ","}\n${JSON.stringify(item)}`)
    else await pour(format === "yaml" ? await toYaml([item]) : `${textOf(item)}\n`)
    count += 1
  }
  if (format !== "table" && count === 0) await pour("[]\n")
  else if (format === "json") await pour("\n]\n")
  return count
}

export async function toYaml(value: unknown): Promise<string> {
  const { stringify } = (await import("yaml")).default
  // Quoting for YAML 1.1 too keeps "no" and "0755" text for every reader.
  return stringify(value, { lineWidth: 0, aliasDuplicateObjects: false, compat: "yaml-1.1" })
}

export const counted = (count: number, noun: string): string => `${count} ${noun}${count === 1 ? "" : "s"}`
