import { COLUMNS, NAMESPACE_COLUMN } from "../../client/columns.ts"
import type { Client, Indexed, Plural, Point, ViewOf } from "../../client/index.ts"
import { KIND_FACTS } from "../../client/kinds.ts"
import { EXIT, Failure, misuse } from "../failure.ts"
import { INGRESS_COLUMNS, type Ingress, listIngresses } from "../ingress.ts"
import { type Format, note, pour, print, printData, toYaml } from "../output.ts"
import { clientFor, type SessionOptions } from "../session.ts"
import { type Column, Table } from "../table.ts"
import { parseTarget } from "../targets.ts"
import { chances, unlessMissing } from "../waiting.ts"

interface Options extends SessionOptions {
  readonly output: Format
  readonly headers: boolean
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

export async function get(kind: string, second: string | undefined, options: Options): Promise<void> {
  if (kind === "network") return getNetwork(second, options)
  if (/^ing(ress(es)?)?$/.test(kind)) return getIngresses(second, options)
  if (/^events?$/.test(kind)) return (await import("./log.ts")).events(second, options)
  const { plural, name } = parseTarget(kind, second)
  const { output, allNamespaces, selector, service, stale, at } = options
  if (name !== undefined && (allNamespaces || selector || service))
    throw misuse("-A, -l and --service choose from a list, so they cannot go with a name.")
  if (service && plural !== "instances") throw misuse("--service goes with `rune get instances`.")
  if (selector?.split(",").some((pair) => !/^[^=!]+=(?!=)/.test(pair)))
    throw misuse("-l takes key=value pairs, separated by commas.")

  const client = await clientFor(options)
  const views =
    name === undefined ? (await list(client, plural, options)).value : [await client.get(plural, name, { stale, at })]
  if (options.watch) return watch(client, plural, name, views, options)
  if (output === "json") return printData(name === undefined ? views : views[0], output)
  if (output === "yaml") return printData(await asCastFile(plural, views, name !== undefined), output)
  if (views.length > 0) return print(tableFor(plural, options).render(views, options.headers))
  note(`There are no ${plural}${isScoped(plural, options) ? ` in namespace "${client.namespace}"` : ""}.`)
}

const isScoped = (plural: Plural, { allNamespaces }: Options): boolean =>
  KIND_FACTS[plural].namespaced && !allNamespaces

const list = (client: Client, plural: Plural, options: Options): Promise<Indexed<View[]>> => {
  const { allNamespaces, selector: labels, service, all, stale, at } = options
  return client.listIndexed(plural, { allNamespaces, labels, service, all, stale, at })
}

function tableFor(plural: Plural, { allNamespaces }: Options): Table<View> {
  const columns = COLUMNS[plural] as readonly Column<View>[]
  return new Table(allNamespaces && KIND_FACTS[plural].namespaced ? [NAMESPACE_COLUMN, ...columns] : columns)
}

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

  await show(initial, options.headers)
  let before = new Map(initial.map((view) => [view.id, view]))
  for await (const _ of chances(client, { namespace: isScoped(plural, options) ? client.namespace : undefined })) {
    const now = new Map((await read()).map((view) => [view.id, view]))
    const changed = [...now.values()].filter((view) => JSON.stringify(view) !== JSON.stringify(before.get(view.id)))
    const gone = [...before.values()].filter(({ id }) => !now.has(id))
    await show([...changed, ...gone.map((view) => Object.assign(view, DELETED))], false)
    before = now
  }
}

async function getIngresses(name: string | undefined, options: Options): Promise<void> {
  const { allNamespaces, selector: labels, stale, at, output } = options
  if (options.watch || options.service) throw misuse("`rune get ingresses` takes no -w or --service.")
  const all = await listIngresses(await clientFor(options), { allNamespaces, labels, stale, at })
  const shown = all.filter((ingress) => ingress.name === (name ?? ingress.name))
  if (name !== undefined && shown.length === 0)
    throw new Failure(`There is no exposed service or route "${name}".`, EXIT.notFound)
  if (output !== "table") return printData(name === undefined ? shown : shown[0], output)
  if (shown.length === 0) return note("Nothing is exposed.")
  const columns = allNamespaces ? [NAMESPACE_COLUMN, ...INGRESS_COLUMNS] : INGRESS_COLUMNS
  print(new Table<Ingress>(columns).render(shown, options.headers))
}

async function getNetwork(name: string | undefined, options: Options): Promise<void> {
  if (name !== undefined || options.watch || options.selector || options.service)
    throw misuse("A cluster has one network, so `rune get network` takes no name, -w, -l or --service.")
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
