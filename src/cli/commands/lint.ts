import { writeFile } from "node:fs/promises"
import { dirname } from "node:path"
import { CAST_FILE } from "../../formats/cast-file.ts"
import { compile, formatOf } from "../../formats/compile.ts"
import { isDirectory } from "../../formats/compose/discover.ts"
import { composeFormat } from "../../formats/compose/format.ts"
import { describeFault, type Fault } from "../../formats/fault.ts"
import type { Inputs } from "../../formats/format.ts"
import { mended } from "../../formats/mend.ts"
import { parseRunefile } from "../../formats/runefile/read.ts"
import { UNSET } from "../../formats/secret-values.ts"
import { type Source, sourcesAt } from "../../formats/sources.ts"
import { refuseFaults } from "../cast.ts"
import { EXIT, Failure, misuse } from "../failure.ts"
import { counted, note, print, printData } from "../output.ts"

interface Options extends Inputs {
  readonly strict?: boolean
  readonly quiet?: boolean
  readonly fix?: boolean
  readonly format: "text" | "json"
}

async function mend(paths: readonly string[], recursive = false): Promise<void> {
  if (paths.includes("-")) throw misuse("--fix rewrites files, so it cannot take standard input.")
  for await (const source of sourcesAt(paths, recursive, CAST_FILE)) {
    const result = "text" in source ? mended(source) : undefined
    if (!result) continue
    await writeFile(source.file, result.text)
    for (const change of result.changes) note(`Fixed: ${describeFault(change)}`)
  }
}

export async function lint(paths: readonly string[], options: Options): Promise<void> {
  const { strict, quiet, fix, format: output, ...inputs } = options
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
  if (fix) await mend(loose, inputs.recursive)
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
  const findings = { errors: [...faults, ...errors, ...(strict ? warnings : [])], warnings: strict ? [] : warnings }
  if (output === "json") {
    await printData(findings, output)
    if (findings.errors.length > 0) throw new Failure("", EXIT.invalid)
    return
  }
  for (const warning of findings.warnings) note(`Warning: ${describeFault(warning)}`)
  refuseFaults(findings.errors)
  if (quiet) return
  const checked = [
    ...(resources.length > 0 || runefiles.length === 0 ? [counted(resources.length, "resource")] : []),
    ...(runefiles.length > 0 ? [counted(runefiles.length, "runefile")] : []),
  ]
  print(`No errors in ${checked.join(" and ")}.`)
}
