import { type ChildProcess, spawn } from "node:child_process"
import { randomUUID } from "node:crypto"
import { once } from "node:events"
import { closeSync, fchmodSync, openSync, unlinkSync, writeSync } from "node:fs"
import { tmpdir } from "node:os"
import { join } from "node:path"
import { createInterface } from "node:readline"
import type { Duplex, Readable } from "node:stream"
import { quote } from "shlex"
import { messageOf } from "../../contract/thrown.ts"
import { codeOf, launchFailed } from "../faults.ts"
import type { Program } from "./program.ts"
import { FILTER_FD, NO_SANDBOX, type Sandbox } from "./sandbox.ts"
import { TOOL_PATH, tool } from "./tools.ts"

const SETUP_TIMEOUT_MS = 60_000

/** Waits for its command, and leaves the status in a file, where a later rune finds it. */
const WITNESS = 'file=$1; shift; "$@"; status=$?; echo $status > "$file"; exit $status'

export interface Spawning {
  readonly program: Program
  /** With `pipe` it has an input too, and its errors come apart from its output, on `errorsOf`. */
  readonly output: number | "ignore" | "pipe"
  readonly sandbox?: Sandbox
  /** With this, the child is a witness, and the leader is its child. */
  readonly statusFile?: string
}

/** Called before the program can have done anything that goes unnoticed, such as exiting. */
type Adopt<Adopted> = (child: ChildProcess, leader: number) => Adopted

const pipeIfPiped = (output: Spawning["output"]): "pipe" | "ignore" => (output === "pipe" ? "pipe" : "ignore")

export const errorsOf = ({ stdio }: ChildProcess): Readable => (stdio[4] ?? stdio[2]) as Readable

async function spawnPlainly<Adopted>({ program, output }: Spawning, adopt: Adopt<Adopted>): Promise<Adopted> {
  const { argv, cwd, env } = program
  const [executable, ...args] = argv
  const child = spawn(executable, args, { cwd, env, detached: true, stdio: [pipeIfPiped(output), output, output] })
  child.unref()
  if (child.pid !== undefined) return adopt(child, child.pid)
  const [error] = await once(child, "error")
  const cause = codeOf(error) === "ENOENT" ? "its interpreter does not exist on the node" : messageOf(error)
  throw launchFailed(`Cannot run "${executable}": ${cause}.`)
}

/**
 * A shell drops some variables and adds others, and `LD_PRELOAD` is not meant for `mount`. So the environment travels
 * under made-up names, and `env` unpacks it at the end. No value is ever an argument.
 */
function packed({ env }: Program): { readonly env: Program["env"]; readonly unpack: readonly string[] } {
  const pairs = Object.entries(env).map(([name, value], at) => [`V${at}`, `${name}=${value}`])
  const words = ["-i", "--", ...pairs.map(([alias]) => `\${${alias}}`)]
  return { env: { ...Object.fromEntries(pairs), PATH: TOOL_PATH }, unpack: [tool("env"), "-S", words.join(" ")] }
}

/** A file with no name, which the workload's user can open again by its descriptor. */
function holding(bytes: Buffer): number {
  const path = join(tmpdir(), `rune-${randomUUID()}`)
  const file = openSync(path, "wx+", 0o600)
  unlinkSync(path)
  writeSync(file, bytes)
  fchmodSync(file, 0o444)
  return file
}

function commandLineOf(
  { program, output, sandbox = NO_SANDBOX, statusFile }: Spawning,
  unpack: readonly string[],
): string[] {
  const script = [
    "set -e",
    "umask=$(umask); umask 022",
    ...sandbox.setup,
    'umask "$umask"',
    `cd ${quote(program.cwd)}`,
    'echo "ready $$" >&3',
    // If rune dies before it has recorded the pid, this fails, and nothing runs that rune does not know of.
    "read -r go <&3",
    `exec "$@" ${output === "pipe" ? "" : ">&4 "}2>&4 3>&- 4>&-`,
  ]
  const filtering = sandbox.filter && [tool("setpriv"), "--no-new-privs", `--seccomp-filter=/dev/fd/${FILTER_FD}`, "--"]
  // `env` would take a path with "=" in it for one more variable.
  const last = filtering ?? (program.argv[0].includes("=") ? [tool("nice"), "-n", "0"] : [])
  return [
    ...(statusFile ? [tool("sh"), "-c", WITNESS, "rune-witness", statusFile, tool("setsid")] : []),
    ...[...sandbox.outer, tool("sh"), "-c", script.join("\n"), "rune-setup"],
    ...[...sandbox.inner, ...unpack, ...last, ...program.argv],
  ]
}

async function spawnThroughShell<Adopted>(spawning: Spawning, adopt: Adopt<Adopted>): Promise<Adopted> {
  const { program, output, sandbox = NO_SANDBOX } = spawning
  const { env, unpack } = packed(program)
  const [executable = "", ...args] = commandLineOf(spawning, unpack)
  const files = [
    output === "ignore" ? openSync("/dev/null", "w") : undefined,
    sandbox.filter && holding(sandbox.filter),
  ]
  const stdio = [
    pipeIfPiped(output),
    pipeIfPiped(output),
    "pipe",
    "pipe",
    files[0] ?? output,
    files[1] ?? "ignore",
  ] as const
  const child = spawn(executable, args, { cwd: "/", env, detached: true, stdio: [...stdio] })
  for (const file of files) if (file !== undefined) closeSync(file)
  if (child.pid === undefined) throw (await once(child, "error"))[0]
  const [complaints, gate] = [child.stdio[2], child.stdio[3]] as [Duplex, Duplex]
  const complaint = complaints.toArray().then((chunks) => chunks.join("").trim().split("\n")[0], messageOf)
  gate.on("error", () => {})
  try {
    const lines = createInterface({ input: gate, signal: AbortSignal.timeout(SETUP_TIMEOUT_MS) })
    const leader = Number((await lines[Symbol.asyncIterator]().next()).value?.split(" ")[1])
    if (!leader) throw new Error(gate.readableEnded ? await complaint : "setting it up took too long")
    await sandbox.restrain(leader)
    if (child.exitCode !== null || child.signalCode !== null) throw new Error("it was killed while it was set up")
    const adopted = adopt(child, leader)
    await new Promise((sent) => gate.write("go\n", sent))
    return adopted
  } finally {
    for (const pipe of [complaints, gate]) pipe.destroy()
    child.unref()
  }
}

/** Starts the leader of a new session. */
export const spawnLeader = <Adopted>(spawning: Spawning, adopt: Adopt<Adopted>): Promise<Adopted> =>
  spawning.sandbox || spawning.statusFile ? spawnThroughShell(spawning, adopt) : spawnPlainly(spawning, adopt)
