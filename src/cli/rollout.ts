import { fullName, type Named } from "../../domain/core/title.ts"
import { reasonOf } from "../client/columns.ts"
import type { Client, ViewOf } from "../client/index.ts"
import { hostPort } from "../contract/address.ts"
import { asFailure, Failure } from "./failure.ts"
import { Outlook, patience } from "./outlook.ts"
import { counted } from "./output.ts"
import { postMortem } from "./post-mortem.ts"
import { FEW, Progress, standingOf } from "./progress.ts"
import { chances, DEFAULT_WAIT_MS, timedOut, unlessMissing } from "./waiting.ts"

type Service = ViewOf<"services">
type Instance = ViewOf<"instances">

const EXPLAINED_FAILURES = 5

export interface RolloutOptions {
  /** The entry that began it. */
  readonly from: number
  readonly timeoutMs?: number
  /** It began a gradual scaling to this count, whose end is the verdict. */
  readonly scalingTo?: number
  /** Ends the wait after one more look, as if the time were up. */
  readonly signal?: AbortSignal
}

export class FailedRollout extends Failure {}

interface Setback {
  readonly service: Service
  readonly account: string
}

/** Waits until every service runs or has failed, and throws if any failed. */
export async function awaitRollout(
  client: Client,
  refs: readonly Named[],
  options: RolloutOptions,
): Promise<Service[]> {
  const { from, timeoutMs = DEFAULT_WAIT_MS, scalingTo, signal } = options
  const pending = new Map(refs.map((ref) => [fullName(ref), ref]))
  const running: Service[] = []
  const failed: Setback[] = []
  const hasLasted = patience()
  const progress = new Progress(client, refs.length)
  const namespaces = namespacesOf(refs)
  const namespace = namespaces.length === 1 ? namespaces[0] : undefined
  let services: Service[] = []

  async function accountOf(service: Service, outlook: Outlook): Promise<string | undefined> {
    const scaling = scalingTo === undefined ? undefined : service.scaling
    if (scaling?.status === "cancelled" || scaling?.target_scale !== scalingTo)
      return `The scaling of service ${fullName(service)} gave way to a later change.`
    if (scaling?.status === "failed")
      return `The scaling of service ${fullName(service)} failed, and its scale is ${service.scale}. ${scaling.failure_reason}`
    const obstacle = await outlook.obstacleTo(service).catch(lostSight)
    const hasFailed = service.status === "Failed" && scaling?.status !== "in_progress"
    const isOver = hasLasted(service.id, obstacle !== undefined) || hasFailed
    const account = `The rollout of service ${fullName(service)} failed. ${reasonOf(service)} ${obstacle ?? ""}`
    return service.scale > 0 && isOver ? account.trimEnd() : undefined
  }

  for await (const _ of chances(client, { from, timeoutMs, namespace, kinds: ["services", "instances"], signal })) {
    services = await readServices(client, pending).catch(lostSight)
    const outlook = new Outlook(client, services)
    for (const service of services) {
      const account = await accountOf(service, outlook)
      if (account) failed.push({ service, account })
      else if (service.status === "Running") running.push(service)
      else continue
      pending.delete(fullName(service))
    }
    await progress.show(services, running.length, failed.length)
    if (pending.size === 0) break
  }
  if (failed.length > 0) throw await explainFailures(client, failed)
  if (pending.size === 0) return running
  const late = services.filter((service) => pending.has(fullName(service)))
  throw timedOut(`the rollout of ${counted(late.length, "service")}`, late.slice(0, FEW).map(standingOf))
}

const namespacesOf = (refs: Iterable<Named>): (string | undefined)[] => [
  ...new Set([...refs].map((ref) => ref.namespace)),
]

export function lostSight(error: unknown): never {
  const { message, exitCode } = asFailure(error)
  throw new Failure(`The change was accepted, but its rollout cannot be followed. ${message}`, exitCode)
}

export async function listAround<Kind extends "services" | "instances">(
  client: Client,
  plural: Kind,
  refs: Iterable<Named>,
): Promise<ViewOf<Kind>[]> {
  const namespaces = namespacesOf(refs)
  if (namespaces.length > FEW) return client.list(plural, { allNamespaces: true })
  return (await Promise.all(namespaces.map((namespace) => client.list(plural, { namespace })))).flat()
}

async function readServices(client: Client, wanted: ReadonlyMap<string, Named>): Promise<Service[]> {
  const read = ({ name, namespace }: Named): Promise<Service | undefined> =>
    unlessMissing(client.get("services", name, { namespace }))
  const found = await (wanted.size > FEW
    ? listAround(client, "services", wanted.values())
    : Promise.all([...wanted.values()].map(read)))
  const services = found.flatMap((one) => (one && wanted.has(fullName(one)) ? [one] : []))
  const present = new Set(services.map(fullName))
  const gone = [...wanted.keys()].find((name) => !present.has(name))
  if (gone) throw new Failure(`Service ${gone} was deleted meanwhile.`)
  return services
}

async function explainFailures(client: Client, failed: readonly Setback[]): Promise<Failure> {
  const accounts = await Promise.all(
    failed.map(async ({ service, account }, at) => [
      account,
      // The verdict stands even if its details cannot be had.
      ...(at < EXPLAINED_FAILURES ? await postMortem(client, service).catch(() => []) : []),
    ]),
  )
  const advice = "`rune describe service NAME` shows more, and what the cluster is still trying."
  return new FailedRollout([...accounts.flat(), advice].join("\n"))
}

export interface Whereabouts extends Named {
  readonly urls: readonly string[]
  readonly nodes: readonly string[]
  /** The image, if a node ran its own build of it. */
  readonly localImage?: string
}

export async function whereaboutsOf(client: Client, services: readonly Service[]): Promise<Whereabouts[]> {
  const notable = services.filter(({ image, ports, scale }) => scale > 0 && (image || ports?.length))
  const own = ({ name, namespace }: Named): Promise<Instance[]> =>
    client.list("instances", { namespace, service: name })
  const all = await (notable.length > FEW ? listAround(client, "instances", notable) : Promise.all(notable.map(own)))
  const byService = new Map(services.map((service): [string, Instance[]] => [service.id, []]))
  for (const instance of all.flat())
    if (instance.status === "Running") byService.get(instance.serviceId)?.push(instance)
  return services.map(({ id, name, namespace, image }) => {
    const instances = byService.get(id) ?? []
    const localImage = instances.some((instance) => instance.localImage) ? image : undefined
    const nodes = [...new Set(instances.flatMap(({ nodeName }) => nodeName ?? []))]
    return { namespace, name, urls: [...new Set(instances.flatMap(urlsOf))], nodes, localImage }
  })
}

const WEB_PORTS = [80, 3000, 8000, 8080]

const urlsOf = ({ endpoints = [], metadata }: Instance): string[] =>
  endpoints.map(({ name, host, port }) => {
    const { protocol = "tcp", port: declared = port } = metadata.ports?.find((one) => one.name === name) ?? {}
    const isWeb = protocol === "tcp" && (/http|web|api/.test(name) || WEB_PORTS.includes(declared))
    return `${name.includes("https") ? "https" : isWeb ? "http" : protocol}://${hostPort(host, port)}`
  })
