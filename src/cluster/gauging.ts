import { groupBy } from "effect/Array"
import * as Result from "effect/Result"
import type { Instance } from "../../domain/instance/model.ts"
import { gaugesOf } from "../../domain/service/autoscale.ts"
import { whileLeading } from "../ports/leading.ts"
import type { Link } from "../ports/link.ts"
import type { Replica } from "../ports/replica.ts"
import { type Cancel, every, type Time } from "../ports/time.ts"
import { COUNT_EVERY_MS, type Counters, ReadCounters, sampledAmong } from "../ports/usage.ts"

const READ_TIMEOUT_MS = 8_000

interface Ledger {
  record(counters: Counters): void
  forgetStale(): void
}

/** While this server leads, it reads the usage of autoscaled services from their nodes. No other service is measured. */
export function gaugeUsage(
  replica: Pick<Replica["Service"], "raft" | "state">,
  link: Link["Service"],
  time: Time["Service"],
  samples: Ledger,
): Cancel {
  const awaited = new Set<string>()

  async function ask(nodeId: string, instances: readonly Instance[]): Promise<void> {
    awaited.add(nodeId)
    const answer = await link.call(nodeId, ReadCounters, sampledAmong(instances), { timeoutMs: READ_TIMEOUT_MS })
    awaited.delete(nodeId)
    if (Result.isSuccess(answer)) samples.record(answer.success)
  }

  function askAll(): void {
    const state = replica.state()
    const gauges = [...state.services.sorted("autoscaled")].flatMap((service) => gaugesOf(state, service))
    samples.forgetStale()
    for (const [nodeId, instances] of Object.entries(groupBy(gauges, ({ nodeId = "" }) => nodeId)))
      if (!awaited.has(nodeId)) void ask(nodeId, instances)
  }

  return whileLeading(replica, time, (signal) => signal.addEventListener("abort", every(time, COUNT_EVERY_MS, askAll)))
}
