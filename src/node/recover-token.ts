import { existsSync } from "node:fs"
import { rm } from "node:fs/promises"
import { join } from "node:path"
import * as Effect from "effect/Effect"
import { encodeCredential } from "../contract/credential.ts"
import { apiUrl } from "../contract/join.ts"
import { caFingerprintOf } from "../contract/pin.ts"
import type { NodeError } from "../ports/node-error.ts"
import { REQUEST_FILE, requestAdminToken } from "./admin-config.ts"
import { fail } from "./failure.ts"
import { serverIn } from "./recover.ts"

const PATIENCE_MS = 10_000
const CHECK_EVERY_MS = 50

/** Has the running server of a data directory issue a new admin token, and gives it as a credential. */
export const recoverToken = Effect.fnUntraced(function* (dataDir: string): Effect.fn.Return<string, NodeError> {
  const { roster, ca } = yield* serverIn(dataDir)
  const request = join(dataDir, REQUEST_FILE)
  const secret = yield* requestAdminToken(dataDir)
  for (let waited = 0; existsSync(request); waited += CHECK_EVERY_MS) {
    if (waited >= PATIENCE_MS) {
      yield* Effect.promise(() => rm(request, { force: true }))
      return yield* fail(
        `No token was issued. The server of ${dataDir} must be running, as this user, and have quorum.`,
      )
    }
    yield* Effect.sleep(CHECK_EVERY_MS)
  }
  const servers = roster.filter(({ role }) => role === "server").map(({ address, ports }) => apiUrl(address, ports.api))
  return encodeCredential("api", { servers, caFingerprint: caFingerprintOf(ca), secret })
})
