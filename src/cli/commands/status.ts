import { COLUMNS, NAMESPACE_COLUMN } from "../../client/columns.ts"
import { type ClusterStatus, isProblem } from "../../client/index.ts"
import { EXIT, Failure } from "../failure.ts"
import { ingressesIn, warningsOf } from "../ingress.ts"
import { counted, type Format, print, printData } from "../output.ts"
import { clientFor, type SessionOptions } from "../session.ts"
import { type Column, table } from "../table.ts"

interface Options extends SessionOptions {
  readonly output: Format
  readonly stale?: boolean
}

/** Past this many rows, only those that need attention are shown. */
const SCREENFUL = 30

export async function status(options: Options): Promise<void> {
  const { namespace, output } = options
  const client = await clientFor(options)
  const cluster = await ifAllowed(client.clusterStatus())
  const stale = options.stale || cluster?.leader === null
  const [nodes, services, routes = []] = await Promise.all([
    ifAllowed(client.list("nodes", { stale })),
    client.list("services", { stale, allNamespaces: namespace === undefined }),
    ifAllowed(client.list("routes", { stale, allNamespaces: namespace === undefined })),
  ])
  if (output !== "table") await printData({ cluster, nodes, services }, output)
  else {
    if (cluster) printCluster(cluster)
    if (nodes) print(section("Nodes", "Ready", COLUMNS.nodes, nodes))
    print(section("Services", "Running", [NAMESPACE_COLUMN, ...COLUMNS.services], services))
    for (const warning of warningsOf(ingressesIn([...services, ...routes]))) print(`\nIngress: ${warning}`)
  }
  if (cluster?.leader === null && !options.stale)
    throw new Failure(`There is no leader, so this is only what ${client.server} last knew (--stale).`, EXIT.timeout)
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
