import type { BlobRef } from "../../domain/blob/model.ts"
import type { CastTerms } from "../../domain/cast/cast.ts"
import type { CommandInput, Resources } from "../../domain/commands.ts"
import type { Move } from "../../domain/instance/rebalance.ts"
import type { Plural, ViewOf } from "../../domain/kinds.ts"
import type { ClusterNetworkView } from "../../domain/network/view.ts"
import type { NodeRole } from "../../domain/node/model.ts"
import {
  type Applied,
  type ClusterStatus,
  type Finding,
  type IssuedJoinToken,
  type ListQuery,
  MAX_PAGE_ITEMS,
  outputPath,
  PATHS,
  type Page,
  type ReadQuery,
  resourcePath,
  type WatchEvent,
} from "../contract/api.ts"
import { healthPath, type InstanceHealth } from "../contract/health.ts"
import type { LogEntry, LogQuery } from "../contract/history.ts"
import type { OutputLine, OutputQuery, Talker } from "../contract/output.ts"
import { type StackDetails, stackDetailsPath } from "../contract/stacks.ts"
import {
  type InstanceUsageReport,
  type NodeUsageReport,
  USAGE_PATHS,
  type VolumeUsageReport,
} from "../contract/usage.ts"
import { Access } from "./access.ts"
import { Apps } from "./apps.ts"
import { type ClientOptions, Connection, type Effort, type Indexed } from "./connection.ts"
import { runeError } from "./error.ts"
import { type Exec, type ExecOptions, exec } from "./exec.ts"
import { Functions } from "./functions.ts"
import { HistoryClient, REBUILDING } from "./history.ts"
import { KIND_FACTS, type SpecOf } from "./kinds.ts"
import { Observe } from "./observe.ts"
import { Packages } from "./packages.ts"
import { type PortForward, type PortForwardOptions, portForward } from "./port-forward.ts"
import { Releases } from "./releases.ts"
import { Secrets } from "./secrets.ts"
import { Session } from "./session.ts"
import { bytesOf, valuesOf, watchEvents } from "./streams.ts"

const STALE_ADVICE = "A stale read (--stale) needs no quorum, and neither does `rune logs`."
const BACKUP_SILENCE_MS = 60_000

/** For calls that the server answers only after it has waited for other nodes. */
const PATIENT: Effort = { extraMs: 10_000 }

export interface InNamespace {
  /** The default is the client's. */
  readonly namespace?: string
}

export interface Abortable {
  readonly signal?: AbortSignal
}

export interface SubmitOptions {
  /** Decide, but change nothing. */
  readonly dryRun?: boolean
}

export interface WriteOptions extends SubmitOptions, InNamespace {
  /** Refuse unless the resource is at this generation. Zero means that it must not exist. */
  readonly ifGeneration?: number
}

export interface DeleteOptions extends WriteOptions {
  readonly force?: boolean
  /** For a service or an instance, in place of its drain and grace period. */
  readonly graceSeconds?: number
}

export interface ListOptions extends Omit<ListQuery, "cursor" | "limit">, InNamespace, Abortable {
  readonly allNamespaces?: boolean
}

export interface WatchOptions extends Abortable {
  /** Give what follows this index. The default is now. */
  readonly from?: number | string
  readonly kinds?: readonly Plural[]
  /** The default is every namespace. */
  readonly namespace?: string
}

/** A cluster's API. A call that fails rejects with a `RuneError`. */
export class Client {
  readonly namespace: string
  readonly access: Access
  readonly observe: Observe
  readonly secrets: Secrets
  readonly functions: Functions
  readonly history: HistoryClient
  readonly releases: Releases
  readonly apps: Apps
  readonly packages: Packages
  readonly #connection: Connection
  #session: Session | undefined

