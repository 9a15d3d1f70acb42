import { COLUMNS, NAMESPACE_COLUMN } from "../../client/columns.ts"
import type { Client, Indexed, Plural, Point, ViewOf } from "../../client/index.ts"
import { KIND_FACTS } from "../../client/kinds.ts"
import { EXIT, Failure, misuse } from "../failure.ts"
import { INGRESS_COLUMNS, type Ingress, listIngresses } from "../ingress.ts"
import { POLICY_COLUMNS, type Policy, policiesOf } from "../network-policies.ts"
import { type Format, note, pour, print, printData, toYaml } from "../output.ts"
import { isSelected, isSelecting, type Selection, select } from "../selection.ts"
import { clientFor, type SessionOptions } from "../session.ts"
import { type Column, labelsText, Table } from "../table.ts"
import { parseTarget } from "../targets.ts"
import { chances, unlessMissing } from "../waiting.ts"

interface Options extends SessionOptions, Selection {
  readonly output: Format
  readonly headers: boolean
  readonly showLabels?: boolean
  readonly allNamespaces?: boolean
  readonly selector?: string
  readonly service?: string
  readonly all?: boolean
  readonly stale?: boolean
  readonly at?: Point
  readonly watch?: boolean
}

type View = ViewOf<Plural>

const DELETED: object = { status: "Deleted" }

/** A list that is worked out from resources of other kinds. */
interface Derived<Row> {
  readonly word: string
  readonly noun: string
  readonly none: string
  readonly columns: readonly Column<Row>[]
  readonly read: (...query: Parameters<typeof listIngresses>) => Promise<readonly Row[]>
}

const INGRESSES: Derived<Ingress> = {
  word: "ingresses",
  noun: "exposed service or route",
  none: "Nothing is exposed.",
  columns: INGRESS_COLUMNS,
  read: listIngresses,
}

const POLICIES: Derived<Policy> = {
  word: "netpolicy",
  noun: "network policy on a service",
  none: "No service has a network policy.",
  columns: POLICY_COLUMNS,
  read: async (client, query) => policiesOf(await client.list("services", query)),
}

export async function get(kind: string, second: string | undefined, options: Options): Promise<void> {
  if (options.showLabels && options.output !== "table") throw misuse("--show-labels goes with a table.")
  if (kind === "network") return getNetwork(second, options)
  if (/^ing(ress(es)?)?$/.test(kind)) return getDerived(INGRESSES, second, options)
  if (/^net(work)?pol(icy|icies)?$/.test(kind)) return getDerived(POLICIES, second, options)
  if (/^events?$/.test(kind)) return (await import("./log.ts")).events(second, options)
  const { plural, name } = parseTarget(kind, second)
  const { output, allNamespaces, selector, service, stale, at } = options
  if (name !== undefined && (allNamespaces || selector || service || isSelecting(options)))
    throw misuse("-A, --service, --sort-by, --limit and selectors choose from a list, so they cannot go with a name.")
  if (service && plural !== "instances") throw misuse("--service goes with `rune get instances`.")
  if (selector?.split(",").some((pair) => !/^[^=!]+=(?!=)/.test(pair)))
    throw misuse("-l takes key=value pairs, separated by commas.")

  const client = await clientFor(options)
  const found =
    name === undefined ? (await list(client, plural, options)).value : [await client.get(plural, name, { stale, at })]
  if (options.watch) return watch(client, plural, name, found, options)
  const views = select(found, options)
  if (output === "json") return printData(name === undefined ? views : views[0], output)
  if (output === "yaml") return printData(await asCastFile(plural, views, name !== undefined), output)
  if (views.length > 0) return print(tableFor(plural, options).render(views, options.headers))
  const where = isScoped(plural, options) ? ` in namespace "${client.namespace}"` : ""
  note(`There are no ${found.length > 0 ? "such " : ""}${plural}${where}.`)
}

const isScoped = (plural: Plural, { allNamespaces }: Options): boolean =>
  KIND_FACTS[plural].namespaced && !allNamespaces

const list = (client: Client, plural: Plural, options: Options): Promise<Indexed<View[]>> => {
  const { allNamespaces, selector: labels, service, all, stale, at } = options
  return client.listIndexed(plural, { allNamespaces, labels, service, all, stale, at })
}

const LABELS_COLUMN: Column<object> = ["LABELS", (row) => labelsText((row as Partial<ViewOf<"services">>).labels)]

function tableOf<Row extends object>(columns: readonly Column<Row>[], isWide: boolean, options: Options): Table<Row> {
  const first = isWide ? [NAMESPACE_COLUMN as Column<object>] : []
  return new Table([...first, ...columns, ...(options.showLabels ? [LABELS_COLUMN] : [])])
}

