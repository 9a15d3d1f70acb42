import { execFileSync } from "node:child_process"
import { randomBytes } from "node:crypto"
import { mkdtemp, readdir, readFile, rm, writeFile } from "node:fs/promises"
import { tmpdir } from "node:os"
import { join } from "node:path"
import { crc32 } from "node:zlib"
import * as Result from "effect/Result"
import { Level } from "level"
import { describe, expect, it, onTestFinished } from "vitest"
import { initialise, inspect, memoryStore, openLevelStore } from "../../raft/index.ts"
import { collect } from "../support/collect.ts"
import { describeWith } from "../support/needs.ts"
import { bytes, reasonOf, streamOf, text, voters } from "./machine.ts"

async function scratch() {
  const folder = await mkdtemp(join(tmpdir(), "raft-store-"))
  onTestFinished(() => rm(folder, { recursive: true, force: true }))
  return folder
}

async function open(folder) {
  const store = Result.getOrThrow(await openLevelStore(folder))
  onTestFinished(() => store.close())
  return store
}

const checkpointAt = (index) => ({ index, term: index && 1, members: voters("A") })
const head = (lastIndex, rest = {}) => ({
  epoch: "one",
  term: 1,
  commit: 0,
  checkpoint: checkpointAt(0),
  lastIndex,
  ...rest,
})
const record = (index, term = 1, data = Buffer.from(`record ${index} of term ${term}`)) => ({
  index,
  term,
  kind: "data",
  data,
})
const append = (store, index, data = undefined) => store.write({ head: head(index), records: [record(index, 1, data)] })

/** Each gives a store, and a function that gives it again as after a restart. */
const KINDS = {
  async memory() {
    const store = memoryStore()
    return [store, async () => store]
  },
  async level() {
    const folder = await scratch()
    let store = await open(folder)
    const reopen = async () => {
      await store.close()
      store = await open(folder)
      return store
    }
    return [store, reopen]
  },
}

describe.each(Object.keys(KINDS))("the %s store", (kind) => {
  it("gives back the latest head and the records in its range", async () => {
    const [store, reopen] = await KINDS[kind]()
    expect(await store.load()).toBeUndefined()
    await store.write({ head: head(4), records: [1, 2, 3, 4].map((index) => record(index)) })
    const expected = { head: head(3, { term: 2, vote: "B" }), records: [record(1), record(2), record(3, 2)] }
    await store.write({ head: expected.head, records: [record(3, 2)] })
    expect(await store.load()).toEqual(expected)
    expect(await (await reopen()).load()).toEqual(expected)
  })

  it("trims to each checkpoint, also one beyond its log", async () => {
    let [store, reopen] = await KINDS[kind]()
    for (const index of [1, 2, 3, 4]) await append(store, index)
    for (const [index, lastIndex, left] of [
      [2, 4, [3, 4]],
      [3, 4, [4]],
      [9, 9, []],
    ]) {
      await store.saveSnapshot(index, streamOf([]))
      await store.write({ head: head(lastIndex, { checkpoint: checkpointAt(index) }), records: [] })
      store = await reopen()
      expect((await store.load()).records).toEqual(left.map((index) => record(index)))
    }
  })

  it("keeps a snapshot's chunk boundaries, until it is dropped", async () => {
    const [store] = await KINDS[kind]()
    const chunks = [bytes("a"), bytes(""), randomBytes(3_000_000)]
    for (const index of [9, 10]) await store.saveSnapshot(index, streamOf(chunks))
    await store.dropSnapshotsBefore(10)
    expect((await collect(store.readSnapshot(10))).map((chunk) => crc32(chunk))).toEqual(
      chunks.map((chunk) => crc32(chunk)),
    )
    await expect(collect(store.readSnapshot(9))).rejects.toMatchObject({ reason: "Damaged" })
  })

  it("keeps nothing of a snapshot whose source fails", async () => {
    const [store] = await KINDS[kind]()
    const failure = new RangeError("source")
    async function* failing() {
      yield bytes("half")
      throw failure
    }
    await expect(store.saveSnapshot(1, failing())).rejects.toBe(failure)
    await expect(collect(store.readSnapshot(1))).rejects.toMatchObject({ reason: "Damaged" })
  })

  it("is initialised once, and inspected", async () => {
    const [store, reopen] = await KINDS[kind]()
    const group = { epoch: "one", members: voters("A", "B") }
    expect(Result.getOrThrow(await inspect(store)).empty).toBe(true)
    expect(reasonOf(await initialise(store, { ...group, snapshot: streamOf([bytes("state")]) }))).toBe("ok")
    expect(reasonOf(await initialise(store, group))).toBe("Failed")
    await store.write({ head: { ...(await store.load()).head, lastIndex: 2 }, records: [record(2)] })
    const seen = Result.getOrThrow(await inspect(await reopen()))
    expect(seen).toMatchObject({ ...group, empty: false, commit: 1, records: [record(2)] })
    expect((await collect(seen.snapshot)).map(text)).toEqual(["state"])
  })
})

const edit = async (path, change) => writeFile(path, change(await readFile(path)))
const cut = (count) => (content) => content.subarray(0, -count)
const flip = (needle) => (content) => {
  content[content.lastIndexOf(needle)] ^= 1
  return content
}

async function levelFile(folder, suffix) {
  const names = await readdir(join(folder, "log"))
  return join(folder, "log", names.filter((name) => name.endsWith(suffix)).at(-1))
}

