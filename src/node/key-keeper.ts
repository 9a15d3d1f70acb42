import * as Effect from "effect/Effect"
import type { State } from "../../domain/state.ts"
import type { Identity } from "../cluster/identity/index.ts"
import { keyFrom } from "../cluster/vault/cluster-key.ts"
import { fetchKey } from "../cluster/vault/exchange.ts"
import { ClusterKeys, fingerprintsIn } from "../cluster/vault/keys.ts"
import type { Link } from "../ports/link.ts"
import type { NodeError } from "../ports/node-error.ts"
import { attempt, fail } from "./failure.ts"
import type { GivenKey } from "./key-source.ts"
import type { Standing } from "./standing.ts"

const CHECK_EVERY_MS = 100

export const openKeys = Effect.fnUntraced(function* (
  dataDir: string,
  { clusterId, authority }: Identity,
  given: GivenKey | undefined,
): Effect.fn.Return<ClusterKeys, NodeError> {
  const key = given ? yield* attempt("derive the key", () => keyFrom(given.material, clusterId)) : authority?.clusterKey
  if (key === undefined)
    return yield* fail(
      `The cluster key is not kept in ${dataDir}. Give it with --cluster-key-file, --cluster-passphrase-file or RUNE_MASTER_KEY.`,
    )
  const keys = new ClusterKeys(dataDir, key)
  yield* attempt(`read the keys in ${dataDir}`, () => keys.load())
  return keys
})

/** Keeps a server's keys in step with the log, and stops the server if they cannot be. */
export class KeyKeeper {
  /** The fingerprint of the last key that was found to be in order. */
  private settled: string | undefined

  constructor(
    private readonly keys: ClusterKeys,
    private readonly given: GivenKey | undefined,
    private readonly standing: Standing,
    private readonly link: Link["Service"],
  ) {}

  maintain(state: () => State, isCurrent: () => boolean): Effect.Effect<never, NodeError> {
    const step = Effect.suspend(() => this.check(state(), isCurrent()))
    return Effect.forever(Effect.andThen(step, Effect.sleep(CHECK_EVERY_MS)))
  }

  /** Only a current state can prove a key wrong: one that is behind may not have heard of it yet. */
  check(state: State, isCurrent: boolean): Effect.Effect<void, NodeError> {
    const { keys, link } = this
    const needed = fingerprintsIn(state).at(-1)
    if (needed === undefined || needed === this.settled) return Effect.void
    if (keys.keyFor(state) !== undefined) return isCurrent ? this.settle(state, needed) : Effect.void
    const others = this.standing.identity.roster.filter(({ id, role }) => role === "server" && id !== link.self)
    if (fingerprintsIn(state).includes(keys.fingerprint) && others.length > 0)
      return attempt("save the new cluster key", async () => {
        const key = await fetchKey(
          link,
          others.map(({ id }) => id),
          needed,
        )
        if (key) await keys.hold(key)
      })
    if (!isCurrent) return Effect.void
    return fail(
      `The log needs the cluster key ${needed}, and ${this.given?.origin ?? "identity.json"} has ${keys.fingerprint}. Give this server the right one: \`rune cluster key export\` prints it.`,
    )
  }

  private settle(state: State, needed: string): Effect.Effect<void, NodeError> {
    const { keys, given, standing } = this
    this.settled = needed
    return Effect.gen(function* () {
      yield* attempt("remove a retired key", () => keys.tidy(state))
      if (!given) return
      yield* standing.forgetClusterKey()
      if (needed !== keys.fingerprint)
        yield* Effect.logWarning(
          `The cluster key is now ${needed}, and ${given.origin} has a retired one, which still opens this data directory. Put the new one there, and restart this server.`,
        )
    })
  }
}
