import { setMaxListeners } from "node:events"
import { CLUSTER } from "../../../domain/cluster/model.ts"
import type { Config } from "../../../domain/config/model.ts"
import { keyOf } from "../../../domain/core/envelope.ts"
import { attentionDueAt } from "../../../domain/rotation/rotation-spec.ts"
import type { State } from "../../../domain/state.ts"
import { Bell } from "../../ports/bell.ts"
import { whileLeading } from "../../ports/leading.ts"
import { type Cancel, sleep } from "../../ports/time.ts"
import { type Means, Rotation } from "./rotate.ts"

const MAX_AT_ONCE = 16
const RETRY_MS = 1_000
/** The wall clock may jump, and a key may arrive, without a commit to tell of it. */
const LONGEST_WAIT_MS = 5_000

/** A certificate that is cast together with its authority waits for that to be generated. */
function awaitsIssuer(state: State, { namespace, name, dynamic }: Config): boolean {
  const own = state.secretsengines.get(keyOf({ namespace, name: dynamic?.engine.name ?? "" }))?.spec.config
  const issuerName = String(dynamic?.engine.config?.issuer ?? own?.issuer ?? name)
  const issuer = state.secrets.get(keyOf({ namespace, name: issuerName }))
  return (
    dynamic?.engine.role === "certificate" &&
    issuer?.generation === 0 &&
    issuer.dynamic?.engine.role === "ca" &&
    !issuer.dynamic.failure
  )
}

/** On the leader, generates each dynamic secret when it is due. */
export function rotateSecrets(means: Means): Cancel {
  const { replica, time, keys } = means
  const bell = new Bell(time)
  /** It outlasts a term, as the work does. */
  const underway = new Set<string>()

  /** Gives how long there is nothing more to start. */
  function startDue(leading: AbortSignal): number {
    const state = replica.state()
    // A restored log may be behind what an engine has done since.
    if (!keys.ringFor(state) || state.cluster.get(CLUSTER)?.unconfirmed) return LONGEST_WAIT_MS
    for (const secret of state.secrets.sorted("due")) {
      const { id, dynamic } = secret
      if (underway.size === MAX_AT_ONCE) break
      if (!dynamic || underway.has(id) || awaitsIssuer(state, secret)) continue
      const waitMs = (attentionDueAt(dynamic) ?? 0) - Math.max(state.time, time.now())
      if (waitMs > 0) return Math.min(waitMs, LONGEST_WAIT_MS)
      underway.add(id)
      void new Rotation(means, secret, dynamic)
        .advance(leading)
        .catch(() => sleep(time, RETRY_MS))
        .then(replica.current)
        .finally(() => {
          underway.delete(id)
          bell.ring()
        })
    }
    return LONGEST_WAIT_MS
  }

  return whileLeading(replica, time, async (leading) => {
    setMaxListeners(MAX_AT_ONCE + 1, leading)
    let seen = replica.state()
    const unsubscribe = replica.subscribe(() => {
      const state = replica.state()
      if (state.secrets !== seen.secrets || state.cluster !== seen.cluster) bell.ring()
      seen = state
    })
    leading.addEventListener("abort", () => bell.ring())
    while (!leading.aborted) await bell.wait(startDue(leading))
    unsubscribe()
  })
}
