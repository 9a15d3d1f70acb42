import type { Client, ViewOf } from "../client/index.ts"
import { hostPort } from "../contract/address.ts"
import { reasonOf } from "./columns.ts"
import { asFailure, Failure } from "./failure.ts"
import { counted, note } from "./output.ts"
import { fullName, type Ref } from "./targets.ts"
import { chances, DEFAULT_WAIT_MS, timedOut, unlessMissing } from "./waiting.ts"

type Service = ViewOf<"services">
type Instance = ViewOf<"instances">

/** A node that is joining, or an instance that is stopping, makes room within this time. */
const UNPLACEABLE_GRACE_MS = 5_000

/** Up to this many services are read and reported one by one; more are listed and summed up. */
const FEW = 20
const EXPLAINED_FAILURES = 5
const LAST_OUTPUT_LINES = 20
const LAST_OUTPUT_TIMEOUT_MS = 5_000
const SUMMARY_INTERVAL_MS = 1_000

export interface RolloutOptions {
  /** The entry that began it. */
  readonly from: number
  readonly timeoutMs?: number
}

/** Waits until every service runs or has failed, and throws if any failed. */
export async function awaitRollout(client: Client, refs: readonly Ref[], options: RolloutOptions): Promise<Service[]> {
  const { from, timeoutMs = DEFAULT_WAIT_MS } = options
  const pending = new Map(refs.map((ref) => [fullName(ref), ref]))
  const running: Service[] = []
  const failed: Service[] = []
  const unplaceableSince = new Map<string, number>()
  const showProgress = progressReporter(refs.length)
  const namespaces = namespacesOf(refs)
  const namespace = namespaces.length === 1 ? namespaces[0] : undefined
  let services: Service[] = []

  const hasFailed = (service: Service): boolean => {
    if (service.statusReason !== "Unplaceable") unplaceableSince.delete(service.id)
    else if (!unplaceableSince.has(service.id)) unplaceableSince.set(service.id, performance.now())
    const isStuck = performance.now() - (unplaceableSince.get(service.id) ?? Infinity) >= UNPLACEABLE_GRACE_MS
    return service.scale > 0 && (service.status === "Failed" || isStuck)
  }

  for await (const _ of chances(client, { from, timeoutMs, namespace, kinds: ["services", "instances"] })) {
    services = await readServices(client, pending).catch(lostSight)
    for (const service of services) {
      const verdict = service.status === "Running" ? running : hasFailed(service) ? failed : undefined
      if (verdict?.push(service)) pending.delete(fullName(service))
    }
    showProgress(services, running.length, failed.length)
    if (pending.size === 0) break
  }
  if (failed.length > 0) throw await explainFailures(client, failed)
  if (pending.size === 0) return running
  const late = services.filter((service) => pending.has(fullName(service)))
  throw timedOut(`the rollout of ${counted(late.length, "service")}`, late.slice(0, FEW).map(standingOf))
}

const namespacesOf = (refs: Iterable<Ref>): (string | undefined)[] => [
  ...new Set([...refs].map((ref) => ref.namespace)),
]

function lostSight(error: unknown): never {
  const { message, exitCode } = asFailure(error)
  throw new Failure(`The change was accepted, but its rollout cannot be followed. ${message}`, exitCode)
}

async function listAround<Kind extends "services" | "instances">(
  client: Client,
  plural: Kind,
  refs: Iterable<Ref>,
): Promise<ViewOf<Kind>[]> {
  const namespaces = namespacesOf(refs)
  if (namespaces.length > FEW) return client.list(plural, { allNamespaces: true })
  return (await Promise.all(namespaces.map((namespace) => client.list(plural, { namespace })))).flat()
}

