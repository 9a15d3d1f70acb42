import { fork } from "node:child_process"
import { randomBytes } from "node:crypto"
import { once } from "node:events"
import { mkdir, open, readdir, readFile, rm } from "node:fs/promises"
import { basename, join } from "node:path"
import { setTimeout as sleep } from "node:timers/promises"
import { writeAtomically } from "../../contract/atomic-write.ts"
import { forwardsDir } from "../../contract/locations.ts"
import { isAlive, type ProcessId, startTimeOf } from "../../contract/process-table.ts"
import { EXIT, Failure, misuse } from "../failure.ts"
import { type Format, note, print, printData } from "../output.ts"
import { type Column, table } from "../table.ts"

/** What a port-forward tells the command that started it, once it listens. */
export interface Listening {
  readonly namespace: string
  readonly instance: string
  readonly ports: readonly { readonly local: string; readonly remote: number }[]
}

/** A port-forward in the background. Its record and its output stay until it is stopped, even if it has ended. */
interface Forward extends Listening, ProcessId {
  readonly id: string
}

const STOP_WAIT_MS = 5_000
const STOP_POLL_MS = 20

const recordPath = (id: string): string => join(forwardsDir(), `${id}.json`)
const logPath = (id: string): string => join(forwardsDir(), `${id}.log`)
const outputOf = async (id: string): Promise<string> => (await readFile(logPath(id), "utf8")).trimEnd()

/** Runs `rune port-forward` with these words, and returns once it listens. If it cannot, its failure is ours. */
export async function detach(words: readonly string[]): Promise<void> {
  const id = randomBytes(4).toString("hex")
  await mkdir(forwardsDir(), { recursive: true, mode: 0o700 })
  const output = await open(logPath(id), "ax", 0o600)
  const child = fork(process.argv[1] ?? "", ["port-forward", ...words], {
    detached: true,
    stdio: ["ignore", output.fd, output.fd, "ipc"],
  })
  const [outcome] = await Promise.race([once(child, "message"), once(child, "exit"), once(process, "SIGINT")])
  await output.close()
  const { pid = 0, exitCode } = child
  try {
    if (!outcome?.ports) throw new Failure(await outputOf(id), exitCode || EXIT.failed)
    const forward: Forward = { id, pid, startTime: startTimeOf(pid) ?? "", ...(outcome as Listening) }
    await writeAtomically(recordPath(id), JSON.stringify(forward), 0o600)
  } catch (error) {
    child.kill()
    await rm(logPath(id))
    throw error
  }
  if (child.connected) child.disconnect()
  child.unref()
  note(`${await outputOf(id)}\n\`rune port-forward stop ${id}\` ends it.`)
  print(id)
}

async function forwards(): Promise<Forward[]> {
  await mkdir(forwardsDir(), { recursive: true, mode: 0o700 })
  const ids = (await readdir(forwardsDir())).flatMap((name) => (name.endsWith(".json") ? basename(name, ".json") : []))
  return Promise.all(ids.map(async (id) => JSON.parse(await readFile(recordPath(id), "utf8"))))
}

async function forwardWith(id: string): Promise<Forward> {
  const forward = (await forwards()).find((one) => one.id === id)
  if (!forward)
    throw new Failure(`There is no port-forward "${id}". \`rune port-forward list\` has them.`, EXIT.notFound)
  return forward
}

export async function list({ output }: { readonly output: Format }): Promise<void> {
  const rows = (await forwards()).map(({ startTime, ...forward }) => ({
    ...forward,
    status: isAlive({ pid: forward.pid, startTime }) ? "Running" : "Ended",
  }))
  if (output !== "table") return printData(rows, output)
  if (rows.length === 0) return note("There are no port-forwards in the background.")
  const columns: Column<(typeof rows)[number]>[] = [
    ["ID", ({ id }) => id],
    ["STATUS", ({ status }) => status],
    ["INSTANCE", ({ namespace, instance }) => `${namespace}/${instance}`],
    ["PORTS", ({ ports }) => ports.map(({ local, remote }) => `${local}->${remote}`).join(",")],
  ]
  print(table(columns, rows))
}

export const logs = async (id: string): Promise<void> => print(await outputOf((await forwardWith(id)).id))

export async function stop(id: string | undefined, { all = false }: { readonly all?: boolean }): Promise<void> {
  if (all === (id !== undefined)) throw misuse("Give either an id from `rune port-forward list`, or --all.")
  for (const forward of id === undefined ? await forwards() : [await forwardWith(id)]) {
    const deadline = performance.now() + STOP_WAIT_MS
    if (isAlive(forward)) process.kill(forward.pid)
    // Its ports are free when this returns.
    while (isAlive(forward)) {
      if (performance.now() > deadline) process.kill(forward.pid, "SIGKILL")
      await sleep(STOP_POLL_MS)
    }
    for (const path of [recordPath(forward.id), logPath(forward.id)]) await rm(path, { force: true })
    print(`port-forward ${forward.id} stopped`)
  }
}