/** A snapshot at 1, records 2 to 4 in a LevelDB table, and 5 to 7 and a vote in LevelDB's own log. */
async function used() {
  const folder = await scratch()
  const checkpoint = checkpointAt(1)
  for (const indexes of [
    [2, 3, 4],
    [5, 6, 7],
  ]) {
    const store = await open(folder)
    await store.saveSnapshot(1, streamOf([bytes("first chunk"), bytes("second chunk")]))
    for (const index of indexes) await store.write({ head: head(index, { checkpoint }), records: [record(index)] })
    await store.write({ head: head(indexes[2], { checkpoint, vote: "the-vote" }), records: [] })
    await store.close()
  }
  return folder
}

async function contentsOf(folder) {
  const files = (await readdir(folder, { recursive: true, withFileTypes: true })).filter((entry) => entry.isFile())
  return Promise.all(files.map(async ({ parentPath, name }) => [name, crc32(await readFile(join(parentPath, name)))]))
}

describe("the level store's files", () => {
  const inLevel = (suffix, change) => async (folder) => edit(await levelFile(folder, suffix), change)
  const remove = (path) => (folder) => rm(join(folder, path), { recursive: true })

  it.each(
    Object.entries({
      "a flipped bit in a recent record": inLevel(".log", flip("record 6")),
      "a flipped bit in an older record": inLevel(".ldb", flip("record 3")),
      "a flipped bit in the last vote": inLevel(".log", flip("the-vote")),
      "a synced write cut short": inLevel(".log", cut(3)),
      "a table cut short": inLevel(".ldb", cut(30)),
      "the newest table cut short": async (folder) => {
        await (await open(folder)).close()
        await inLevel(".ldb", cut(30))(folder)
      },
      "a deleted LevelDB log": async (folder) => rm(await levelFile(folder, ".log")),
      "a deleted table": async (folder) => rm(await levelFile(folder, ".ldb")),
      "a deleted CURRENT file": remove("log/CURRENT"),
      "a deleted LevelDB folder": remove("log"),
      "a deleted marker": remove("marker"),
      "a flipped bit in the marker": (folder) => edit(join(folder, "marker"), flip("0")),
      "an emptied marker": (folder) => writeFile(join(folder, "marker"), ""),
      "a flipped bit in the snapshot": (folder) => edit(join(folder, "snapshots/1"), flip("second")),
      "a snapshot cut short": (folder) => edit(join(folder, "snapshots/1"), cut(1)),
      "a deleted snapshot folder": remove("snapshots"),
      "a write lost from the middle": async (folder) => {
        const database = new Level(join(folder, "log"))
        await database.del("4".padStart(16, "0"))
        await database.close()
      },
    }),
  )("are Damaged by %s, and stay so", async (_, damage) => {
    const folder = await used()
    await damage(folder)
    expect([await openLevelStore(folder), await openLevelStore(folder)].map(reasonOf)).toEqual(["Damaged", "Damaged"])
  })

  it.each([
    [0, 3],
    [1, 2],
    [40_000, 2],
  ])("with %i bytes torn off a write that was never acknowledged, end at %i", async (torn, last) => {
    const folder = await scratch()
    const store = await open(folder)
    for (const index of [1, 2]) await append(store, index)
    const marker = await readFile(join(folder, "marker"))
    await append(store, 3, randomBytes(100_000))
    await store.close()
    await writeFile(join(folder, "marker"), marker)
    if (torn) await edit(await levelFile(folder, ".log"), cut(torn))
    const reopened = await open(folder)
    expect((await reopened.load()).head.lastIndex).toBe(last)
    await append(reopened, last + 1)
    expect((await reopened.load()).records).toHaveLength(last + 1)
  })

  it("are Locked while open", async () => {
    const folder = await scratch()
    await open(folder)
    expect(reasonOf(await openLevelStore(folder))).toBe("Locked")
  })

  it("are left untouched when a newer version wrote them", async () => {
    const folder = await used()
    await edit(join(folder, "marker"), (content) => {
      content[4]++
      content.writeUInt32BE(crc32(content.subarray(4)))
      return content
    })
    const before = await contentsOf(folder)
    expect(reasonOf(await openLevelStore(folder))).toBe("TooNew")
    expect(await contentsOf(folder)).toEqual(before)
  })

  it("fail to open where there is no folder", async () => {
    const file = join(await scratch(), "file")
    await writeFile(file, "")
    expect(reasonOf(await openLevelStore(file))).toBe("Failed")
  })

  it("lose half-written snapshots and trimmed writes", async () => {
    const folder = await used()
    await writeFile(join(folder, "snapshots/5.1.partial"), "half")
    const store = await open(folder)
    await store.write({ head: head(7, { checkpoint: checkpointAt(6) }), records: [] })
    await store.close()
    expect(await readdir(join(folder, "snapshots"))).toEqual(["1"])
    const database = new Level(join(folder, "log"))
    expect((await database.keys().all()).map(Number)).toEqual([7, 8, 9])
    await database.close()
  })
})

describeWith(["root"], "the level store on a full disk", () => {
  it("fails the write and the snapshot, and has every acknowledged record once there is room", async () => {
    const folder = await scratch()
    execFileSync("mount", ["-t", "tmpfs", "-o", "size=1m", "tmpfs", folder])
    onTestFinished(() => void execFileSync("umount", [folder]))
    const store = await open(folder)
    let acknowledged = 0
    const fill = async () => {
      for (; acknowledged < 100; acknowledged++) await append(store, acknowledged + 1, randomBytes(50_000))
    }
    await expect(fill()).rejects.toMatchObject({ reason: "Failed", message: expect.stringContaining("No space") })
    await expect(store.saveSnapshot(1, streamOf([randomBytes(50_000)]))).rejects.toMatchObject({ reason: "Failed" })
    await store.close()
    expect(reasonOf(await openLevelStore(folder))).toBe("Failed")
    execFileSync("mount", ["-o", "remount,size=8m", folder])
    expect((await (await open(folder)).load()).records).toHaveLength(acknowledged)
  })
})
