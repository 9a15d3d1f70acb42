import { mkdtempSync, rmSync } from "node:fs"
import { tmpdir } from "node:os"
import { join } from "node:path"
import * as Effect from "effect/Effect"
import * as Logger from "effect/Logger"
import { ulid } from "ulid"
import { onTestFinished } from "vitest"
import { foundIdentity } from "../../../src/cluster/identity/index.ts"
import { DEFAULT_PORTS } from "../../../src/contract/join.ts"

export const DAY = 24 * 60 * 60 * 1000

export const run = (effect) => Effect.runPromise(Effect.provide(effect, Logger.layer([])))
export const failureOf = (effect) => run(Effect.flip(effect))

export function temporaryFolder() {
  // The name would break any configuration or command line that took it for more than text.
  const folder = mkdtempSync(join(tmpdir(), 'rune "$x" é #{-'))
  onTestFinished(() => rmSync(folder, { recursive: true, force: true }))
  return folder
}

export const found = (overrides = {}) =>
  run(
    foundIdentity({
      id: ulid(),
      name: "first",
      clusterId: "cluster",
      epoch: "epoch",
      memberId: "member",
      address: "127.0.71.1",
      ports: DEFAULT_PORTS,
      ...overrides,
    }),
  )
