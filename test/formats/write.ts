// `npm run fixture`: writes the story as a data directory of the present format, through the real Raft and stores.
import { mkdirSync, readdirSync, rmSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { chunksOf } from "effect/Array"
import * as Result from "effect/Result"
import { FORMAT_VERSION } from "../../domain/cluster/format.ts"
import { initialise, openLevelStore, startRaft } from "../../raft/index.ts"
import { Archive } from "../../src/engine/archive.ts"
import { encodeBatch } from "../../src/engine/batch.ts"
import { Ledger } from "../../src/engine/ledger.ts"
import { openLevelHistory } from "../../src/engine/level-history.ts"
import { Machine } from "../../src/engine/machine.ts"
import { Proposals } from "../../src/engine/proposals.ts"
import { writeSnapshot } from "../../src/engine/snapshot.ts"
import { HISTORY_FOLDER, RAFT_FOLDER } from "../../src/node/data-dir.ts"
import { systemTime } from "../../src/ports/time.ts"
import { removeDir } from "../support/rune.ts"
import { until } from "../support/until.ts"
import { entryLines, MEMBER, NO_PEERS, rowLines, WRITTEN } from "./expected.ts"
import { tellStory } from "./story/index.ts"

const ENTRIES_PER_BATCH = 50
const ENTRIES_AFTER_SNAPSHOT = 3

const entries = tellStory()
const folder = join(WRITTEN, `${FORMAT_VERSION}`)
const data = join(folder, "data")
removeDir(folder)
mkdirSync(data, { recursive: true })

const store = Result.getOrThrow(await openLevelStore(join(data, RAFT_FOLDER)))
const shelved = await openLevelHistory(join(data, HISTORY_FOLDER))
const ledger = new Ledger()
const archive = await Archive.open(shelved, ledger, systemTime, console.error, { maxAgeMs: Infinity })
archive.follow()
const machine = new Machine(ledger, archive.history, new Proposals(), Infinity)
Result.getOrThrow(await initialise(store, { epoch: "first", members: [{ id: MEMBER, role: "voter" }] }))
const raft = await startRaft({
  id: MEMBER,
  store,
  transport: NO_PEERS,
  clock: systemTime,
  random: Math.random,
  machine: { apply: (record) => machine.apply(record), changed() {}, failed: console.error },
})

async function commit(some) {
  for (const batch of chunksOf(some, ENTRIES_PER_BATCH)) {
    Result.getOrThrow(raft.propose(encodeBatch(batch, ledger.edition.chainHash).bytes))
    await until("it is applied", () => ledger.edition.state.index === batch.at(-1).index)
  }
  await archive.history.flush()
}

await until("it leads", () => raft.status().leading)
await commit(entries.slice(0, -ENTRIES_AFTER_SNAPSHOT))
await raft.snapshot(raft.status().applied, writeSnapshot(ledger.edition))
await commit(entries.slice(-ENTRIES_AFTER_SNAPSHOT))
await raft.stop()
await archive.close()
await Promise.all([store.close(), shelved.close()])

// Opening again turns LevelDB's write-ahead logs into tables, which are smaller, and drops what was trimmed.
await Result.getOrThrow(await openLevelStore(join(data, RAFT_FOLDER))).close()
await (await openLevelHistory(join(data, HISTORY_FOLDER))).close()
for (const name of readdirSync(data, { recursive: true }))
  if (/\/(LOG(\.old)?|LOCK)$/.test(name)) rmSync(join(data, name))
writeFileSync(join(folder, "entries.txt"), `${entryLines(entries).join("\n")}\n`)
writeFileSync(join(folder, "state.jsonl"), `${rowLines(ledger.edition.state).join("\n")}\n`)
console.log(`Wrote ${entries.length} entries to ${folder}.`)
