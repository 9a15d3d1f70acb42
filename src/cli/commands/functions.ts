import { COLUMNS } from "../../client/columns.ts"
import type { RunDetails } from "../../contract/functions.ts"
import { EXIT, Failure } from "../failure.ts"
import { type Format, note, pour, print, printData } from "../output.ts"
import { clientFor, type SessionOptions } from "../session.ts"
import { table } from "../table.ts"
import { readLine } from "../values.ts"

interface Options extends SessionOptions {
  readonly output: Format
}

interface InvokeOptions extends Options {
  readonly payload?: string
  readonly payloadFile?: string
  readonly timeout?: number
  readonly async?: boolean
}

/** The parser's own complaint would quote the payload. */
function parsed(text: string): unknown {
  try {
    return JSON.parse(text.replace(/^\uFEFF/, ""))
  } catch {
    throw new Failure("The payload is not valid JSON.", EXIT.invalid)
  }
}

/** The output goes to stdout, text as itself and all else as JSON. The log goes to stderr. */
async function show(run: RunDetails, format: Format): Promise<void> {
  if (format !== "table") await printData(run, format)
  else {
    if (run.logs) note(run.logs.trimEnd())
    const text: string | undefined = run.output?.startsWith('"') ? JSON.parse(run.output) : run.output
    if (text !== undefined) await (process.stdout.isTTY ? print(text) : pour(`${text}\n`))
    if (!run.endTime) note(`The run ${run.name} is ${run.status.toLowerCase()}. Add --wait to wait for its end.`)
  }
  if (run.status === "Failed") throw new Failure(`The run ${run.name} failed. ${run.error}`)
  if (run.status === "TimedOut") throw new Failure(`The run ${run.name} timed out. ${run.error}`, EXIT.timeout)
}

export async function invoke(name: string, options: InvokeOptions): Promise<void> {
  const { payloadFile, async, output } = options
  const payload = parsed(payloadFile === undefined ? (options.payload ?? "{}") : await readLine(payloadFile))
  const timeout = options.timeout ? `${options.timeout}ms` : undefined
  const run = await (await clientFor(options)).functions.invoke(name, payload, { timeout, async })
  return async && output === "table" ? print(run.name) : show(run, output)
}

export async function result(run: string, options: Options & { readonly wait?: boolean }): Promise<void> {
  await show(await (await clientFor(options)).functions.result(run, { wait: options.wait }), options.output)
}

export async function runs(name: string, options: Options): Promise<void> {
  const client = await clientFor(options)
  const [{ id }, all] = await Promise.all([client.get("functions", name), client.list("functionruns")])
  const own = all.filter(({ functionId }) => functionId === id).sort((a, b) => a.createdAt.localeCompare(b.createdAt))
  if (options.output !== "table") return printData(own, options.output)
  return own.length > 0 ? print(table(COLUMNS.functionruns, own)) : note(`The function "${name}" has no runs.`)
}
