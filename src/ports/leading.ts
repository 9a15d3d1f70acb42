import type { Replica } from "./replica.ts"
import { type Cancel, every, type Time } from "./time.ts"

const CHECK_EVERY_MS = 100

/**
 * Runs a cluster runner once for each term that this server leads, and aborts its signal when that ends. A deposed
 * leader learns of it late, so an effect that must not repeat still needs a claim in the log.
 */
export function whileLeading(
  replica: Pick<Replica["Service"], "raft">,
  time: Time["Service"],
  run: (signal: AbortSignal) => void,
): Cancel {
  let reign: { readonly term: number; readonly ended: AbortController } | undefined
  const stopChecking = every(time, CHECK_EVERY_MS, () => {
    const { leading, term } = replica.raft.status()
    if (leading && reign?.term === term) return
    reign?.ended.abort()
    reign = leading ? { term, ended: new AbortController() } : undefined
    if (reign) run(reign.ended.signal)
  })
  return () => {
    stopChecking()
    reign?.ended.abort()
  }
}
