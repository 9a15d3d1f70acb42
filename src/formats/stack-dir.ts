import { readdirSync, readFileSync, realpathSync, statSync } from "node:fs"
import { dirname, join, resolve } from "node:path"
import * as Result from "effect/Result"
import { MAX_OBJECT_BYTES } from "../../domain/core/limits.ts"
import { LOCK_FILE, MAX_FILES } from "../../domain/stack/stack-spec.ts"
import { Faulty, mebibytes } from "./fault.ts"
import { isInside } from "./runeset/root.ts"
import { sourceOf, unreadable } from "./sources.ts"

/** Hidden files are tools' own. A link is followed only to a file inside. */
function filesIn(top: string): Record<string, string> {
  const files: [path: string, text: string][] = []
  const folders = [""]
  let bytes = 0
  for (const folder of folders)
    for (const entry of readdirSync(join(top, folder), { withFileTypes: true })) {
      const [path, file] = [folder + entry.name, join(top, folder, entry.name)]
      const refuse = (message: string): never => {
        throw new Faulty({ file, message })
      }
      if (entry.name.startsWith(".") && path !== LOCK_FILE) continue
      if (entry.name.includes(".tfstate"))
        refuse("is state, which a stack would not use: adopt its resources by id, and move it away")
      if (entry.isDirectory()) {
        folders.push(`${path}/`)
        continue
      }
      const stats = statSync(file)
      if (!stats.isFile() || !isInside(realpathSync(top), realpathSync(file))) refuse("is not a file of that folder")
      bytes += stats.size
      if (bytes > MAX_OBJECT_BYTES || files.length === MAX_FILES)
        refuse(`takes it over the limit of ${MAX_FILES} files or ${mebibytes(MAX_OBJECT_BYTES)}`)
      const source = sourceOf(file, readFileSync(file))
      files.push([path, "text" in source ? source.text : refuse(source.message)])
    }
  return Object.fromEntries(files.sort())
}

/** A stack as it is written, with the files of its `dir` in place of that. `dir` is relative to the cast file. */
export function withFilesOfDir(
  written: Readonly<Record<string, unknown>>,
  castFile: string,
  confine?: (path: string) => void,
): Result.Result<object, string> {
  const { dir, ...rest } = written
  if (typeof dir !== "string" || dir === "" || "files" in written) return Result.succeed(written)
  const top = resolve(dirname(castFile), dir)
  return Result.try({
    try: () => {
      confine?.(top)
      return { ...rest, files: filesIn(top) }
    },
    catch: (error) => {
      const [fault] = error instanceof Faulty ? error.faults : [unreadable(top, error)]
      return `cannot be used: ${fault?.file} ${fault?.message}`
    },
  })
}
