import * as Result from "effect/Result"
import { settingsOf } from "../../../domain/cluster/model.ts"
import type { Tagged } from "../../../domain/decider.ts"
import {
  ATTEMPT_MS,
  CreateAcmeAccount,
  DropCertificate,
  dueAtOf,
  FailCertificate,
  OrderCertificate,
  PublishChallenge,
  StoreCertificate,
} from "../../../domain/ingress/certificates.ts"
import { acmeHostsIn } from "../../../domain/ingress/sites.ts"
import { edgeNodesIn } from "../../../domain/ingress/view.ts"
import type { Node } from "../../../domain/node/model.ts"
import type { Change, State } from "../../../domain/state.ts"
import { messageOf } from "../../contract/thrown.ts"
import { Bell } from "../../ports/bell.ts"
import { ServedThumbprint } from "../../ports/credentials.ts"
import type { Link } from "../../ports/link.ts"
import type { Replica } from "../../ports/replica.ts"
import { sleep, type Time } from "../../ports/time.ts"
import { certificateContext } from "../vault/credentials.ts"
import { type ClusterKeys, KEY_AWAITED } from "../vault/keys.ts"
import type { Ring } from "../vault/ring.ts"

export const LETS_ENCRYPT = "https://acme-v02.api.letsencrypt.org/directory"

const ORDERS_AT_ONCE = 4
const PAUSE_MS = 200
const LOOK_AT_LEAST_EVERY_MS = 3_600_000
const PUBLISH_TIMEOUT_MS = 10_000
const MIN_LIFETIME_MS = 3_000

export interface IssuerOptions {
  readonly replica: Pick<Replica["Service"], "state" | "submit" | "subscribe">
  readonly keys: ClusterKeys
  readonly link: Link["Service"]
  readonly time: Time["Service"]
  /** For a cluster whose runefile names none. */
  readonly defaultDirectory: string
}

const concernsIssuer = (change: Change): boolean =>
  change.kind === "services"
    ? change.before?.policy?.expose !== change.after?.policy?.expose
    : ["gateways", "routes", "certificates", "cluster", "nodes"].includes(change.kind)

const listeningEdges = (state: State): Node[] =>
  edgeNodesIn(state).filter(({ condition, facts }) => condition === "Ready" && facts?.ingress?.httpPort !== undefined)

/** Gets and renews the cluster's certificates by ACME, for as long as this server leads. */
export class Issuer {
  private readonly bell: Bell
  private readonly busy = new Set<string>()
  private hasNews = false

  constructor(
    private readonly options: IssuerOptions,
    private readonly signal: AbortSignal,
  ) {
    this.bell = new Bell(options.time)
  }

  async run(): Promise<void> {
    const { replica, time } = this.options
    const stop = replica.subscribe((commit) => (commit?.changes.some(concernsIssuer) ?? true) && this.wake())
    this.signal.addEventListener("abort", () => this.wake())
    while (!this.signal.aborted) {
      this.hasNews = false
      const waitMs = this.look(replica.state(), time.now())
      if (!this.hasNews) await this.bell.wait(waitMs)
      if (!this.signal.aborted) await sleep(time, PAUSE_MS)
    }
    stop()
  }

  private wake(): void {
    this.hasNews = true
    this.bell.ring()
  }

  /** Starts what is due, and says how long the next thing is away. One that nothing uses is kept until it expires. */
  private look(state: State, now: number): number {
    const { directory = this.options.defaultDirectory, email } = settingsOf(state).acme ?? {}
    const wanted = new Set(acmeHostsIn(state))
    let next = now + LOOK_AT_LEAST_EVERY_MS
    const when = (host: string, dueAt: number, work: () => Promise<unknown>): void => {
      if (dueAt > now) next = Math.min(next, dueAt)
      else if (!this.busy.has(host) && this.busy.size < ORDERS_AT_ONCE) void this.occupy(host, work)
    }
    for (const { host, issued } of state.certificates.values())
      if (!wanted.has(host)) when(host, issued?.expiresAt ?? 0, () => this.submit(DropCertificate.make({ host })))
    for (const host of listeningEdges(state).length > 0 ? wanted : [])
      when(host, dueAtOf(state.certificates.get(host), directory), () => this.attempt(host, directory, email))
    return next - now
  }

