import { stripVTControlCharacters } from "node:util"
import { type Client, isProblem, type OutputLine } from "../../client/index.ts"
import { type OutputQuery, TALKERS, type Talker } from "../../contract/output.ts"
import { EXIT, Failure, misuse } from "../failure.ts"
import type { SearchOptions } from "../log-search.ts"
import { note, pour, printable } from "../output.ts"
import { clientFor } from "../session.ts"
import { parseNamedTarget } from "../targets.ts"

interface Options extends SearchOptions, OutputQuery {
  readonly prefix?: boolean
}

export async function logs(target: string | undefined, second: string | undefined, options: Options): Promise<void> {
  const isSearch = (options.query ?? options.view) !== undefined
  if (isSearch === (target !== undefined)) throw misuse("Give one of a target, --query and --view.")
  if (target === undefined)
    return (await import("../log-search.ts")).searchLogs(options, ({ labels: { instance }, time, text }) =>
      format({ instance, merged: true, stream: "stdout", time, text }, options),
    )
  if ((options.save ?? options.step) !== undefined) throw misuse("--save and --step need --query.")
  if (second === undefined && !target.includes("/")) return printEither(await clientFor(options), target, options)
  const { plural, name } = parseNamedTarget(target, second)
  const talker = TALKERS.find((one) => one === plural)
  if (!talker) throw misuse("Only services, jobs, their runs and instances have logs.")
  await printOutput(await clientFor(options), talker, name, options)
}

async function printEither(client: Client, name: string, options: Options): Promise<void> {
  for (const plural of TALKERS) {
    try {
      return await printOutput(client, plural, name, options)
    } catch (error) {
      if (!isProblem(error, "NotFound") || error.problem.field) throw error
    }
  }
  throw new Failure(`There is no service or instance "${name}" in namespace "${client.namespace}".`, EXIT.notFound)
}

export async function printOutput(
  client: Client,
  plural: Talker,
  name: string,
  options: Options,
  signal?: AbortSignal,
): Promise<void> {
  const { follow, tail, previous, initStep, task, since, until, pattern, timestamps } = options
  for await (const line of client.logs(plural, name, {
    follow,
    tail,
    previous,
    initStep,
    task,
    since,
    until,
    pattern,
    timestamps,
    signal,
  })) {
    if (options.output === "json") await pour(`${JSON.stringify(line)}\n`)
    else if (line.stream === "notice") note(line.text)
    else await pour(`${format(line, options)}\n`)
  }
}

/** A pipe gets the workload's own bytes. A terminal gets nothing that could control it. */
function format({ instance, merged, time = "-", text }: OutputLine, { prefix = merged, timestamps }: Options): string {
  const body = process.stdout.isTTY
    ? stripVTControlCharacters(text)
        .split(/[\t\r]/)
        .map(printable)
        .join("\t")
    : text
  return `${prefix ? `[${instance}] ` : ""}${timestamps ? `${time} ` : ""}${body}`
}
