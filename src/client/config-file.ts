import { accessSync, constants, existsSync, mkdirSync, readFileSync, realpathSync } from "node:fs"
import { dirname } from "node:path"
import type { Document } from "yaml"
import { writeAtomically } from "../contract/atomic-write.ts"
import { messageOf } from "../contract/thrown.ts"
import { type RuneError, runeError } from "./error.ts"

/** Long enough to outlast the lock of a process that was killed, which goes stale after ten seconds. */
const LOCK_RETRIES = { retries: 200, minTimeout: 10, maxTimeout: 100 }

export const unusable = (path: string, why: string): RuneError =>
  runeError("Unauthenticated", `The client config ${path} ${why}.`)

export const fieldsOf = (value: unknown): Readonly<Record<string, unknown>> =>
  typeof value === "object" ? { ...value } : {}

export const textOf = (value: unknown): string | undefined => (typeof value === "string" && value.trim()) || undefined

export async function readConfig(path: string): Promise<Document> {
  const { parseDocument } = (await import("yaml")).default
  let text: string
  try {
    text = readFileSync(path, "utf8")
  } catch (error) {
    throw unusable(path, `cannot be read: ${messageOf(error)}`)
  }
  const document = parseDocument(text, { schema: "failsafe" })
  // The parser's own message quotes the line, which may hold a token.
  if (document.errors[0]) throw unusable(path, `is not valid YAML, at line ${document.errors[0].linePos?.[0].line}`)
  return document
}

/** Changes a config, or starts one, while no other process does. Its comments and unknown keys are kept. */
export async function editConfig<Value>(
  path: string,
  edit: (config: Document) => Value | Promise<Value>,
): Promise<Value> {
  const [{ lock }, { Document }] = [(await import("proper-lockfile")).default, (await import("yaml")).default]
  const file = existsSync(path) ? realpathSync(path) : path
  let release: () => Promise<void>
  try {
    mkdirSync(dirname(file), { recursive: true, mode: 0o700 })
    accessSync(dirname(file), constants.W_OK)
    release = await lock(file, { realpath: false, retries: LOCK_RETRIES, onCompromised: () => undefined })
  } catch (error) {
    throw unusable(path, `cannot be changed: ${messageOf(error)}`)
  }
  try {
    const config = existsSync(file) ? await readConfig(file) : new Document(undefined, { schema: "failsafe" })
    if (config.toJS() === null || config.toJS() === "") config.contents = config.createNode({})
    const before = String(config)
    const value = await edit(config)
    if (String(config) !== before) await writeAtomically(file, config.toString({ lineWidth: 0 }), 0o600)
    return value
  } finally {
    await release().catch(() => undefined)
  }
}
