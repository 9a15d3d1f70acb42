import { fullName } from "../../../domain/core/title.ts"
import type { AuditEvent, Client, LogEntry, LogQuery, Point, ResourceEvent, Scope } from "../../client/index.ts"
import { KIND_FACTS } from "../../client/kinds.ts"
import { misuse } from "../failure.ts"
import { type Format, note, pour, pourItems, print, printable, printData, toYaml } from "../output.ts"
import { type Selection, select } from "../selection.ts"
import { clientFor, type SessionOptions } from "../session.ts"
import { type Column, Table } from "../table.ts"
import { parseTarget } from "../targets.ts"

export interface ScopeOptions extends SessionOptions {
  readonly output: Format
  readonly stale?: boolean
}

interface Options extends ScopeOptions, Pick<LogQuery, "from" | "to" | "limit" | "actor" | "type" | "outcome"> {
  readonly resource?: string
  readonly since?: Point
  readonly until?: Point
}

type Word = string | undefined

const RECENT_ENTRIES = 50
const TAIL_ENTRIES = 10

/** One resource is looked for in the context's namespace. Anything wider is not, unless -n says so. */
export function scopeOf(client: Client, first: Word, second: Word, { namespace, stale }: ScopeOptions): Scope {
  if (first === undefined) return { namespace, stale }
  const { plural, name } = parseTarget(first, second)
  const { name: kind, namespaced } = KIND_FACTS[plural]
  return { kind, name, namespace: namespaced && name !== undefined ? client.namespace : namespace, stale }
}

function queryOf(client: Client, kind: Word, name: Word, options: Options): LogQuery {
  const { resource, since, until, from = since, to = until, actor, type, outcome } = options
  if (resource !== undefined && kind !== undefined)
    throw misuse("Name the resource once: as an argument, or after --resource.")
  return { ...scopeOf(client, kind ?? resource, name, options), from, to, actor, type, outcome }
}

const limitOf = ({ limit, output, from, since }: Options): number | undefined =>
  limit ?? (output === "table" && (from ?? since) === undefined ? RECENT_ENTRIES : undefined)

export const lineOf = (index: number, time: string, text: string): string =>
  `${String(index).padStart(6)}  ${time}  ${printable(text)}`

const sentenceOf = ({ index, time, summary, cause }: LogEntry): string =>
  lineOf(index, time, cause === null ? summary : `${summary} (cause: ${cause})`)

export async function list(kind: Word, name: Word, options: Options): Promise<void> {
  const client = await clientFor(options)
  const entries = client.history.entries({ ...queryOf(client, kind, name, options), limit: limitOf(options) })
  await pourItems(entries, options.output, sentenceOf)
}

export async function show(index: number, options: ScopeOptions): Promise<void> {
  const entry = await (await clientFor(options)).history.entry(index, { stale: options.stale })
  if (options.output !== "table") return printData(entry, options.output)
  const { summary, ...details } = entry
  print(`${printable(summary)}\n\n${(await toYaml(details)).trimEnd()}`)
}

export async function tail(kind: Word, name: Word, options: Options): Promise<void> {
  const client = await clientFor(options)
  const query = { ...queryOf(client, kind, name, options), limit: options.limit ?? TAIL_ENTRIES }
  for await (const entry of client.history.follow(query))
    await pour(`${options.output === "json" ? JSON.stringify(entry) : sentenceOf(entry)}\n`)
}

export async function exportLog(kind: Word, name: Word, options: Options): Promise<void> {
  const client = await clientFor(options)
  for await (const bytes of client.history.export(queryOf(client, kind, name, options))) await pour(bytes)
}

const AUDIT_COLUMNS: readonly Column<AuditEvent>[] = [
  ["INDEX", ({ metadata }) => metadata.index],
  ["TIME", ({ timestamp }) => timestamp],
  ["ACTOR", ({ actor }) => actor],
  ["ACTION", ({ action }) => action],
  ["RESOURCE", ({ resource }) => resource],
  ["NAME", ({ resourceRef }) => resourceRef],
  ["OUTCOME", ({ outcome }) => outcome],
]

export async function audit(kind: Word, name: Word, options: Options): Promise<void> {
  const client = await clientFor(options)
  const events = client.history.audit({ ...queryOf(client, kind, name, options), limit: limitOf(options) })
  if (options.output !== "table") return void (await pourItems(events, options.output, String))
  const rows = new Table(AUDIT_COLUMNS)
  const page: AuditEvent[] = []
  let hasHeadings = false
  const flush = async (): Promise<void> => {
    await pour(`${rows.render(page.splice(0), !hasHeadings)}\n`)
    hasHeadings = true
  }
  for await (const event of events) if (page.push(event) === RECENT_ENTRIES) await flush()
  if (page.length > 0 || !hasHeadings) await flush()
}

export const EVENT_COLUMNS: readonly Column<ResourceEvent>[] = [
  ["INDEX", ({ seq }) => seq],
  ["LAST SEEN", ({ lastSeen }) => lastSeen],
  ["LEVEL", ({ level }) => level],
  ["REASON", ({ reason }) => reason],
  ["RESOURCE", (event) => `${event.kind.toLowerCase()} ${fullName(event)}`],
  ["COUNT", ({ count }) => count],
  ["MESSAGE", ({ message }) => message],
]

export interface EventOptions extends ScopeOptions, Selection {
  readonly showLabels?: boolean
  readonly headers: boolean
  readonly allNamespaces?: boolean
  readonly service?: string
  readonly at?: Point
  readonly watch?: boolean
  readonly selector?: string
  readonly all?: boolean
}

export async function events(resource: Word, options: EventOptions): Promise<void> {
  const { allNamespaces, service, at: to, output } = options
  if (options.watch || options.selector || options.all || options.showLabels)
    throw misuse("Events take no -w, -l, --all or --show-labels. `rune log tail` follows the log.")
  if (resource !== undefined && service !== undefined) throw misuse("Give a resource or --service, not both.")
  const client = await clientFor(options)
  const about = service === undefined ? resource : `service/${service}`
  const isLocal = !allNamespaces && (about === undefined || KIND_FACTS[parseTarget(about).plural].namespaced)
  const scope = scopeOf(client, about, undefined, isLocal ? { ...options, namespace: client.namespace } : options)
  const found = select(await client.history.events({ ...scope, to }), options)
  if (output !== "table") return printData(found, output)
  if (found.length === 0) return note("There are no events.")
  print(new Table(EVENT_COLUMNS).render(found, options.headers))
}
