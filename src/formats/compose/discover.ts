import { existsSync, readFileSync, statSync } from "node:fs"
import { basename, dirname, join } from "node:path"
import { MAX_REQUEST_BYTES } from "../../../domain/core/limits.ts"

const NAMES = ["compose.yaml", "compose.yml", "docker-compose.yml", "docker-compose.yaml"]

/** Its first service is a name with a mapping under it, where a cast file has a list. */
const NAMED_SERVICES =
  /^\uFEFF?services[ \t]*:(?:[ \t]*(?:#.*)?\r?\n)+[ \t]+["']?[\w.-]+["']?[ \t]*:(?:[ \t]*\r?$|[ \t]+[#&*{!])|^\uFEFF?(?:services:|\{?[ \t]*"services":)\s*\{\s*[^\s{}]|^\uFEFF?include:/m
const CAST_KEYS = /^(service|job|jobs|secret|configmap|namespace):|^services:(?:\s|#.*\n)*[-[]/m

const statOf = (path: string): ReturnType<typeof statSync> => (existsSync(path) ? statSync(path) : undefined)

export const isDirectory = (path: string): boolean => statOf(path)?.isDirectory() ?? false

export function overrideOf(file: string): string | undefined {
  if (!NAMES.includes(basename(file))) return undefined
  const overrides = NAMES.map((name) => join(dirname(file), name.replace(".", ".override.")))
  return overrides.find((one) => existsSync(one))
}

/** What Compose reads when it is given no file. */
export function filesOfProject(directory: string): string[] {
  const main = NAMES.map((name) => join(directory, name)).find((file) => existsSync(file))
  return main === undefined ? [] : [main, overrideOf(main) ?? []].flat()
}

/** Only a regular file is looked into, since a pipe can be read once. */
export function isCompose(path: string): boolean {
  if (isDirectory(path)) return filesOfProject(path).length > 0
  const stat = statOf(path)
  if (!stat?.isFile() || stat.size > MAX_REQUEST_BYTES) return false
  try {
    const text = readFileSync(path, "utf8")
    return NAMED_SERVICES.test(text) || (/compose\b.*\.ya?ml$/.test(basename(path)) && !CAST_KEYS.test(text))
  } catch {
    return false
  }
}
