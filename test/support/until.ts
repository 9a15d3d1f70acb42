import { setTimeout as sleep } from "node:timers/promises"

/** Polls until `probe` gives something truthy, and returns it. A probe that throws is tried again. */
export async function until(what, probe, timeoutMs = 60_000) {
  const deadline = Date.now() + timeoutMs
  let failure: unknown
  do {
    try {
      const value = await probe()
      if (value) return value
    } catch (error) {
      failure = error
    }
    await sleep(25)
  } while (Date.now() < deadline)
  throw new Error(`Timed out waiting until ${what}`, { cause: failure })
}
