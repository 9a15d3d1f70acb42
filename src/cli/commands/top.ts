import type { Client } from "../../client/index.ts"
import type { InstanceUsage, Usage } from "../../contract/usage.ts"
import { EXIT, Failure, misuse } from "../failure.ts"
import { type Format, print, printData } from "../output.ts"
import { clientFor, type SessionOptions } from "../session.ts"
import { type Column, table } from "../table.ts"
import { parseTarget } from "../targets.ts"

interface Options extends SessionOptions {
  readonly output: Format
  readonly allNamespaces?: boolean
}

interface Row extends Partial<InstanceUsage> {
  readonly instances?: number
}

const mebibytes = (bytes: number | undefined): string | undefined =>
  bytes === undefined ? undefined : `${(bytes / 2 ** 20).toFixed(bytes < 10 * 2 ** 20 ? 1 : 0)}Mi`

const FIGURES: readonly Column<Row>[] = [
  ["CPU", ({ cpuPercent }) => (cpuPercent === undefined ? undefined : `${cpuPercent.toFixed(1)}%`)],
  ["MEMORY", (row) => mebibytes(row.memUsedBytes)],
]
const NAMESPACE: Column<Row> = ["NAMESPACE", (row) => row.namespace]
const NAME: Column<Row> = ["NAME", (row) => row.name]
const INSTANCES: Column<Row> = ["INSTANCES", (row) => row.instances]

const COLUMNS: Readonly<Record<string, readonly Column<Row>[]>> = {
  instances: [NAME, ["NODE", (row) => row.nodeName], ...FIGURES, ["LIMIT", (row) => mebibytes(row.memLimitBytes)]],
  services: [NAME, INSTANCES, ...FIGURES],
  nodes: [NAME, INSTANCES, ...FIGURES, ["TOTAL", (row) => mebibytes(row.memLimitBytes)]],
}

/** A service has figures only if all of its instances have. */
function sumsByService(instances: readonly InstanceUsage[]): Row[] {
  const sums = new Map<string, Row>()
  for (const instance of instances) {
    const { namespace, serviceName: name } = instance
    const sum = sums.get(`${namespace}/${name}`) ?? { instances: 0, cpuPercent: 0, memUsedBytes: 0 }
    const add = (figure: keyof Usage): number | undefined => {
      const [before, more] = [sum[figure], instance[figure]]
      return before === undefined || more === undefined ? undefined : Math.round((before + more) * 100) / 100
    }
    const figures = { cpuPercent: add("cpuPercent"), memUsedBytes: add("memUsedBytes") }
    sums.set(`${namespace}/${name}`, { namespace, name, instances: (sum.instances ?? 0) + 1, ...figures })
  }
  return [...sums.values()]
}

interface Report {
  readonly items: readonly Row[]
  readonly unanswered: readonly string[]
}

async function measureNodes(client: Client, name: string | undefined): Promise<Report> {
  const report = await client.nodeUsage()
  if (name === undefined) return report
  const items = report.items.filter((node) => node.name === name)
  if (items.length === 0) throw new Failure(`There is no node "${name}".`, EXIT.notFound)
  return { items, unanswered: report.unanswered.filter((node) => node === name) }
}

export async function top(kind: string, second: string | undefined, options: Options): Promise<void> {
  const { plural, name } = parseTarget(kind, second)
  const columns = COLUMNS[plural]
  if (!columns) throw misuse("Only instances, services and nodes can be measured.")
  if (plural === "nodes" && (options.namespace || options.allNamespaces)) throw misuse("Nodes have no namespace.")
  const client = await clientFor(options)
  const query = { namespace: options.allNamespaces ? undefined : client.namespace, service: name }
  const { items, unanswered }: Report =
    plural === "nodes"
      ? await measureNodes(client, name)
      : await client
          .instanceUsage(query)
          .then((report) => (plural === "services" ? { ...report, items: sumsByService(report.items) } : report))
  if (options.output !== "table") await printData(items, options.output)
  else print(table(options.allNamespaces ? [NAMESPACE, ...columns] : columns, items))
  if (unanswered.length > 0) throw new Failure(`These nodes did not answer: ${unanswered.join(", ")}.`, EXIT.timeout)
}
