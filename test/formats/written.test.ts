import { cpSync, readdirSync, readFileSync } from "node:fs"
import { join } from "node:path"
import * as Effect from "effect/Effect"
import * as Result from "effect/Result"
import { describe, expect, it, onTestFinished } from "vitest"
import { FORMAT_VERSION } from "../../domain/cluster/format.ts"
import { EVENT_TYPES } from "../../projections/fold.ts"
import { makeLink } from "../../src/cluster/link/link.ts"
import { startEngine } from "../../src/engine/engine.ts"
import { openHistory, openStore } from "../../src/node/data-dir.ts"
import { openRecording } from "../../src/node/recordings.ts"
import { replayOffline } from "../../src/node/replay.ts"
import { runOnHost } from "../../src/node/runtime.ts"
import { RaftStore, RaftTransport } from "../../src/ports/consensus.ts"
import { Entropy } from "../../src/ports/entropy.ts"
import { HistoryStore } from "../../src/ports/history.ts"
import { Link } from "../../src/ports/link.ts"
import { Time } from "../../src/ports/time.ts"
import { decoded } from "../../src/testing/world.ts"
import { collect } from "../support/collect.ts"
import { removeDir, scratchDir } from "../support/rune.ts"
import { entryLines, MEMBER, NO_PEERS, rowLines, WRITTEN } from "./expected.ts"
import { tellStory } from "./story/index.ts"

const REMEDY = "Add commands that lead to these to test/formats/story/, and run `npm run fixture`"
const FROZEN = "A released format must read as it did. For one that is not released, run `npm run fixture`"

const dataOf = (format) => join(WRITTEN, `${format}`, "data")
const linesOf = (format, name) =>
  readFileSync(join(WRITTEN, format, name), "utf8")
    .trimEnd()
    .split("\n")

const entriesIn = (dataDir) =>
  runOnHost(
    Effect.flatMap(openRecording(dataDir), ({ runs }) => Effect.promise(async () => (await collect(runs)).flat())),
  )

function uncoveredBy(entries) {
  const types = new Set(entries.flatMap(({ events }) => events.map(({ type }) => type)))
  return EVENT_TYPES.filter((type) => !types.has(type))
}

const engineOn = Effect.fnUntraced(function* (dataDir) {
  const link = makeLink({ self: "n1", time: yield* Time, entropy: yield* Entropy, roleOf: () => "server" })
  return yield* startEngine({ memberId: MEMBER, history: { maxAgeMs: Infinity }, onFailure: expect.unreachable }).pipe(
    Effect.provideService(RaftStore, yield* openStore(dataDir)),
    Effect.provideService(HistoryStore, yield* openHistory(dataDir)),
    Effect.provideService(RaftTransport, NO_PEERS),
    Effect.provideService(Link, link),
  )
})

it("every type of event is in the story, and in the data directory of the present format", async () => {
  expect(uncoveredBy(tellStory()), REMEDY).toEqual([])
  expect(uncoveredBy(await entriesIn(dataOf(FORMAT_VERSION))), REMEDY).toEqual([])
})

describe.each(readdirSync(WRITTEN))("a data directory of format %s", (format) => {
  it("replays from its first entry, through the same states", async () => {
    expect(entryLines(await entriesIn(dataOf(format))), FROZEN).toEqual(linesOf(format, "entries.txt"))
    expect(rowLines((await replayOffline(dataOf(format))).state), FROZEN).toEqual(linesOf(format, "state.jsonl"))
  })

  it("starts from its snapshot and Raft's log, and takes a write", async () => {
    const copy = scratchDir()
    onTestFinished(() => removeDir(copy))
    cpSync(dataOf(format), copy, { recursive: true })
    const [index, stateHash] = linesOf(format, "entries.txt").at(-1).split(" ")
    async function check(engine) {
      const command = decoded({ type: "ApplyNamespace", spec: { name: "later" } })
      expect(Result.getOrThrow(await engine.submit({ actor: "user:admin", command })).refusal).toBeUndefined()
      expect(engine.ledger.stateHashAt(Number(index)), FROZEN).toBe(stateHash)
      expect([engine.raft.status().snapshotIndex > 0, engine.archive.trouble]).toEqual([true, undefined])
    }
    await runOnHost(Effect.flatMap(engineOn(copy), (engine) => Effect.promise(() => check(engine))))
    expect((await replayOffline(copy)).state.namespaces.get("later")).toBeDefined()
  })
})
