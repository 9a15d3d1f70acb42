import { createReadStream } from "node:fs"
import { basename } from "node:path"
import { MAX_OBJECT_BYTES } from "../../domain/core/limits.ts"
import { messageOf } from "../contract/thrown.ts"
import { EXIT, Failure, misuse } from "./failure.ts"

export interface ValueFlags {
  readonly data?: readonly string[]
  readonly fromLiteral?: readonly string[]
  readonly fromFile?: readonly string[]
  readonly fromEnv?: readonly string[]
}

/** A file, or for `-` standard input, byte for byte. */
async function readValue(path: string): Promise<Buffer> {
  const chunks: Buffer[] = []
  let bytes = 0
  try {
    for await (const chunk of path === "-" ? process.stdin : createReadStream(path)) {
      chunks.push(chunk)
      bytes += chunk.length
      if (bytes > MAX_OBJECT_BYTES) throw new Error("it is over the limit of 1 MiB")
    }
  } catch (error) {
    throw new Failure(`Cannot read ${path === "-" ? "standard input" : path}: ${messageOf(error)}`, EXIT.invalid)
  }
  return Buffer.concat(chunks)
}

/** The same, as text without its last line break. */
export const readLine = async (path: string): Promise<string> => `${await readValue(path)}`.replace(/\r?\n$/, "")

function split(pair: string): [key: string | undefined, value: string] {
  const at = pair.indexOf("=")
  return at < 0 ? [undefined, pair] : [pair.slice(0, at), pair.slice(at + 1)]
}

/** No complaint quotes an argument that may be a value. */
export async function valuesOf(flags: ValueFlags, literals: readonly string[] = []): Promise<Map<string, Buffer>> {
  const { data = [], fromLiteral = [], fromFile = [], fromEnv = [] } = flags
  const values = new Map<string, Buffer>()
  const put = (key: string, value: Buffer): void => {
    if (values.has(key)) throw misuse(`The key "${key}" is given twice.`)
    values.set(key, value)
  }
  for (const [key, value] of [...literals, ...data, ...fromLiteral].map(split)) {
    if (!key) throw misuse("Write each value as KEY=VALUE.")
    put(key, Buffer.from(value))
  }
  for (const [key, variable] of fromEnv.map(split)) {
    const value = process.env[variable]
    if (typeof value !== "string") throw misuse(`The variable for "${key ?? variable}" is not set.`)
    put(key ?? variable, Buffer.from(value))
  }
  const files = fromFile.map(split)
  const piped = files.filter(([, path]) => path === "-")
  if (piped.length > 1 || piped.some(([key]) => !key)) throw misuse("Standard input gives one value, as KEY=-.")
  for (const [key, path] of files) put(key ?? basename(path), await readValue(path))
  if (values.size === 0) throw misuse("Give a value, with --from-file, --from-env or --data.")
  return values
}
