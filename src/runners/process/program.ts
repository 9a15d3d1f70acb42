import { existsSync, statSync } from "node:fs"
import { join, relative, resolve } from "node:path"
import { launchFailed } from "../faults.ts"
import type { Argv } from "../launch.ts"
import type { Bind } from "../runtime.ts"
import { locate } from "./tools.ts"

/** All that a workload inherits. The node's other variables may hold its secrets. */
const INHERITED = /^(PATH|HOME|USER|LOGNAME|LANG|LANGUAGE|LC_[A-Z]+|TZ|TMPDIR)$/
const DEFAULT_PATH = "/usr/bin:/bin"

export interface Program {
  readonly argv: Argv
  readonly cwd: string
  readonly env: Readonly<Record<string, string | undefined>>
}

export const inherited = (): Program["env"] =>
  Object.fromEntries(Object.entries(process.env).filter(([name]) => INHERITED.test(name)))

/** The path at which the node sees what a workload with these mounts sees at `path`. */
export function outsideOf(binds: readonly Bind[], path: string): string {
  const bind = binds.findLast(({ target }) => !/^\.\.(\/|$)/.test(relative(target, path)))
  return bind ? join(bind.source, relative(bind.target, path)) : path
}

function explainAbsence(executable: string, cwd: string, binds: readonly Bind[]): string {
  if (!executable.includes("/")) return `The executable "${executable}" is not in the node's PATH.`
  return existsSync(outsideOf(binds, resolve(cwd, executable)))
    ? `Permission to run "${executable}" was denied on the node.`
    : `The executable "${executable}" does not exist on the node.`
}

/** The first reading of a command that can be run. */
export function programOf(
  readings: readonly Argv[],
  { cwd, env }: Omit<Program, "argv">,
  binds: readonly Bind[],
): Program {
  if (!statSync(outsideOf(binds, cwd), { throwIfNoEntry: false })?.isDirectory())
    throw launchFailed(`The working directory ${cwd} does not exist on the node.`)
  const argv = readings.find(([executable]) =>
    locate(executable, env.PATH ?? DEFAULT_PATH, cwd, (path) => outsideOf(binds, path)),
  )
  if (!argv) throw launchFailed(explainAbsence(readings[0]?.[0] ?? "", cwd, binds))
  return { argv, cwd, env }
}