  /** A command that did not commit leaves the work due, and the next look takes it up. */
  private async occupy(host: string, work: () => Promise<unknown>): Promise<void> {
    this.busy.add(host)
    await work().catch(() => {})
    this.busy.delete(host)
    this.wake()
  }

  private async submit(command: Tagged, cause?: number): Promise<number> {
    this.signal.throwIfAborted()
    const answer = await this.options.replica.submit({ actor: "system:acme", command, cause })
    const outcome = Result.getOrThrowWith(answer, ({ message }) => new Error(message))
    if (outcome.refusal) throw new Error(outcome.refusal.message)
    return outcome.index
  }

  private get ring(): Ring {
    const ring = this.options.keys.ringFor(this.options.replica.state())
    if (!ring) throw new Error(KEY_AWAITED)
    return ring
  }

  private async attempt(host: string, directory: string, email: string | undefined): Promise<void> {
    const { replica, time } = this.options
    const claim = { host, attempt: (replica.state().certificates.get(host)?.attempt ?? 0) + 1 }
    const cause = await this.submit(OrderCertificate.make({ ...claim, directory }))
    let cancel = (): void => {}
    const timeout = new Promise<never>((_, reject) => {
      cancel = time.after(ATTEMPT_MS, () => reject(new Error("The certificate authority took too long.")))
    })
    try {
      if (directory === "") throw new Error("`rune dev` asks no public authority. Set acme.directory in a runefile.")
      const { order, newKey } = await import("./order.ts")
      const accountKey = await this.accountKey(directory, newKey)
      const publish = async (thumbprint: string): Promise<void> => {
        if (replica.state().certificates.get(host)?.thumbprint === thumbprint) return
        await this.submit(PublishChallenge.make({ ...claim, thumbprint }), cause)
        await Promise.all(listeningEdges(replica.state()).map(({ id }) => this.awaitEdge(id, host, thumbprint)))
      }
      const { chain, key, expiresAt } = await Promise.race([
        order({ directory, email, accountKey, host, publish }),
        timeout,
      ])
      if (expiresAt < time.now() + MIN_LIFETIME_MS) throw new Error("The new certificate has expired. Check the clock.")
      await this.submit(
        StoreCertificate.make({ ...claim, chain, key: this.ring.seal(key, certificateContext(host)), expiresAt }),
        cause,
      )
    } catch (error) {
      await this.submit(
        FailCertificate.make({ ...claim, message: messageOf(error).slice(0, 1024).toWellFormed() }),
        cause,
      )
    } finally {
      cancel()
    }
  }

  private async accountKey(directory: string, newKey: () => Promise<Buffer>): Promise<Buffer> {
    const context = ["acme account", directory]
    const stored = (): string | undefined => this.options.replica.state().acmeAccounts.get(directory)?.key
    if (!stored())
      await this.submit(CreateAcmeAccount.make({ directory, key: this.ring.seal(await newKey(), context) }))
    const key = this.ring.open(stored() ?? "", context)
    if (!key) throw new Error("The ACME account's key cannot be opened.")
    return key
  }

  /** The authority may ask any edge. One that stays silent is probably not in the host's DNS either. */
  private async awaitEdge(nodeId: string, host: string, thumbprint: string): Promise<void> {
    const { link, time } = this.options
    const giveUpAt = time.monotonic() + PUBLISH_TIMEOUT_MS
    while (!this.signal.aborted && time.monotonic() < giveUpAt) {
      const served = await link.call(nodeId, ServedThumbprint, host, { timeoutMs: PUBLISH_TIMEOUT_MS })
      if (Result.getOrUndefined(served) === thumbprint) return
      await sleep(time, PAUSE_MS)
    }
  }
}
