import { execFileSync } from "node:child_process"
import { chmodSync, cpSync, readFileSync, symlinkSync, writeFileSync } from "node:fs"
import { join, resolve } from "node:path"
import { scratchDir } from "./rune.ts"

export const NEXT_VERSION = "99.0.0"

/** A copy of some of this package that any user can read, as an installed one is. */
export function packageCopy(...paths) {
  const folder = scratchDir()
  chmodSync(folder, 0o755)
  for (const path of ["package.json", ...paths]) cpSync(path, join(folder, path), { recursive: true })
  symlinkSync(resolve("node_modules"), join(folder, "node_modules"))
  return { folder, program: join(folder, "dist/bin/rune.js") }
}

/** Builds these sources as a later version, with the next format, in which labelling a node is new. */
export function buildNextVersion() {
  const copy = packageCopy("build.mjs", "tsconfig.json", "domain", "projections", "raft", "src")
  const edit = (path, change) => writeFileSync(join(copy.folder, path), change(readFileSync(path, "utf8")))
  edit("package.json", (text) => JSON.stringify({ ...JSON.parse(text), version: NEXT_VERSION }))
  edit(
    "domain/cluster/format.ts",
    (text) => `${text.replace(/FORMAT_VERSION = \d+/, "$& + 1")}FORMAT_NEEDED.NodeLabelled = () => FORMAT_VERSION\n`,
  )
  execFileSync(process.execPath, ["build.mjs"], { cwd: copy.folder })
  return copy
}