async function readServices(client: Client, wanted: ReadonlyMap<string, Ref>): Promise<Service[]> {
  const read = ({ name, namespace }: Ref): Promise<Service | undefined> =>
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

function standingOf(service: Service): string {
  const { status, scale, instanceCounts } = service
  const count = scale === 0 ? `${instanceCounts.live} left` : `${instanceCounts.upToDate}/${scale} ready`
  const standing = scale === 0 && status === "Running" ? "Stopped" : `${status}, ${count}`
  return `service ${fullName(service)}: ${standing}${service.statusReason ? ` (${reasonOf(service)})` : ""}`
}

function progressReporter(total: number): (services: readonly Service[], running: number, failed: number) => void {
  const shown = new Map<string, { line: string; at: number }>()
  const show = (subject: string, line: string, isUrgent: boolean): void => {
    const last = shown.get(subject)
    if (last && (last.line === line || (!isUrgent && performance.now() - last.at < SUMMARY_INTERVAL_MS))) return
    shown.set(subject, { line, at: performance.now() })
    note(line)
  }
  return (services, running, failed) => {
    const summary = `${running} of ${total} services are running${failed > 0 ? `, ${failed} failed` : ""}`
    if (total > FEW) show("", summary, running + failed === total)
    else for (const one of services) show(one.id, standingOf(one), one.scale <= FEW || one.status === "Running")
  }
}

async function explainFailures(client: Client, failed: readonly Service[]): Promise<Failure> {
  const accounts = await Promise.all(
    failed.map(async (service, at) => [
      `The rollout of service ${fullName(service)} failed. ${reasonOf(service)}`,
      // The verdict stands even if its details cannot be had.
      ...(at < EXPLAINED_FAILURES ? await lastWords(client, service).catch(() => []) : []),
    ]),
  )
  return new Failure(
    [...accounts.flat(), "The cluster keeps trying. `rune describe service NAME` shows more."].join("\n"),
  )
}

async function lastWords(client: Client, { name, namespace, metadata }: Service): Promise<string[]> {
  const [last] = (await client.list("instances", { namespace, service: name, all: true }))
    .filter((one) => one.metadata.serviceGeneration === metadata.templateGeneration)
    .filter(({ status }) => status === "Failed" || status === "Exited")
    .sort((a, b) => b.updatedAt.localeCompare(a.updatedAt))
  if (!last) return []
  const lines = last.exitCode === undefined ? [] : [`  Instance ${last.name} ended with exit status ${last.exitCode}.`]
  const request = { namespace, tail: LAST_OUTPUT_LINES, signal: AbortSignal.timeout(LAST_OUTPUT_TIMEOUT_MS) }
  const output: string[] = []
  try {
    for await (const { text, stream } of client.logs("instances", last.name, request))
      if (stream !== "notice") output.push(`    ${text}`)
  } catch (error) {
    lines.push(`  Its output cannot be read: ${asFailure(error).message}`)
  }
  return [...lines, ...(output.length > 0 ? ["  Its last output:", ...output] : [])]
}

export interface Whereabouts extends Ref {
  readonly urls: readonly string[]
  /** The image, if a node ran its own build of it. */
  readonly localImage?: string
}

export async function whereaboutsOf(client: Client, services: readonly Service[]): Promise<Whereabouts[]> {
  const notable = services.filter(({ image, ports, scale }) => scale > 0 && (image || ports?.length))
  const own = ({ name, namespace }: Ref): Promise<Instance[]> => client.list("instances", { namespace, service: name })
  const all = await (notable.length > FEW ? listAround(client, "instances", notable) : Promise.all(notable.map(own)))
  const byService = new Map(services.map((service): [string, Instance[]] => [service.id, []]))
  for (const instance of all.flat())
    if (instance.status === "Running") byService.get(instance.serviceId)?.push(instance)
  return services.map(({ id, name, namespace, image }) => {
    const instances = byService.get(id) ?? []
    const localImage = instances.some((instance) => instance.localImage) ? image : undefined
    return { namespace, name, urls: instances.flatMap(urlsOf), localImage }
  })
}

const WEB_PORTS = [80, 3000, 8000, 8080]

const urlsOf = ({ endpoints = [], metadata }: Instance): string[] =>
  endpoints.map(({ name, host, port }) => {
    const { protocol = "tcp", port: declared = port } = metadata.ports?.find((one) => one.name === name) ?? {}
    const isWeb = protocol === "tcp" && (/http|web|api/.test(name) || WEB_PORTS.includes(declared))
    return `${name.includes("https") ? "https" : isWeb ? "http" : protocol}://${hostPort(host, port)}`
  })
