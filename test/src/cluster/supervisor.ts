import * as Effect from "effect/Effect"
import { loadIdentity } from "../../../src/cluster/identity/index.ts"
import { superviseNats } from "../../../src/cluster/nats/supervise.ts"

// A process for a test to kill: it supervises NATS in the given data directory and prints a line once that is up.
const [dataDir] = process.argv.slice(2)
await Effect.gen(function* () {
  yield* superviseNats({ dataDir, identity: yield* loadIdentity(dataDir), roster: [] })
  console.log("ready")
  yield* Effect.never
}).pipe(Effect.scoped, Effect.runPromise)
