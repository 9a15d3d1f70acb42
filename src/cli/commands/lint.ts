import { compile, formatOf } from "../../formats/compile.ts"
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
  const alone: string[] = []
  const loose: string[] = []
  for (const path of paths) ((await formatOf([path])) ? alone : loose).push(path)
  const onRuneset = (directory: string): void => void alone.push(directory)
  const readings = [await compile(loose, { ...inputs, onRunefile: (source) => sources.push(source), onRuneset })]
  for (const path of alone) readings.push(await compile([path], inputs))
  const [resources, faults] = [readings.flatMap((one) => one.resources), readings.flatMap((one) => one.faults)]
  const runefiles = sources.map((source) => parseRunefile(source))
  // A runefile's variables are those of its node, which need not be this machine.
  const isUnset = ({ message }: Fault): boolean => message.endsWith(UNSET)
  const warnings = runefiles.flatMap((runefile) => [...runefile.warnings, ...runefile.faults.filter(isUnset)])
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
