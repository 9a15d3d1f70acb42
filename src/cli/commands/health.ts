import pLimit from "p-limit"
import type { HealthCheckResult, InstanceHealth } from "../../client/index.ts"
import { type Format, note, print, printData } from "../output.ts"
import { clientFor, type SessionOptions } from "../session.ts"
import { type Column, table } from "../table.ts"

interface Options extends SessionOptions {
  readonly output: Format
  readonly checks?: boolean
}

const SERVICES_AT_ONCE = 8

const yesOrNo = (holds: boolean): string => (holds ? "yes" : "no")

const INSTANCE_COLUMNS: readonly Column<InstanceHealth>[] = [
  ["INSTANCE", ({ name }) => name],
  ["NODE", ({ nodeName }) => nodeName],
  ["LIVE", ({ liveness }) => yesOrNo(liveness)],
  ["READY", ({ readiness }) => yesOrNo(readiness)],
  ["LAST CHECKED", ({ lastChecked }) => lastChecked],
  ["MESSAGE", ({ message }) => message],
]

const CHECK_COLUMNS: readonly Column<HealthCheckResult & { readonly name: string }>[] = [
  ["INSTANCE", ({ name }) => name],
  ["CHECK", ({ checkType }) => checkType],
  ["TIME", ({ checkTime }) => checkTime],
  ["RESULT", ({ success }) => (success ? "passed" : "failed")],
  ["TOOK", ({ duration }) => duration],
  ["MESSAGE", ({ message }) => message],
]

export async function health(service: string | undefined, options: Options): Promise<void> {
  const client = await clientFor(options)
  const names =
    service === undefined ? (await client.list("services", { stale: true })).map(({ name }) => name) : [service]
  const fewAtOnce = pLimit(SERVICES_AT_ONCE)
  const instances = (await Promise.all(names.map((name) => fewAtOnce(() => client.health(name))))).flat()
  if (options.output !== "table") return printData(instances, options.output)
  if (instances.length === 0) return note(`There are no live instances in namespace "${client.namespace}" to show.`)
  print(table(INSTANCE_COLUMNS, instances))
  if (!options.checks) return
  const checks = instances.flatMap(({ name, checks }) => checks.map((check) => ({ ...check, name })))
  if (checks.length > 0) print(`\n${table(CHECK_COLUMNS, checks)}`)
  else note("No probe has run.")
}
