import { holds, right } from "../../domain/access/rights.ts"
import type { Actor } from "../../domain/core/actor.ts"
import { isoTime } from "../../domain/core/envelope.ts"
import type { LastLogs } from "../../domain/instance/kind.ts"
import type { Instance } from "../../domain/instance/model.ts"
import { isSilent } from "../../domain/node/model.ts"
import type { State } from "../../domain/state.ts"
import { TRUNCATED } from "../contract/output.ts"
import { LinkError } from "../ports/link.ts"
import { ReadOutput } from "../ports/output.ts"
import type { Backend } from "./route.ts"

const PATIENCE_MS = 2_000
const MAX_LINES = 10_000

/** What an ended instance wrote last. It stays on its node, so there is none while that node does not answer. */
export async function lastLogsOf(
  { link }: Backend,
  state: State,
  actor: Actor,
  { id, namespace, nodeId = "", endedAt }: Instance,
): Promise<LastLogs | undefined> {
  const node = state.nodes.get(nodeId)
  if (endedAt === undefined || !node || isSilent(node) || !holds(state, actor, right("get", "logs", namespace)))
    return undefined
  const patience = AbortSignal.timeout(PATIENCE_MS)
  const texts: string[] = []
  let isTruncated = false
  try {
    for await (const lines of link.stream(nodeId, ReadOutput, { instanceId: id, tail: MAX_LINES + 1 }, patience))
      for (const { stream, text } of lines)
        if (stream !== "notice") texts.push(`${text}\n`)
        else isTruncated ||= text === TRUNCATED.text
  } catch (error) {
    if (error instanceof LinkError) return undefined
    throw error
  }
  if (patience.aborted || texts.length === 0) return undefined
  return {
    lastLogs: Buffer.from(texts.slice(-MAX_LINES).join("")).toString("base64"),
    lastLogsCapturedAt: isoTime(endedAt),
    lastLogsTruncated: isTruncated || texts.length > MAX_LINES,
  }
}
