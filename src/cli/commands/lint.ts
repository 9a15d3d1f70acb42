import { dirname } from "node:path"
import { compile, formatOf } from "../../formats/compile.ts"
import { isDirectory } from "../../formats/compose/discover.ts"
import { composeFormat } from "../../formats/compose/format.ts"
import { describeFault, type Fault } from "../../formats/fault.ts"
import type { Inputs } from "../../formats/format.ts"
import { parseRunefile } from "../../formats/runefile/read.ts"
import { UNSET } from "../../formats/secret-values.ts"
import type { Source } from "../../formats/sources.ts"
import { refuseFaults } from "../cast.ts"
import { counted, note, print } from "../output.ts"

interface Options extends Inputs {
  readonly strict?: boolean
  readonly quiet?: boolean
}

export async function lint(paths: readonly string[], { strict, quiet, ...inputs }: Options): Promise<void> {
  const sources: Source[] = []
  const alone: string[][] = []
  const projects = new Map<string, string[]>()
  const loose: string[] = []
  for (const path of paths) {
    const format = await formatOf([path])
    // The Compose files of one directory are a file and its overrides.
    if (format === composeFormat && !isDirectory(path))
      projects.set(dirname(path), [...(projects.get(dirname(path)) ?? []), path])
    else if (format) alone.push([path])
    else loose.push(path)
  }
  const onRuneset = (directory: string): void => void alone.push([directory])
  const readings = [await compile(loose, { ...inputs, onRunefile: (source) => sources.push(source), onRuneset })]
  for (const group of [...alone, ...projects.values()]) readings.push(await compile(group, inputs))
  const [resources, faults] = [readings.flatMap((one) => one.resources), readings.flatMap((one) => one.faults)]
  const runefiles = sources.map((source) => parseRunefile(source))
  // A runefile's variables are those of its node, which need not be this machine.
  const isUnset = ({ message }: Fault): boolean => message.endsWith(UNSET)
  const warnings = [
    ...readings.flatMap((one) => one.warnings ?? []),
    ...runefiles.flatMap((runefile) => [...runefile.warnings, ...runefile.faults.filter(isUnset)]),
  ]
  const errors = runefiles.flatMap((runefile) => runefile.faults.filter((fault) => !isUnset(fault)))
  if (!strict) for (const warning of warnings) note(`Warning: ${describeFault(warning)}`)
  refuseFaults([...faults, ...errors, ...(strict ? warnings : [])])
  if (quiet) return
  const checked = [
    ...(resources.length > 0 || runefiles.length === 0 ? [counted(resources.length, "resource")] : []),
    ...(runefiles.length > 0 ? [counted(runefiles.length, "runefile")] : []),
  ]
  print(`No errors in ${checked.join(" and ")}.`)
}
