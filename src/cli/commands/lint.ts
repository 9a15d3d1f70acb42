import { readCastFiles } from "../../formats/cast-file.ts"
import { describeFault } from "../../formats/fault.ts"
import { parseRunefile } from "../../formats/runefile/read.ts"
import type { Source } from "../../formats/sources.ts"
import { refuseFaults } from "../cast.ts"
import { counted, note, print } from "../output.ts"

export async function lint(paths: readonly string[], { recursive }: { readonly recursive?: boolean }): Promise<void> {
  const sources: Source[] = []
  const { resources, faults } = await readCastFiles(paths, { recursive, onRunefile: (source) => sources.push(source) })
  const runefiles = sources.map((source) => parseRunefile(source))
  for (const warning of runefiles.flatMap(({ warnings }) => warnings)) note(`Warning: ${describeFault(warning)}`)
  refuseFaults([...faults, ...runefiles.flatMap((runefile) => runefile.faults)])
  const checked = [
    ...(resources.length > 0 || runefiles.length === 0 ? [counted(resources.length, "resource")] : []),
    ...(runefiles.length > 0 ? [counted(runefiles.length, "runefile")] : []),
  ]
  print(`No errors in ${checked.join(" and ")}.`)
}
