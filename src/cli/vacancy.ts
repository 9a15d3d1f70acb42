import { fullName, type Named } from "../../domain/core/title.ts"
import { reasonOf } from "../client/columns.ts"
import type { Client, ViewOf } from "../client/index.ts"
import { Failure } from "./failure.ts"
import { patience } from "./outlook.ts"
import { counted, note } from "./output.ts"
import { listAround } from "./rollout.ts"
import { chances, type Patience, timedOut, unlessMissing } from "./waiting.ts"

type Instance = ViewOf<"instances">
type Service = ViewOf<"services">

const MAX_NAMED = 20

/** Why a service makes no headway. An instance that is starting or stopping without complaint is headway. */
function obstacleTo(service: Service, instances: readonly Instance[]): string | undefined {
  const isBusy = instances.some((one) => one.serviceId === service.id && !one.ready && !one.statusReason)
  if (service.statusReason === "Unknown" && service.atMostOne)
    return `It is at-most-one, and not known to have stopped. ${service.statusMessage}`
  return !isBusy && (service.status === "Pending" || service.status === "Failed") ? reasonOf(service) : undefined
}

/** Waits until a draining node has no instances, and throws once all that are left cannot move. */
export async function awaitVacancy(client: Client, node: Named & { id: string }, waiting: Patience): Promise<void> {
  const hasLasted = patience()
  const evicted = new Map<string, Named>()
  let lines: string[] = []
  for await (const _ of chances(client, waiting)) {
    const present = await unlessMissing(client.get("nodes", node.id))
    if (present && present.status !== "Draining" && present.availability !== "Draining")
      throw new Failure(`The drain of node ${node.name} was called off.`)
    const instances = await client.list("instances", { allNamespaces: true })
    const left = instances.filter(({ nodeId }) => nodeId === node.id)
    for (const instance of left) evicted.set(instance.serviceId, instance)
    const services = (await listAround(client, "services", evicted.values())).filter(({ id }) => evicted.has(id))
    if (left.length === 0) {
      for (const service of services.filter(({ statusReason }) => statusReason))
        note(`Warning: service ${fullName(service)} has left the node, and is ${service.status}. ${reasonOf(service)}`)
      return
    }
    if (left.length !== lines.length) note(`node ${node.name}: ${counted(left.length, "instance")} left`)
    const obstacles = new Map(services.map((service) => [service.id, obstacleTo(service, instances)]))
    const holdUpOf = (one: Instance): string | undefined =>
      one.pinnedBy && one.ownerKind === "service"
        ? `Volume ${one.pinnedBy} keeps it there. --move-volumes moves those of the local driver.`
        : obstacles.get(one.serviceId)
    lines = left.map((one) => `${fullName(one)}: ${holdUpOf(one) ?? "It is still moving."}`)
    const isStuck = left.every(holdUpOf)
    if (!hasLasted(node.id, isStuck)) continue
    const verdict = `${counted(left.length, "instance")} cannot leave node ${node.name}, which goes on draining:`
    throw new Failure([verdict, ...lines.slice(0, MAX_NAMED)].join("\n  "))
  }
  throw timedOut(`node ${node.name} to be empty`, lines.slice(0, MAX_NAMED))
}
