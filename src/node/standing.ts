import { isDeepStrictEqual } from "node:util"
import * as Effect from "effect/Effect"
import * as Result from "effect/Result"
import type { Volume } from "../../domain/volume/model.ts"
import {
  type Identity,
  needsRenewal,
  peerOf,
  reissue,
  renew,
  saveIdentity,
  withoutClusterKey,
} from "../cluster/identity/index.ts"
import { decodeCredential } from "../contract/credential.ts"
import type { Role, Roster } from "../contract/join.ts"
import type { NodeError } from "../ports/node-error.ts"
import { readJoinToken } from "./enrol.ts"
import { fail } from "./failure.ts"
import type { NodeOptions } from "./options.ts"

const CHECK_EVERY_MS = 100

/** A node that has had no feed for this long asks over HTTPS who the servers are now, and whether it is still a member. */
const ASK_EVERY_MS = 3_000

/** A node's identity, kept valid and up to date while it runs. */
export class Standing {
  /** The cluster has said that it is done with this node. */
  isRemoved = false
  private partners: ReadonlySet<string> = new Set()
  private roles: { readonly of: Identity; readonly byId: ReadonlyMap<string, Role> } | undefined
  private heardRoster: Roster | undefined
  private readonly listeners: ((identity: Identity) => Effect.Effect<void>)[] = []

  constructor(
    public identity: Identity,
    private readonly options: NodeOptions,
  ) {}

  roleOf(nodeId: string): Role | undefined {
    if (this.roles?.of !== this.identity)
      this.roles = { of: this.identity, byId: new Map(this.identity.roster.map(({ id, role }) => [id, role])) }
    return this.roles.byId.get(nodeId) ?? (this.partners.has(nodeId) ? "agent" : undefined)
  }

  /** An agent knows only the servers, and the nodes that it moves a volume to or from. */
  hearOfVolumes(volumes: Iterable<Volume>): void {
    this.partners = new Set([...volumes].flatMap(({ move }) => (move ? [move.from, move.to] : [])))
  }

  onChange(listener: (identity: Identity) => Effect.Effect<void>): void {
    this.listeners.push(listener)
  }

  /** Only from a current state: an old one may lack the servers that this node needs in order to catch up. */
  hear(roster: Roster): void {
    this.heardRoster = roster
  }

  /** For a server that is given the key at each start from now on. */
  forgetClusterKey(): Effect.Effect<void> {
    return this.identity.authority?.clusterKey ? this.save(withoutClusterKey(this.identity)) : Effect.void
  }

  /** Runs until the node learns that it is no longer a member. `hasMoved` makes an agent announce its address. */
  maintain(isCurrent: () => boolean, hasMoved: boolean): Effect.Effect<never, NodeError> {
    let askAt = hasMoved ? 0 : performance.now() + ASK_EVERY_MS
    let mustAnnounce = hasMoved
    const step = Effect.gen({ self: this }, function* () {
      yield* this.adoptRoster()
      const isDue = needsRenewal(this.identity, Date.now())
      if (isDue && this.identity.role === "server") yield* this.reissue()
      const mustAsk = !isCurrent() || mustAnnounce || (isDue && this.identity.role === "agent")
      if (!mustAsk) askAt = performance.now() + ASK_EVERY_MS / 2
      if (!mustAsk || performance.now() < askAt) return
      if (yield* this.ask()) mustAnnounce = false
      askAt = performance.now() + ASK_EVERY_MS
    })
    return Effect.forever(Effect.andThen(step, Effect.sleep(CHECK_EVERY_MS)))
  }

  private become(identity: Identity): Effect.Effect<void> {
    this.identity = identity
    return Effect.forEach(this.listeners, (listener) => listener(identity), { discard: true })
  }

  /** A full disk must not stop a node that only has news to save. */
  private save(identity: Identity): Effect.Effect<void> {
    return Effect.andThen(
      this.become(identity),
      Effect.catch(saveIdentity(this.options.dataDir, identity), ({ message }) => Effect.logWarning(message)),
    )
  }

  private adoptRoster(): Effect.Effect<void> {
    const { heardRoster, identity } = this
    if (!heardRoster) return Effect.void
    this.heardRoster = undefined
    const roster = [...heardRoster.filter(({ id }) => id !== identity.id), peerOf(identity)]
    return isDeepStrictEqual(roster, identity.roster) ? Effect.void : this.save({ ...identity, roster })
  }

  private reissue(): Effect.Effect<void, NodeError> {
    const lifetimeMs = this.options.certificateLifetimeMs
    return Effect.flatMap(reissue(this.identity, { lifetimeMs }), (identity) => this.save(identity))
  }

  /** A token given to a node that has joined already still says where the servers are, as after a recovery. */
  private hints(): Effect.Effect<readonly string[]> {
    const file = this.options.joinTokenFile
    const token = file === undefined ? Effect.succeed("") : Effect.orElseSucceed(readJoinToken(file), () => "")
    return Effect.map(token, (text) => Result.getOrUndefined(decodeCredential(text, "join"))?.servers ?? [])
  }

  private ask(): Effect.Effect<boolean, NodeError> {
    const { dataDir, certificateLifetimeMs: lifetimeMs } = this.options
    const { address, ports } = this.identity
    return this.hints().pipe(
      Effect.flatMap((hints) => renew(this.identity, { dataDir, address, ports, hints, lifetimeMs, patienceMs: 0 })),
      Effect.flatMap((identity) => Effect.as(this.become(identity), true)),
      Effect.catch((error) => {
        const reason = "reason" in error ? error.reason : undefined
        this.isRemoved = reason === "Removed"
        return this.isRemoved || reason === "NotMember"
          ? fail(`${error.message} Workloads that were running here have been left alone.`)
          : Effect.as(Effect.logDebug(error.message), false)
      }),
    )
  }
}
