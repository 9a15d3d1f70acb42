import { readFile, rm } from "node:fs/promises"
import { join } from "node:path"
import * as Effect from "effect/Effect"
import { parse, stringify } from "yaml"
import { IssueAdminToken } from "../../domain/access/tokens.ts"
import { hashSecret, newSecret } from "../api/access.ts"
import { ADMIN_CONFIG_FILE } from "../contract/locations.ts"
import { writeAtomically } from "../ports/files.ts"
import type { NodeError } from "../ports/node-error.ts"
import type { Replica } from "../ports/replica.ts"
import { attempt } from "./failure.ts"

const CONTEXT = "runelog"

/** Holds a new secret until the log knows it. Whoever can write here owns the server's data, and so the cluster. */
export const REQUEST_FILE = "admin.request"

const textIn = (path: string): Effect.Effect<string | undefined> =>
  Effect.promise(() => readFile(path, "utf8").catch(() => undefined))

export const requestAdminToken = (dataDir: string, secret = newSecret()): Effect.Effect<string, NodeError> =>
  Effect.as(
    attempt(`write to ${dataDir}`, () => writeAtomically(join(dataDir, REQUEST_FILE), secret, 0o600)),
    secret,
  )

export const adminTokenIn = (dataDir: string): Effect.Effect<string | undefined> =>
  Effect.flatMap(textIn(join(dataDir, ADMIN_CONFIG_FILE)), (text) =>
    Effect.orElseSucceed(
      Effect.try((): string | undefined => parse(text ?? "")?.contexts?.[CONTEXT]?.token),
      () => undefined,
    ),
  )

export interface Reach {
  /** This server's first. */
  readonly urls: readonly string[]
  readonly ca: string
  readonly defaultNamespace?: string
}

/** Issues the token that was asked for, if any, and keeps `admin.yaml`, if there is one, pointing at the servers. */
export const syncAdminConfig = Effect.fnUntraced(function* (
  dataDir: string,
  replica: Replica["Service"],
  { urls: [server, ...servers], ca, defaultNamespace }: Reach,
): Effect.fn.Return<void, NodeError> {
  const requested = yield* textIn(join(dataDir, REQUEST_FILE))
  if (requested) {
    const command = IssueAdminToken.make({ secretHash: hashSecret(requested) })
    const actor = replica.state().tokens.size === 0 ? "system:founding" : "system:recover-token"
    const answer = yield* Effect.promise(() => replica.submit({ actor, command }))
    if (answer._tag === "Failure" || answer.success.refusal) return
  }
  const token = requested || (yield* adminTokenIn(dataDir))
  if (!token) return
  const path = join(dataDir, ADMIN_CONFIG_FILE)
  const context = { server, token, ca, defaultNamespace, ...(servers.length > 0 && { servers }) }
  const text = stringify({ "current-context": CONTEXT, contexts: { [CONTEXT]: context } })
  if (text !== (yield* textIn(path))) yield* attempt(`write ${path}`, () => writeAtomically(path, text, 0o600))
  if (requested) yield* attempt(`write to ${dataDir}`, () => rm(join(dataDir, REQUEST_FILE)))
})
