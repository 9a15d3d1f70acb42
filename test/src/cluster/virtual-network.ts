import { decodeFrame } from "../../../src/cluster/link/frames.ts"
import { makeLink } from "../../../src/cluster/link/link.ts"

/** Nodes on a virtual clock. `delays` gives each frame's deliveries: none loses it, several duplicate it. */
export function network() {
  const timers = new Set()
  const listeners = new Map()
  let now = 0
  let ids = 0
  const after = (delayMs, task) => {
    const timer = { at: now + delayMs, task }
    timers.add(timer)
    return () => timers.delete(timer)
  }
  const net = {
    roles: { a: "server", b: "server", agent: "agent" },
    sent: [],
    delays: (_sent) => [1],
    now: () => now,
    time: { now: () => now, monotonic: () => now, after, soon: (task) => after(0, task) },
    inject: (from, to, bytes) => listeners.get(to)?.(from, bytes),
    start: (self, wired = true) =>
      makeLink({
        self,
        time: net.time,
        entropy: { id: () => `id${ids++}`, random: () => 0 },
        roleOf: (node) => net.roles[node],
        wire: wired ? wireOf(self) : undefined,
      }),
    async run(durationMs) {
      const end = now + durationMs
      for (;;) {
        await new Promise(setImmediate)
        const [next] = [...timers].sort((x, y) => x.at - y.at)
        if (!next || next.at > end) break
        timers.delete(next)
        now = next.at
        next.task()
      }
      now = end
    },
    async finish(promise) {
      let settled = false
      const settle = () => (settled = true)
      promise.then(settle, settle)
      for (const end = now + 120_000; !settled && now < end; ) await net.run(20)
      if (!settled) throw new Error("It hangs")
      return promise
    },
    timers,
  }
  const wireOf = (from) => ({
    send(to, bytes) {
      if (bytes.length > 900 * 1024) throw new Error("The frame is too large for the wire")
      const sent = { from, to, bytes, frame: decodeFrame(bytes) }
      net.sent.push(sent)
      for (const delay of net.delays(sent)) after(delay, () => net.inject(from, to, bytes))
    },
    listen(receive) {
      listeners.set(from, receive)
      return () => listeners.delete(from)
    },
  })
  return net
}