const tableFor = (plural: Plural, options: Options): Table<View> =>
  tableOf(COLUMNS[plural] as readonly Column<View>[], KIND_FACTS[plural].namespaced && !!options.allNamespaces, options)

/** A kind that cannot be cast is printed as it is. */
async function asCastFile(plural: Plural, views: readonly View[], isSingle: boolean): Promise<unknown> {
  const { SPEC_KINDS, specIn } = await import("../../formats/specs.ts")
  const kind = SPEC_KINDS.find((one) => one.plural === plural)
  if (!kind) return isSingle ? views[0] : views
  const specs = views.map((view) => specIn(kind, view))
  return isSingle ? { [kind.name]: specs[0] } : { [plural]: specs }
}

async function watch(
  client: Client,
  plural: Plural,
  name: string | undefined,
  initial: readonly View[],
  options: Options,
): Promise<void> {
  const rows = tableFor(plural, options)
  const show = async (views: readonly View[], headers: boolean): Promise<void> => {
    if (options.output === "json") await pour(views.map((view) => `${JSON.stringify(view)}\n`).join(""))
    else if (options.output === "yaml") for (const view of views) await pour(`---\n${await toYaml(view)}`)
    else if (headers || views.length > 0) await pour(`${rows.render(views, headers)}\n`)
  }
  const read = async (): Promise<View[]> => {
    if (name === undefined) return (await list(client, plural, options)).value
    const view = await unlessMissing(client.get(plural, name, { stale: options.stale }))
    return view ? [view] : []
  }

  await show(select(initial, options), options.headers)
  let before = new Map(initial.map((view) => [view.id, view]))
  for await (const _ of chances(client, { namespace: isScoped(plural, options) ? client.namespace : undefined })) {
    const now = new Map((await read()).map((view) => [view.id, view]))
    const changed = [...now.values()].filter((view) => JSON.stringify(view) !== JSON.stringify(before.get(view.id)))
    const gone = [...before.values()].filter(({ id }) => !now.has(id))
    // One that leaves the selection is shown a last time.
    const matters = (view: View): boolean =>
      isSelected(view, options) || isSelected(before.get(view.id) ?? view, options)
    await show([...changed.filter(matters), ...gone.filter(matters).map((view) => Object.assign(view, DELETED))], false)
    before = now
  }
}

async function getDerived<Row extends { readonly name: string }>(
  { word, noun, none, columns, read }: Derived<Row>,
  name: string | undefined,
  options: Options,
): Promise<void> {
  const { allNamespaces = false, selector: labels, stale, at, output } = options
  if (options.watch || options.service) throw misuse(`\`rune get ${word}\` takes no -w or --service.`)
  const all = await read(await clientFor(options), { allNamespaces, labels, stale, at })
  const shown = select(
    all.filter((row) => row.name === (name ?? row.name)),
    options,
  )
  if (name !== undefined && shown.length === 0) throw new Failure(`There is no ${noun} "${name}".`, EXIT.notFound)
  if (output !== "table") return printData(name === undefined ? shown : shown[0], output)
  if (shown.length === 0) return note(all.length > 0 ? "None matches." : none)
  print(tableOf(columns, allNamespaces, options).render(shown, options.headers))
}

async function getNetwork(name: string | undefined, options: Options): Promise<void> {
  if (
    name !== undefined ||
    options.watch ||
    options.selector ||
    options.service ||
    options.showLabels ||
    isSelecting(options)
  )
    throw misuse("A cluster has one network, so `rune get network` takes no name, no -w and no flag for lists.")
  const network = await (await clientFor(options)).network({ stale: options.stale, at: options.at })
  if (options.output !== "table") return printData(network, options.output)
  const columns: Column<typeof network>[] = [
    ["CIDR", ({ cidr }) => cidr],
    ["CAPACITY", ({ capacity }) => capacity],
    ["ALLOCATED", ({ allocatedVIPs }) => Object.keys(allocatedVIPs).length],
    ["COOLING", ({ coolingDown }) => coolingDown.length],
    ["INSTANCE CIDR", ({ instanceCidr }) => instanceCidr],
    ["SUBNETS", ({ nodes, subnetCapacity }) => `${nodes.filter(({ cidr }) => cidr).length}/${subnetCapacity}`],
  ]
  const routes: Column<(typeof network.nodes)[number]>[] = [
    ["NODE", ({ name }) => name],
    ["MODE", ({ mode }) => mode],
    ["SUBNET", ({ cidr }) => cidr],
    ["VIA", ({ address }) => address],
    ["MTU", ({ mtu }) => mtu],
    ["ADDRESSES", ({ allocated, capacity }) => capacity && `${allocated}/${capacity}`],
    ["HOST PORTS", ({ hostPorts }) => hostPorts.length],
  ]
  print(new Table(columns).render([network], options.headers))
  print(`\n${new Table(routes).render(network.nodes, options.headers)}`)
}
