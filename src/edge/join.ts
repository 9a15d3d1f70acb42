import type { Socket } from "node:net"

const PROBE_AFTER_MS = 60_000

/** Carries bytes both ways for as long as both ends live, however idle. An end passes on as an end. */
export function join(near: Socket, far: Socket): void {
  for (const [one, other] of [
    [near, far],
    [far, near],
  ] as const) {
    one.allowHalfOpen = true
    one.setTimeout(0).setKeepAlive(true, PROBE_AFTER_MS)
    one.on("error", () => other.destroy())
    one.on("close", () => (one.readableEnded ? other.destroySoon() : other.destroy()))
    one.pipe(other)
  }
  if (near.destroyed) far.destroy()
}