  constructor(options: ClientOptions) {
    this.namespace = options.namespace ?? "default"
    this.#connection = new Connection(options)
    this.access = new Access(this.#connection)
    this.functions = new Functions(this.#connection, this.namespace)
    this.observe = new Observe(this.#connection)
    this.secrets = new Secrets(this.#connection, this.namespace)
    this.apps = new Apps(this.#connection, this.namespace)
    this.releases = new Releases(this.#connection, this.namespace)
    this.packages = new Packages(this.#connection)
    this.history = new HistoryClient(this.#connection)
  }

  /** The URL that the next call tries first. */
  get server(): string {
    return this.#connection.servers.current
  }

  async get<Kind extends Plural>(
    plural: Kind,
    name: string,
    { namespace, stale, at, signal }: ReadQuery & InNamespace & Abortable = {},
  ): Promise<ViewOf<Kind>> {
    const path = resourcePath(plural, this.#namespaceOf(plural, namespace), pathName(name))
    return (await this.#read<ViewOf<Kind>>(path, { stale, at }, signal)).value
  }

  async list<Kind extends Plural>(plural: Kind, options?: ListOptions): Promise<ViewOf<Kind>[]> {
    return (await this.listIndexed(plural, options)).value
  }

  /** A list, with the index to watch from so that no later change is missed. */
  async listIndexed<Kind extends Plural>(plural: Kind, options: ListOptions = {}): Promise<Indexed<ViewOf<Kind>[]>> {
    const { namespace, allNamespaces, signal, ...query } = options
    const path = resourcePath(plural, allNamespaces ? "" : this.#namespaceOf(plural, namespace))
    const items: ViewOf<Kind>[] = []
    let index: number | undefined
    let cursor: string | undefined
    do {
      const page = await this.#read<Page<ViewOf<Kind>>>(path, { ...query, cursor, limit: MAX_PAGE_ITEMS }, signal)
      items.push(...page.value.items)
      index ??= page.index
      if (query.at !== undefined) query.at = index
      cursor = page.value.next
    } while (cursor !== undefined)
    return { value: items, index }
  }

  /** Takes effect once, however often it is retried. Concurrent calls share requests, and have no order. */
  submit(command: CommandInput, { dryRun }: SubmitOptions = {}): Promise<Applied> {
    this.#session ??= new Session(this.#connection)
    return this.#session.submit(dryRun ? { ...command, dryRun } : command)
  }

  /** Stores a tar file, which may be gzipped, for templates to mount by its digest. Cast one within the hour. */
  async uploadArchive(bytes: Uint8Array, { namespace = this.namespace }: InNamespace = {}): Promise<BlobRef> {
    const path = `/v1/namespaces/${pathName(namespace)}/archives`
    const request = { method: "POST", path, headers: { "content-type": "application/x-tar" }, body: bytes } as const
    return (await this.#connection.json<BlobRef>(request, { extraMs: BACKUP_SILENCE_MS })).value
  }

  /** Creates or updates one resource. */
  apply<Kind extends keyof Resources>(plural: Kind, spec: SpecOf<Kind>, options: WriteOptions = {}): Promise<Applied> {
    const { namespace, ifGeneration } = options
    const placed = { namespace: this.#namespaceOf(plural, namespace), ...spec }
    return this.submit({ type: KIND_FACTS[plural].apply, spec: placed, ifGeneration } as CommandInput, options)
  }

  /** Creates or updates all of the resources, or none. */
  cast(
    resources: { readonly [Kind in keyof Resources]: readonly SpecOf<Kind>[] },
    { force, tag, ...options }: SubmitOptions & InNamespace & CastTerms = {},
  ): Promise<Applied> {
    const placed = Object.entries(resources).map(([plural, specs = []]) => {
      const namespace = this.#namespaceOf(plural as Plural, options.namespace)
      return [plural, specs.map((spec) => ({ namespace, ...spec }))]
    })
    return this.submit({ type: "Cast", ...Object.fromEntries(placed), force, tag }, options)
  }

  scale(name: string, scale: number, options: WriteOptions = {}): Promise<Applied> {
    return this.submit({ type: "ScaleService", ...this.#target("services", name, options), scale }, options)
  }

  restart(name: string, options: WriteOptions = {}): Promise<Applied> {
    return this.submit({ type: "RestartService", ...this.#target("services", name, options) }, options)
  }

  /** Makes a run of a job now, and gives its name. */
  async runJob(name: string, options: InNamespace = {}): Promise<Applied & { readonly run: string }> {
    const applied = await this.submit({ type: "RunJob", ...this.#target("jobs", name, options) })
    return { ...applied, run: applied.impacts.find(({ kind }) => kind === "jobrun")?.name ?? "" }
  }

  /** What providers said when a stack's last run failed. The call is logged. */
  async stackDetails(name: string, { namespace = this.namespace }: InNamespace = {}): Promise<string> {
    return (await this.#post<StackDetails>(stackDetailsPath(namespace, pathName(name)), {})).details
  }

  /** Resolves once deletion has begun. `force` takes a namespace's services with it, or gives up a node's instances. */
  delete(plural: Plural, name: string, options: DeleteOptions = {}): Promise<Applied> {
    const { deletion, forcible } = KIND_FACTS[plural]
    const force = forcible ? options.force : undefined
    const command = {
      type: deletion,
      ...this.#target(plural, name, options),
      force,
      graceSeconds: options.graceSeconds,
    }
    return this.submit(command as CommandInput, options)
  }

  /** Every change in order, each once, across failures of servers. It ends when the signal is aborted. */
  watch({ from, kinds, namespace, signal }: WatchOptions = {}): AsyncGenerator<WatchEvent> {
    return watchEvents(this.#connection, { from: from?.toString(), kinds: kinds?.join(","), namespace }, signal)
  }

  /** The latest probe results of a service's live instances. */
  async health(service: string, { namespace = this.namespace }: InNamespace = {}): Promise<readonly InstanceHealth[]> {
    const path = healthPath(namespace, pathName(service))
    return (await this.#connection.json<Page<InstanceHealth>>({ path }, PATIENT)).value.items
  }

  /** What a workload printed. */
  logs(
    plural: Talker,
    name: string,
    { namespace = this.namespace, signal, ...query }: OutputQuery & InNamespace & Abortable = {},
  ): AsyncGenerator<OutputLine> {
    return valuesOf(this.#connection, { path: outputPath(plural, namespace, pathName(name)), query, signal })
  }

  /** Runs a command in an instance, or in one of a service's. It resolves once the command has started. */
  exec(name: string, options: ExecOptions = {}): Promise<Exec> {
    return exec(this.#connection, name, { ...options, namespace: options.namespace ?? this.namespace })
  }

  /** Opens a way to some ports of an instance, or of one of a service's. */
  portForward(name: string, options: PortForwardOptions): Promise<PortForward> {
    return portForward(this.#connection, name, { ...options, namespace: options.namespace ?? this.namespace })
  }

  /** What the running instances use now: those of a namespace, or of all. */
  async instanceUsage(query: { namespace?: string; service?: string } = {}): Promise<InstanceUsageReport> {
    return (await this.#connection.json<InstanceUsageReport>({ path: USAGE_PATHS.instances, query }, PATIENT)).value
  }

  async volumeUsage(query: { namespace?: string; name?: string } = {}): Promise<VolumeUsageReport> {
    return (await this.#connection.json<VolumeUsageReport>({ path: USAGE_PATHS.volumes, query }, PATIENT)).value
  }

  async nodeUsage(): Promise<NodeUsageReport> {
    return (await this.#connection.json<NodeUsageReport>({ path: USAGE_PATHS.nodes }, PATIENT)).value
  }

  /** The replicated log, oldest first: `limit` entries at `from` or at its end, or with neither, all that is kept. */
  log(query?: LogQuery): AsyncGenerator<LogEntry> {
    return this.history.entries(query)
  }

  async network(query: ReadQuery = {}): Promise<ClusterNetworkView> {
    return (await this.#read<ClusterNetworkView>(PATHS.network, query)).value
  }

  /** What would even out the nodes' load. Each is made by a `MoveInstance` command. */
  async movesToRebalance(maxMoves?: number): Promise<readonly Move[]> {
    return (await this.#connection.json<{ moves: Move[] }>({ path: PATHS.rebalance, query: { maxMoves } })).value.moves
  }

  async clusterStatus(): Promise<ClusterStatus> {
    return (await this.#connection.json<ClusterStatus>({ path: PATHS.cluster })).value
  }

  async checkup(): Promise<readonly Finding[]> {
    return (await this.#connection.json<{ findings: Finding[] }>({ path: PATHS.checkup }, PATIENT)).value.findings
  }

  issueJoinToken(role: NodeRole, lifetimeSeconds?: number): Promise<IssuedJoinToken> {
    return this.#post(PATHS.joinTokens, { role, lifetimeSeconds })
  }

  transferLeadership(to?: string): Promise<{ readonly leader: string }> {
    return this.#post(PATHS.transfer, { to }, PATIENT)
  }

  exportKey(): Promise<{ readonly key: string; readonly fingerprint: string }> {
    return this.#post(PATHS.key, {})
  }

  /** The bytes of a backup file. */
  backup({ signal }: Abortable = {}): AsyncGenerator<Uint8Array> {
    return bytesOf(this.#connection, { path: PATHS.backup, signal }, BACKUP_SILENCE_MS)
  }

  /** Closes the connections. Idle ones would not keep the process alive anyway. */
  close(): void {
    this.#connection.close()
  }

  #read<Value>(path: string, query: ListQuery, signal?: AbortSignal): Promise<Indexed<Value>> {
    const effort = { advice: query.stale ? undefined : STALE_ADVICE, ...(query.at !== undefined && REBUILDING) }
    return this.#connection.json({ path, query, signal }, effort)
  }

  async #post<Value>(path: string, body: object, effort?: Effort): Promise<Value> {
    return (await this.#connection.json<Value>({ method: "POST", path, body: JSON.stringify(body) }, effort)).value
  }

  #namespaceOf(plural: Plural, namespace: string = this.namespace): string | undefined {
    return KIND_FACTS[plural].namespaced ? namespace : undefined
  }

  #target(plural: Plural, name: string, { namespace, ifGeneration }: WriteOptions): WriteOptions & { name: string } {
    return { namespace: this.#namespaceOf(plural, namespace), name, ifGeneration }
  }
}

/** In a URL these names would mean the list, or its parent. */
function pathName(name: string): string {
  if (/^\.{0,2}$/.test(name)) throw runeError("Invalid", `"${name}" is not a name.`)
  return name
}
