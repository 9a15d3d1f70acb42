import { type ChildProcess, spawn } from "node:child_process"
import { once } from "node:events"
import { closeSync, openSync, statSync } from "node:fs"
import type { Instance } from "../../../domain/instance/model.ts"
import { codeOf, launchFailed, messageOf } from "../faults.ts"
import { environmentOf, LOOPBACK, readingsOf } from "../launch.ts"

/** All that a workload inherits. The node's other variables may hold its secrets. */
const INHERITED = /^(PATH|HOME|USER|LOGNAME|LANG|LANGUAGE|LC_[A-Z]+|TZ|TMPDIR)$/

const inherited = (): NodeJS.ProcessEnv =>
  Object.fromEntries(Object.entries(process.env).filter(([name]) => INHERITED.test(name)))

function explain(error: unknown, executable: string): string {
  if (codeOf(error) === "EACCES") return `Permission to run "${executable}" was denied on the node.`
  if (codeOf(error) !== "ENOENT") return `Cannot run "${executable}": ${messageOf(error)}.`
  return executable.includes("/")
    ? `The executable "${executable}", or its interpreter, does not exist on the node.`
    : `The executable "${executable}" is not in the node's PATH.`
}

/** Starts the leader of a new session. `adopt` is called before anything else can happen, its exit included. */
export async function spawnLeader<Adopted>(
  instance: Instance,
  paths: { readonly output: string; readonly workingDir: string },
  adopt: (child: ChildProcess, pid: number) => Adopted,
): Promise<Adopted> {
  const { command = "", args = [], workingDir: cwd = paths.workingDir } = instance.template.process ?? {}
  if (!statSync(cwd, { throwIfNoEntry: false })?.isDirectory())
    throw launchFailed(`The working directory ${cwd} does not exist on the node.`)
  const env = { ...inherited(), ...environmentOf(instance, LOOPBACK) }
  const output = openSync(paths.output, "a", 0o600)
  try {
    let complaint: string | undefined
    for (const [executable, ...words] of readingsOf(command)) {
      const child = spawn(executable, [...words, ...args], {
        cwd,
        env,
        detached: true,
        stdio: ["ignore", output, output],
      })
      child.unref()
      if (child.pid !== undefined) return adopt(child, child.pid)
      const [error] = await once(child, "error")
      complaint ??= explain(error, executable)
    }
    throw launchFailed(complaint ?? "")
  } finally {
    closeSync(output)
  }
}
