import type { Client, Plural, ViewOf } from "../../client/index.ts"
import { COLUMNS, NAMESPACE_COLUMN } from "../columns.ts"
import { print, toYaml } from "../output.ts"
import { clientFor, type SessionOptions } from "../session.ts"
import { table } from "../table.ts"
import { parseNamedTarget } from "../targets.ts"

interface Options extends SessionOptions {
  readonly stale?: boolean
}

const FIRST_FIELDS = ["name", "namespace", "status", "statusReason", "statusMessage"]

export async function describe(kind: string, second: string | undefined, options: Options): Promise<void> {
  const { plural, name } = parseNamedTarget(kind, second)
  const client = await clientFor(options)
  const view = await client.get(plural, name, { stale: options.stale })
  const related = await relatedTo(client, plural, view, options)
  print((await toYaml({ ...Object.fromEntries(FIRST_FIELDS.map((field) => [field, undefined])), ...view })).trimEnd())
  if (related) print(`\n${related}`)
}

async function relatedTo(client: Client, plural: Plural, view: ViewOf<Plural>, { stale }: Options): Promise<string> {
  switch (plural) {
    case "services": {
      const instances = await client.list("instances", { service: view.name, all: true, stale })
      return `Instances:\n${table(COLUMNS.instances, instances)}`
    }
    case "nodes": {
      const instances = await client.list("instances", { allNamespaces: true, stale })
      const own = instances.filter(({ nodeId }) => nodeId === view.id)
      return `Instances:\n${table([NAMESPACE_COLUMN, ...COLUMNS.instances], own)}`
    }
    case "namespaces":
      return `Services:\n${table(COLUMNS.services, await client.list("services", { namespace: view.name, stale }))}`
    default:
      return ""
  }
}
