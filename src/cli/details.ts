import { COLUMNS, NAMESPACE_COLUMN, sizeOf } from "../client/columns.ts"
import type { Client, Plural, Point, ViewOf } from "../client/index.ts"
import { type Stage, sketchOf, spanOf } from "../client/stages.ts"
import { LINK_COLUMNS, linksOf } from "./dependencies.ts"
import { unlessHidden } from "./outlook.ts"
import { type Column, table } from "./table.ts"

type Instance = ViewOf<"instances">

/** What `rune describe` prints below a resource's fields. */
export interface Details {
  /** The fields that the sections show better. */
  readonly replaces?: readonly string[]
  readonly sections: readonly string[]
}

type Reading = { readonly stale?: boolean; readonly at?: Point }

const MAX_TIMELINES = 20

const section = <Row>(title: string, columns: readonly Column<Row>[], rows: readonly Row[] = []): string[] =>
  rows.length > 0 ? [`${title}:\n${table(columns, rows)}`] : []

const STAGE_COLUMNS: readonly Column<Stage>[] = [
  ["STAGE", ({ stage }) => stage],
  ["STATUS", ({ status }) => status],
  ["STARTED", ({ startedAt }) => startedAt],
  ["TOOK", ({ status, durationMs }) => (status === "Running" ? undefined : spanOf(durationMs))],
  ["ATTEMPT", ({ attempt }) => attempt],
  ["MESSAGE", ({ message }) => message],
]

const INIT_COLUMNS: readonly Column<NonNullable<Instance["initStates"]>[number]>[] = [
  ["NAME", ({ name }) => name],
  ["STATUS", ({ status }) => status],
  ["ATTEMPTS", ({ attempts }) => attempts],
  ["EXIT", ({ exitCode }) => exitCode],
  ["REASON", ({ reason, message }) => [reason, message].filter(Boolean).join(": ")],
]

const amountOf = (resource: string, amount: number): string =>
  resource === "cpu" ? `${amount}m` : resource === "memory" || resource === "storage" ? sizeOf(amount) : `${amount}`

type Amounts = Readonly<Record<string, number | undefined>>

const shares = (title: string, headings: readonly [string, string], used: object, limits: Amounts = {}): string[] =>
  section<[string, number]>(
    title,
    [
      ["RESOURCE", ([resource]) => resource],
      [headings[0], ([resource, amount]) => amountOf(resource, amount)],
      [headings[1], ([resource]) => (limits[resource] ? amountOf(resource, limits[resource]) : undefined)],
      [
        "SHARE",
        ([resource, amount]) => (limits[resource] ? `${Math.round((100 * amount) / limits[resource])}%` : undefined),
      ],
    ],
    Object.entries(used),
  )

/** Those that are not ready come first, being the ones that somebody asks about. */
function timelinesOf(instances: readonly Instance[]): string[] {
  const shown = instances.filter(({ status }) => status !== "Stopped").sort((a, b) => Number(a.ready) - Number(b.ready))
  const lines = shown.slice(0, MAX_TIMELINES).map(({ name, timeline }) => `${name}  ${sketchOf(timeline)}`)
  if (shown.length > MAX_TIMELINES) lines.push("`rune describe instance NAME` shows the others.")
  return lines.length > 0 ? [["Timelines:", ...lines].join("\n")] : []
}

type Detailer<Kind extends Plural> = (client: Client, view: ViewOf<Kind>, reading: Reading) => Promise<Details>

const DETAILERS: { readonly [Kind in Plural]?: Detailer<Kind> } = {
  async services(client, service, reading) {
    const instances = await client.list("instances", { service: service.name, all: true, ...reading })
    return {
      replaces: ["dependencyStatus"],
      sections: [
        ...section("Dependencies", LINK_COLUMNS.slice(1), linksOf(service)),
        ...section("Instances", COLUMNS.instances, instances),
        ...timelinesOf(instances),
      ],
    }
  },
  async jobs(client, { id }, reading) {
    const runs = (await client.list("jobruns", reading)).filter(({ jobId }) => jobId === id)
    return {
      replaces: ["lastRun"],
      sections: section(
        "Runs",
        COLUMNS.jobruns,
        runs.sort((a, b) => a.number - b.number),
      ),
    }
  },
  async jobruns(client, { name }, reading) {
    const own = (await client.list("instances", { all: true, ...reading })).filter(({ jobRun }) => jobRun === name)
    return { sections: [...section("Instances", COLUMNS.instances, own), ...timelinesOf(own)] }
  },
  instances: async (_, { timeline, initStates }) => ({
    replaces: ["timeline", "initStates"],
    sections: [...section("Timeline", STAGE_COLUMNS, timeline), ...section("Init steps", INIT_COLUMNS, initStates)],
  }),
  async volumes(client, { namespace, name }, reading) {
    const snapshots = await client.list("snapshots", reading).catch(unlessHidden)
    const usage =
      reading.at === undefined ? await client.volumeUsage({ namespace, name }).catch(unlessHidden) : undefined
    const { usedBytes, capacityBytes } = usage?.items[0] ?? {}
    return {
      sections: [
        ...(usedBytes === undefined
          ? []
          : shares("Usage", ["USED", "SIZE"], { storage: usedBytes }, { storage: capacityBytes })),
        ...section(
          "Snapshots",
          COLUMNS.snapshots,
          snapshots?.filter(({ sourceVolume }) => sourceVolume === name),
        ),
      ],
    }
  },
  async nodes(client, { id, requested, resources }, reading) {
    const instances = await client.list("instances", { allNamespaces: true, ...reading })
    const own = instances.filter(({ nodeId }) => nodeId === id)
    return {
      replaces: ["requested", "resources"],
      sections: [
        ...shares("Resources", ["REQUESTED", "CAPACITY"], requested, resources),
        ...section("Instances", [NAMESPACE_COLUMN, ...COLUMNS.instances], own),
      ],
    }
  },
  namespaces: async (client, { name, usage, quota }, reading) => ({
    replaces: ["usage", "quota"],
    sections: [
      ...shares("Quota", ["USED", "LIMIT"], usage, quota),
      ...section("Services", COLUMNS.services, await client.list("services", { namespace: name, ...reading })),
    ],
  }),
}

export const detailsOf = async <Kind extends Plural>(
  client: Client,
  plural: Kind,
  view: ViewOf<Kind>,
  reading: Reading,
): Promise<Details> => (await DETAILERS[plural]?.(client, view, reading)) ?? { sections: [] }
