import { fullName } from "../../../domain/core/title.ts"
import { COLUMNS, reasonOf } from "../../client/columns.ts"
import type { Client, ViewOf } from "../../client/index.ts"
import { asFailure, EXIT, Failure, misuse } from "../failure.ts"
import { counted, type Format, note, print, printData } from "../output.ts"
import { clientFor, type SessionOptions } from "../session.ts"
import { table } from "../table.ts"
import { chances, DEFAULT_WAIT_MS, eventually, timedOut } from "../waiting.ts"
import { printOutput } from "./logs.ts"

type Run = ViewOf<"jobruns">

interface Options extends SessionOptions {
  readonly wait?: boolean
  readonly timeout?: number
  readonly output?: Format
}

const jobName = (word: string): string => word.replace(/^jobs?\//, "")

async function runsOf(client: Client, name: string): Promise<Run[]> {
  const { id } = await client.get("jobs", jobName(name))
  return (await client.list("jobruns")).filter(({ jobId }) => jobId === id).sort((a, b) => a.number - b.number)
}

async function endOf(client: Client, name: string, timeoutMs?: number): Promise<Run> {
  let told = ""
  for await (const _ of chances(client, { kinds: ["jobruns"], namespace: client.namespace, timeoutMs })) {
    const run = await client.get("jobruns", name)
    if (run.completionTime) return run
    const news = reasonOf(run)
    if (news && news !== told) note(`jobrun ${fullName(run)}: ${news}`)
    told = news
  }
  throw timedOut(`jobrun ${name} to end`, told ? [told] : [])
}

/** Losing the output must not lose the verdict, which is what a script acts on. */
async function follow(client: Client, name: string, timeoutMs?: number): Promise<void> {
  const finished = new AbortController()
  const { signal } = finished
  const printing = printOutput(client, "jobruns", name, { follow: true, output: "table" }, signal).catch((error) => {
    const { message } = asFailure(error)
    if (message && !signal.aborted) note(`The output cannot be followed: ${message}`)
  })
  try {
    const run = await endOf(client, name, timeoutMs)
    await printing
    const title = `jobrun ${fullName(run)}`
    if (run.status === "Failed") throw new Failure(`The ${title} failed. ${reasonOf(run)}`, run.exitCode || EXIT.failed)
    note(`${title} succeeded`)
  } finally {
    finished.abort()
  }
}

export async function run(name: string, options: Options): Promise<void> {
  if (options.timeout && !options.wait) throw misuse("--timeout goes with --wait.")
  const client = await clientFor(options)
  const { run } = await client.runJob(jobName(name))
  if (options.wait) return follow(client, run, options.timeout)
  print(`jobrun ${fullName({ namespace: client.namespace, name: run })} created`)
}

export async function wait(name: string, options: Options): Promise<void> {
  const client = await clientFor(options)
  const job = await client.get("jobs", jobName(name))
  if (!job.lastRun)
    throw new Failure(`Job ${fullName(job)} has no run. \`rune job run ${job.name}\` makes one.`, EXIT.notFound)
  await follow(client, job.lastRun.name, options.timeout)
}

export async function runs(name: string, { output = "table", ...options }: Options): Promise<void> {
  const kept = await runsOf(await clientFor(options), name)
  if (output !== "table") return printData(kept, output)
  if (kept.length > 0) print(table(COLUMNS.jobruns, kept))
  else note(`Job ${name} has no runs.`)
}

export async function stop(name: string, options: Options): Promise<void> {
  const client = await clientFor(options)
  const { namespace } = client
  const active = async (): Promise<string[]> =>
    (await runsOf(client, name)).flatMap((run) => (run.completionTime ? [] : run.id))
  const stopped = await active()
  const { index } = await client.submit({ type: "StopJob", namespace, name: jobName(name) })
  const patience = { from: index, namespace, timeoutMs: options.timeout ?? DEFAULT_WAIT_MS }
  if (!(await eventually(client, patience, async () => !(await active()).some((id) => stopped.includes(id)))))
    throw timedOut(`the runs of job ${name} to end`)
  print(`job ${fullName({ namespace, name: jobName(name) })}: ${counted(stopped.length, "run")} stopped`)
}

const suspending =
  (suspend: boolean) =>
  async (name: string, options: Options): Promise<void> => {
    const client = await clientFor(options)
    const ref = { namespace: client.namespace, name: jobName(name) }
    await client.submit({ type: "SuspendJob", ...ref, suspend })
    print(`job ${fullName(ref)} ${suspend ? "suspended" : "resumed"}`)
  }

export const suspend = suspending(true)
export const resume = suspending(false)
