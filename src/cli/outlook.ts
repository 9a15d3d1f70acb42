import { fullName } from "../../domain/core/title.ts"
import { type Client, isProblem, type ViewOf } from "../client/index.ts"
import { unlessMissing } from "./waiting.ts"

type Service = ViewOf<"services">
type Dependency = NonNullable<Service["dependencyStatus"]>[number]

/** A node that is joining, an instance that is stopping or a secret that is cast next arrives within this time. */
const GRACE_MS = 5_000

/** Says whether something has been stuck at every look for a few seconds. */
export function patience(): (key: string, isStuck: boolean) => boolean {
  const since = new Map<string, number>()
  return (key, isStuck) => {
    if (!isStuck) since.delete(key)
    else if (!since.has(key)) since.set(key, performance.now())
    return performance.now() - (since.get(key) ?? Infinity) >= GRACE_MS
  }
}

/** Finds, at one moment, the services that will not get anywhere until somebody helps. */
export class Outlook {
  readonly #client: Client
  readonly #known: ReadonlyMap<string, Service>
  readonly #troubles = new Map<string, Promise<string | undefined>>()

  constructor(client: Client, known: readonly Service[]) {
    this.#client = client
    this.#known = new Map(known.map((service) => [fullName(service), service]))
  }

  /** What it waits for in vain. That is empty if its status says it all. */
  async obstacleTo({ statusReason, dependencyStatus = [] }: Service): Promise<string | undefined> {
    if (statusReason === "Unplaceable" || statusReason === "ConfigMissing") return ""
    if (statusReason !== "DependencyNotReady") return undefined
    // With a timeout, the user has said how long to wait.
    const open = dependencyStatus.filter(({ met, timeoutSeconds }) => !met && timeoutSeconds === undefined)
    return (await Promise.all(open.map((dependency) => this.#troubleWith(dependency)))).find(Boolean)
  }

  #troubleWith(dependency: Dependency): Promise<string | undefined> {
    const title = `The ${dependency.kind} ${fullName(dependency)}`
    if (!dependency.exists) return Promise.resolve(`${title} does not exist.`)
    const trouble = this.#troubles.get(title) ?? this.#examine(title, dependency).catch(unlessHidden)
    this.#troubles.set(title, trouble)
    return trouble
  }

  async #examine(title: string, { kind, namespace, name }: Dependency): Promise<string | undefined> {
    if (kind === "job") {
      const { status, statusReason = "" } = (await unlessMissing(this.#client.get("jobs", name, { namespace }))) ?? {}
      if (status === "Suspended") return `${title} is suspended. \`rune job run ${name}\` runs it.`
      return ["Unplaceable", "ConfigMissing"].includes(statusReason)
        ? `${title} is ${status} (${statusReason}).`
        : undefined
    }
    const service =
      this.#known.get(fullName({ namespace, name })) ??
      (await unlessMissing(this.#client.get("services", name, { namespace })))
    if (!service) return undefined
    if (service.scale === 0) return `${title} is stopped.`
    const obstacle = service.status === "Failed" ? "" : await this.obstacleTo(service)
    return obstacle === "" ? `${title} is ${service.status} (${service.statusReason}).` : obstacle
  }
}

/** For what is only read to explain more, and which the caller may have no right to see. */
export function unlessHidden(error: unknown): undefined {
  if (!isProblem(error, "Forbidden")) throw error
  return undefined
}
