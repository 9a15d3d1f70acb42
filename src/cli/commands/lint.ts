import { readCastFiles } from "../../formats/cast-file.ts"
import { describeFault } from "../../formats/fault.ts"
import { parseRunefile } from "../../formats/runefile/read.ts"
import type { Source } from "../../formats/sources.ts"
import { refuseFaults } from "../cast.ts"
import { counted, note, print } from "../output.ts"

interface Options {
  readonly recursive?: boolean
  readonly strict?: boolean
  readonly quiet?: boolean
}

export async function lint(paths: readonly string[], { recursive, strict, quiet }: Options): Promise<void> {
  const sources: Source[] = []
  const { resources, faults } = await readCastFiles(paths, { recursive, onRunefile: (source) => sources.push(source) })
  const runefiles = sources.map((source) => parseRunefile(source))
  const warnings = runefiles.flatMap((runefile) => runefile.warnings)
  if (!strict) for (const warning of warnings) note(`Warning: ${describeFault(warning)}`)
  refuseFaults([...faults, ...runefiles.flatMap((runefile) => runefile.faults), ...(strict ? warnings : [])])
  if (quiet) return
  const checked = [
    ...(resources.length > 0 || runefiles.length === 0 ? [counted(resources.length, "resource")] : []),
    ...(runefiles.length > 0 ? [counted(runefiles.length, "runefile")] : []),
  ]
  print(`No errors in ${checked.join(" and ")}.`)
}
