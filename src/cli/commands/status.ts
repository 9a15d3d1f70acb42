import { COLUMNS, NAMESPACE_COLUMN } from "../../client/columns.ts"
import {
  type Client,
  type ClusterStatus,
  isProblem,
  type Point,
  type ResourceEvent,
  type ViewOf,
} from "../../client/index.ts"
import { EXIT, Failure } from "../failure.ts"
import { ingressesIn, warningsOf } from "../ingress.ts"
import { counted, type Format, pour, print, printData, toYaml } from "../output.ts"
import { clientFor, type SessionOptions } from "../session.ts"
import { type Column, table } from "../table.ts"
import { chances } from "../waiting.ts"
import { EVENT_COLUMNS } from "./log.ts"

interface Options extends SessionOptions {
  readonly output: Format
  readonly stale?: boolean
  readonly detail?: boolean
  readonly since?: Point
  readonly watch?: boolean
}

/** What the caller may not read, or did not ask for, is absent. */
interface Summary {
  readonly cluster?: ClusterStatus
  readonly nodes?: readonly ViewOf<"nodes">[]
  readonly services: readonly ViewOf<"services">[]
  readonly routes: readonly ViewOf<"routes">[]
  readonly instances?: readonly ViewOf<"instances">[]
  readonly warnings?: readonly ResourceEvent[]
}

const RECENT_MS = 15 * 60_000

/** Past this many rows, only those that need attention are shown. */
const SCREENFUL = 30

export async function status(options: Options): Promise<void> {
  const client = await clientFor(options)
  if (options.watch) return watch(client, options)
  const summary = await summaryOf(client, options)
  if (options.output === "table") printSummary(summary)
  else await printData(summary, options.output)
  if (summary.cluster?.leader === null && !options.stale)
    throw new Failure(`There is no leader, so this is only what ${client.server} last knew (--stale).`, EXIT.timeout)
}

async function summaryOf(client: Client, { namespace, detail, since, ...options }: Options): Promise<Summary> {
  const cluster = await ifAllowed(client.clusterStatus())
  const stale = options.stale || cluster?.leader === null
  const query = { stale, allNamespaces: namespace === undefined }
  const from = since ?? (detail ? new Date(Date.now() - RECENT_MS).toISOString() : undefined)
  const [nodes, services, routes = [], instances, events] = await Promise.all([
    ifAllowed(client.list("nodes", { stale })),
    client.list("services", query),
    ifAllowed(client.list("routes", query)),
    from === undefined ? undefined : ifAllowed(client.list("instances", query)),
    from === undefined ? undefined : ifAllowed(client.history.events({ namespace, stale, from })),
  ])
  return { cluster, nodes, services, routes, instances, warnings: events?.filter(({ level }) => level !== "INFO") }
}

function printSummary({ cluster, nodes, services, routes, instances, warnings }: Summary): void {
  if (cluster) printCluster(cluster)
  if (nodes) print(section("Nodes", "Ready", COLUMNS.nodes, nodes))
  print(section("Services", "Running", [NAMESPACE_COLUMN, ...COLUMNS.services], services))
  if (instances) print(section("Instances", "Running", [NAMESPACE_COLUMN, ...COLUMNS.instances], instances))
  for (const warning of warningsOf(ingressesIn([...services, ...routes]))) print(`\nIngress: ${warning}`)
  if (warnings) print(`\nWarnings: ${warnings.length}`)
  if (warnings?.length) print(table(EVENT_COLUMNS, warnings.slice(-SCREENFUL)))
}

/** Leaves out what moves while nothing happens, such as the servers' places in the log. */
const gistOf = ({ cluster, nodes, ...rest }: Summary): string =>
  JSON.stringify([
    [cluster?.leader, cluster?.alarms, cluster?.members.map(({ reachable }) => reachable)],
    nodes?.map(({ name, status }) => [name, status]),
    rest,
  ])

async function watch(client: Client, options: Options): Promise<void> {
  let shown: string | undefined
  for await (const _ of chances(client, { namespace: options.namespace })) {
    const summary = await summaryOf(client, options)
    const gist = gistOf(summary)
    if (gist === shown) continue
    shown = gist
    if (options.output === "json") await pour(`${JSON.stringify(summary)}\n`)
    else if (options.output === "yaml") await pour(`---\n${await toYaml(summary)}`)
    else {
      await pour(`--- ${new Date().toISOString()}\n`)
      printSummary(summary)
    }
  }
}

/** A user who is confined to some namespaces is shown just their services. */
const ifAllowed = <Value>(read: Promise<Value>): Promise<Value | undefined> =>
  read.catch((error: unknown) => {
    if (!isProblem(error, "Forbidden")) throw error
    return undefined
  })

function printCluster({ members, leader, alarms }: ClusterStatus): void {
  const reachable = members.filter((member) => member.reachable).length
  const servers = `${reachable} of ${counted(members.length, "server")} reachable`
  print(`Cluster: ${leader === null ? "no leader" : `led by ${leader}`}, ${servers}`)
  for (const alarm of alarms) print(`Alarm: ${alarm}`)
}

function section<View extends { readonly status: string }>(
  title: string,
  healthy: View["status"],
  columns: readonly Column<View>[],
  views: readonly View[],
): string {
  const troubled = views.filter((view) => view.status !== healthy)
  const shown = views.length > SCREENFUL ? troubled : views
  const heading = `\n${title}: ${views.length - troubled.length} of ${views.length} ${healthy.toLowerCase()}`
  return shown.length > 0 ? `${heading}\n${table(columns, shown)}` : heading
}
