import { expect, onTestFinished } from "vitest"
import { until } from "../support/until.ts"

const LANES = 4
const MAX_WRITES = 100_000

/** Creates namespaces of unique names, without pause, and notes what became of each write. */
export async function startWriter(cluster) {
  const client = await cluster.client({ timeoutMs: 60_000 })
  const prefix = `w${crypto.randomUUID().slice(0, 8)}-`
  const acknowledged = new Map()
  const failures = []
  let sent = 0
  let isStopped = false

  const lanes = Array.from({ length: LANES }, async () => {
    while (!isStopped && sent < MAX_WRITES) {
      const name = `${prefix}${++sent}`
      await client.apply("namespaces", { name }).then(
        ({ index }) => acknowledged.set(name, index),
        ({ message }) => failures.push(message),
      )
    }
  })
  onTestFinished(() => {
    isStopped = true
    client.close()
  })

  return {
    acknowledged,

    progress(count = 50) {
      const goal = acknowledged.size + count
      return until(`${count} more writes are acknowledged`, () => acknowledged.size >= goal)
    },

    async stop() {
      isStopped = true
      await Promise.all(lanes)
      expect(failures).toEqual([])
    },

    /** Each write is there once, at the index that its answer gave. */
    expectExactlyOnceIn(log) {
      const logged = log.filter(({ command }) => command.name?.startsWith(prefix))
      const expected = [...acknowledged].sort(([, a], [, b]) => a - b)
      expect(logged.map(({ command, index }) => [command.name, index])).toEqual(expected)
    },
  }
}
