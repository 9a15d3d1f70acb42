import { kindOfActor, nameOfActor } from "../../domain/core/actor.ts"
import { isoTime } from "../../domain/core/envelope.ts"
import { fullName } from "../../domain/core/title.ts"
import { type Account, namedActor } from "../../domain/history/account.ts"
import type { AuditEvent } from "../../domain/history/model.ts"
import { sentenceFor, wordsOf } from "../../domain/history/sentence.ts"
import { kindNamed } from "../../domain/kinds.ts"

function actionOf({ entry, touches }: Account): string {
  const { type, kind, name } = entry.command
  const [verb = ""] = wordsOf(type)
  if (verb === "disclose") return "reveal"
  if (verb !== "apply") return verb
  const action = touches.find((touch) => touch.kind === kind && touch.name === name)?.action
  return action === "created" ? "create" : action === "updated" ? "update" : verb
}

/** An entry in the shape of Rune's audit trail. A command without a target is about the last thing that it touched. */
export function auditEventOf(account: Account): AuditEvent {
  const { index, id, time, actor, cause, command, outcome } = account.entry
  const { kind = "cluster", namespace = "", name = "" } = command.kind ? command : (account.touches.at(-1) ?? command)
  return {
    id,
    timestamp: isoTime(time),
    actor: kindOfActor(actor) === "user" ? nameOfActor(actor) : namedActor(actor, account.nodeNames),
    action: actionOf(account),
    resource: kindNamed(kind)?.plural ?? kind,
    resourceRef: fullName({ namespace, name }) || undefined,
    namespace: namespace || undefined,
    outcome,
    message: sentenceFor(account),
    metadata: { index: String(index), command: command.type, ...(cause !== undefined && { cause: String(cause) }) },
  }
}
