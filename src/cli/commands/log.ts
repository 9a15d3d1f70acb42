import { isProblem, type LogEntry } from "../../client/index.ts"
import { type Format, pour, printable, toYaml } from "../output.ts"
import { sentenceFor } from "../sentences.ts"
import { clientFor, type SessionOptions } from "../session.ts"

interface Options extends SessionOptions {
  readonly output: Format
  readonly from?: number
  readonly limit?: number
  readonly stale?: boolean
}

const RECENT_ENTRIES = 50

/** Nodes' names only make the sentences easier to read. */
function unlessForbidden(error: unknown): never[] {
  if (!isProblem(error, "Forbidden")) throw error
  return []
}

/** Entries are printed as they arrive, because the whole log may not fit in memory. */
export async function list(options: Options): Promise<void> {
  const { output, from, stale } = options
  const limit = options.limit ?? (output === "table" && from === undefined ? RECENT_ENTRIES : undefined)
  const client = await clientFor(options)
  const nodes = output === "table" ? await client.list("nodes", { stale: true }).catch(unlessForbidden) : []
  const actors = new Map(nodes.map(({ id, name }) => [`node:${id}`, `node:${name}` as const]))
  const lineFor = ({ actor, ...entry }: LogEntry): string =>
    `${String(entry.index).padStart(6)}  ${entry.time}  ${sentenceFor({ ...entry, actor: actors.get(actor) ?? actor })}`

  let isEmpty = true
  for await (const entry of client.log({ from, limit, stale })) {
    if (output === "json") await pour(`${isEmpty ? "[" : ","}\n${JSON.stringify(entry)}`)
    else if (output === "yaml") await pour(await toYaml([entry]))
    else await pour(`${printable(lineFor(entry))}\n`)
    isEmpty = false
  }
  if (output !== "table" && isEmpty) await pour("[]\n")
  else if (output === "json") await pour("\n]\n")
}
