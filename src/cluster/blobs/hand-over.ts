import * as Result from "effect/Result"
import { isSilent, nodeIdOfMember } from "../../../domain/node/model.ts"
import type { State } from "../../../domain/state.ts"
import type { MemberChange } from "../../../raft/index.ts"
import type { Link } from "../../ports/link.ts"
import { HasBlobs } from "./contract.ts"

const CALL = { timeoutMs: 1_000 }

/** A server that still answers may have the only copy of a blob, so it leaves once the others have fetched theirs. */
export async function wouldStrandBlobs(change: MemberChange, state: State, link: Link["Service"]): Promise<boolean> {
  const leaving = state.nodes.get(nodeIdOfMember(change.id))
  if (change.type !== "remove" || leaving?.deletedAt === undefined || isSilent(leaving)) return false
  const staying = state.nodes.within("role", "server").filter((node) => node !== leaving && !isSilent(node))
  const answers = await Promise.all(staying.map(({ id }) => link.call(id, HasBlobs, leaving.revision, CALL)))
  return answers.some((answer) => Result.getOrUndefined(answer) === false)
}
