import * as Effect from "effect/Effect"
import * as Result from "effect/Result"
import type { Node } from "../../domain/node/model.ts"
import { Examine } from "../cluster/examine.ts"
import type { Finding } from "../contract/api.ts"
import { MAX_CLOCK_SKEW_MS } from "../engine/presence.ts"
import { alarmsOf, clusterStatus } from "./cluster-status.ts"
import type { Backend } from "./route.ts"

const EXAMINE_TIMEOUT_MS = 8_000
const EXAMINE_AT_ONCE = 50

function votersFinding(backend: Backend): Finding {
  const voters = clusterStatus(backend).members.filter(({ role }) => role === "voter")
  const spare = voters.filter(({ reachable }) => reachable).length - Math.floor(voters.length / 2) - 1
  const message = `${voters.length} voting, and ${Math.max(0, spare)} more can fail before quorum is lost.`
  return spare > 0 || backend.isSolitary
    ? { subject: "servers", level: "ok", message }
    : {
        subject: "servers",
        level: "warning",
        message,
        remedy: "Run three or five servers, and bring back any that are down.",
      }
}

function historyFindings({ engine }: Backend): Finding[] {
  const { completeThrough } = engine.history
  if (completeThrough >= engine.state().index) return []
  const message = `This server has the history only up to index ${completeThrough}.`
  return [
    {
      subject: "history",
      level: "warning",
      message,
      remedy: "It is being fetched. Keep the older servers up until then.",
    },
  ]
}

async function examine({ engine, link, time }: Backend, node: Node): Promise<Finding[]> {
  const subject = `node ${node.name}`
  const reply = await link.call(node.id, Examine, null, { timeoutMs: EXAMINE_TIMEOUT_MS })
  if (Result.isFailure(reply) || !Array.isArray(reply.success)) {
    const ports = node.role === "server" ? "the other servers' NATS route port" : "the servers' NATS client port"
    const remedy = `Check that rune runs on ${node.address} and can reach ${ports}. \`rune doctor --data-dir\` there tests that.`
    return [{ subject, level: "problem", message: "It does not answer.", remedy }]
  }
  const findings: Finding[] = reply.success.map((finding: Finding) => ({ ...finding, subject }))
  const skewMs = Math.abs((engine.presence.clockOf(node.id) ?? time.now()) - time.now())
  if (skewMs > MAX_CLOCK_SKEW_MS) {
    const message = `Its clock is ${Math.round(skewMs / 1000)} s from this server's.`
    findings.push({ subject, level: "problem", message, remedy: "Synchronise the clocks with NTP." })
  }
  const noEngine = node.facts?.unavailable.container
  if (noEngine) findings.push({ subject, level: "warning", message: "It cannot run containers.", remedy: noEngine })
  return findings
}

/** What is wrong with the cluster, as far as this server can find out. */
export const checkup = (backend: Backend): Effect.Effect<Finding[]> =>
  Effect.map(
    Effect.forEach(
      backend.engine.state().nodes.sorted("name"),
      (node) => Effect.promise(() => examine(backend, node)),
      {
        concurrency: EXAMINE_AT_ONCE,
      },
    ),
    (nodes) => [...alarmsOf(backend), votersFinding(backend), ...historyFindings(backend), ...nodes.flat()],
  )
