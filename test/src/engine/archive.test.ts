import { writeFile } from "node:fs/promises"
import { join } from "node:path"
import fc from "fast-check"
import { describe, expect, it, onTestFinished } from "vitest"
import { ALL_KINDS, everyRow, initialState } from "../../../domain/index.ts"
import { concerns } from "../../../projections/history/segment.ts"
import { accountsOf } from "../../../projections/index.ts"
import { Archive } from "../../../src/engine/archive.ts"
import { startBackfill } from "../../../src/engine/backfill.ts"
import { writeBackup } from "../../../src/engine/backup.ts"
import { encodeBatch, GENESIS_HASH } from "../../../src/engine/batch.ts"
import { InspectHistory, serveInspections } from "../../../src/engine/inspection.ts"
import { Ledger } from "../../../src/engine/ledger.ts"
import { Past } from "../../../src/engine/past.ts"
import { replayOffline, verifyOffline } from "../../../src/node/replay.ts"
import { systemTime } from "../../../src/ports/time.ts"
import { happen, happenings, World } from "../../../src/testing/index.ts"
import { collect } from "../../support/collect.ts"
import { removeDir, scratchDir } from "../../support/rune.ts"
import { memoryShelf } from "../../support/shelf.ts"
import { until } from "../../support/until.ts"

const DAY_MS = 86_400_000

function memoryDisk() {
  const disk = {
    batches: new Map(),
    records: new Map(),
    completeThrough: 0,
    async write(batches, completeThrough) {
      for (const { last, bytes } of batches) disk.batches.set(last, Buffer.from(bytes))
      disk.completeThrough = completeThrough
    },
    async *read(from) {
      for (const last of [...disk.batches.keys()].sort((a, b) => a - b)) if (last >= from) yield disk.batches.get(last)
    },
    async trim(through) {
      for (const last of disk.batches.keys()) if (last <= through) disk.batches.delete(last)
    },
  }
  return Object.assign(disk, { shelf: memoryShelf(disk.records) })
}

/** The part of a server that keeps history. With an edition, it starts as one does from Raft's snapshot. */
async function serverOn(disk, options, edition) {
  const ledger = new Ledger()
  const archive = await Archive.open(disk, ledger, systemTime, () => {}, options)
  const past = new Past(archive, systemTime)
  archive.follow()
  if (edition) ledger.replace(edition)
  const apply = (batch) => {
    archive.history.append(batch)
    ledger.apply(batch)
  }
  const commit = async (batches) => {
    for (const batch of batches) {
      apply(batch)
      await archive.settled()
    }
    await archive.history.flush()
  }
  return { disk, ledger, archive, past, apply, commit }
}

function batchesOf(entries, size) {
  const batches = []
  for (let at = 0; at < entries.length; at += size)
    batches.push(encodeBatch(entries.slice(at, at + size), batches.at(-1)?.hash ?? GENESIS_HASH))
  return batches
}

function busyWorld(changes, pauseMs = 0) {
  const world = new World()
  world.join("n2", "server")
  world.join("n3", "server")
  for (let count = 0; count < changes; count++) {
    world.now += pauseMs
    world.submit({ type: "ApplyService", spec: { name: `s${count % 5}`, image: `app:${count}`, scale: 0 } })
  }
  return world
}

const rowsOf = (state) => JSON.stringify([state.index, state.time, [...everyRow(state)]])
const entriesIn = async ({ past, ledger }) =>
  (await collect(past.search({}, 0, ledger.edition.state.index))).map(({ entry }) => entry)

describe("the state at an index", () => {
  it("is the one that was live, across snapshots and a restart, whole and for each resource alone", async () => {
    let [milestones, families] = [0, 0]
    const histories = fc.array(happenings, { minLength: 10, maxLength: 40, size: "max" })
    await fc.assert(
      fc.asyncProperty(histories, fc.integer({ min: 1, max: 6 }), fc.nat(), async (history, size, cut) => {
        const world = new World()
        const founded = world.entries.length
        const live = new Map()
        world.onEntry = (state) => live.set(state.index, state)
        world.submit({ type: "ApplyService", spec: { name: "front", image: "app:1", dependencies: ["web", "db"] } })
        for (const happening of history) happen(world, happening)

        const batches = batchesOf(world.entries, size)
        const first = await serverOn(memoryDisk(), { milestoneAfter: 5 })
        await first.commit(batches.splice(0, cut % batches.length))
        const { archive, past, commit } = await serverOn(first.disk, { milestoneAfter: 5 }, first.ledger.edition)
        await commit(batches)
        milestones += archive.milestones.all.length - 1

        for (let index = founded + 1; index <= world.state.index; index++) {
          const state = live.get(index)
          for (const kind of ALL_KINDS.filter(({ namespaced }) => namespaced && index % 5 === cut % 5))
            for (const row of kind.list(state, "")) {
              const alone = await past.stateAt(index, { kind: kind.name, namespace: row.namespace, name: row.name })
              expect(JSON.stringify(kind.view(alone, kind.find(alone, row)))).toBe(
                JSON.stringify(kind.view(state, row)),
              )
              if (alone.instances.size < state.instances.size) families += 1
            }
          expect(rowsOf(await past.stateAt(index))).toBe(rowsOf(state))
        }
        past.close()
      }),
      { numRuns: 25 },
    )
    expect(milestones).toBeGreaterThan(25)
    expect(families).toBeGreaterThan(25)
  })

  it("is found by time", async () => {
    const world = busyWorld(30, 1_000)
    const { past, commit } = await serverOn(memoryDisk())
    await commit(batchesOf(world.entries, 4))
    for (const { time } of world.entries)
      for (const moment of [time - 1, time])
        expect(await past.indexAt(moment, world.state.index)).toBe(
          world.entries.findLastIndex((one) => one.time <= moment) + 1,
        )
  })
})

describe("the index", () => {
  it("finds what a scan of the log finds, in either direction", () => {
    const filters = fc.record(
      {
        kind: fc.constantFrom("service", "instance", "node"),
        namespace: fc.constantFrom("default", "prod"),
        name: fc.constantFrom("web", "db", "n2"),
        actor: fc.constantFrom("user:admin", "node:n1", "system:services"),
        type: fc.constantFrom("ApplyService", "InstanceEnded"),
        outcome: fc.constantFrom("success", "error"),
      },
      { requiredKeys: [] },
    )
    const histories = fc.array(happenings, { minLength: 20, maxLength: 60 })
    return fc.assert(
      fc.asyncProperty(histories, fc.array(filters, { minLength: 20 }), fc.nat(20), async (history, sought, margin) => {
        const world = new World()
        for (const happening of history) happen(world, happening)
        const { past, commit } = await serverOn(memoryDisk(), { milestoneAfter: 5 })
        await commit(batchesOf(world.entries, 3))
        const [from, through] = [margin, world.state.index - margin]
        const accounts = accountsOf(initialState, world.entries).filter(
          ({ index }) => index >= from && index <= through,
        )
        for (const filter of sought) {
          const { actor, type, outcome, ...scope } = filter
          const expected = accounts
            .filter(
              ({ entry }) => (actor ?? entry.actor) === entry.actor && (outcome ?? entry.outcome) === entry.outcome,
            )
            .filter(({ entry }) => !type || [entry.command, ...entry.events].some((one) => one.type === type))
            .filter(({ touches }) => Object.keys(scope).length === 0 || touches.some((touch) => concerns(scope, touch)))
            .map(({ entry, touches }) => JSON.stringify([entry, touches]))
          const found = async (reverse) =>
            (await collect(past.search(filter, from, through, reverse))).map(({ entry, touches }) =>
              JSON.stringify([entry, touches]),
            )
          expect([await found(false), await found(true)]).toEqual([expected, expected.toReversed()])
        }
      }),
      { numRuns: 20 },
    )
  })

  it("is built again from the history, while new batches keep coming", async () => {
    const world = busyWorld(300)
    const batches = batchesOf(world.entries, 1)
    const old = await serverOn(memoryDisk())
    await old.commit(batches.splice(0, 100))
    const server = await serverOn(old.disk, { milestoneAfter: 50 }, old.ledger.edition)
    for (const [at, batch] of batches.entries()) {
      server.apply(batch)
      if (at > 120) await Promise.resolve()
    }
    expect(await entriesIn(server)).toEqual(world.entries)
  })

  it("says so when a batch has changed, and the ledger goes on", async () => {
    const batches = batchesOf(busyWorld(20).entries, 1)
    const old = await serverOn(memoryDisk())
    await old.commit(batches.splice(0, 15))
    old.disk.batches.get(7)[90] ^= 1
    await expect(old.past.account(7)).rejects.toMatchObject({
      reason: "Internal",
      message: expect.stringContaining("entry 7"),
    })
    const server = await serverOn(old.disk, {}, old.ledger.edition)
    await server.commit(batches)
    await expect(entriesIn(server)).rejects.toMatchObject({ reason: "Internal" })
    expect(server.archive.trouble).toContain("Entry 7 was changed")
  })
})

describe("retention", () => {
  it("keeps everything within the age limit, drops the rest at a milestone, and raises no alarm", async () => {
    const world = busyWorld(100, DAY_MS)
    const server = await serverOn(memoryDisk(), { maxAgeMs: 40 * DAY_MS })
    await server.commit(batchesOf(world.entries, 2))
    const { archive, past, disk } = await serverOn(server.disk, { maxAgeMs: 40 * DAY_MS }, server.ledger.edition)
    const { index, time } = archive.origin
    expect((world.now - time) / DAY_MS).toSatisfy((days) => days >= 40 && days <= 52)
    expect([Math.min(...disk.batches.keys()), archive.shortfall]).toEqual([index + 2, undefined])
    expect(
      [...disk.records.keys()].filter((key) => /^\w+\/0*[1-9]/.test(key) && Number(key.split("/")[1]) < index),
    ).toEqual([])
    expect((await past.stateAt(index)).index).toBe(index)
    const gone = { reason: "Gone", message: expect.stringContaining(`The earliest index is ${index + 1}`) }
    await expect(past.stateAt(index - 1)).rejects.toMatchObject(gone)
    await expect(past.indexAt(time - 1, world.state.index)).rejects.toMatchObject(gone)
    past.close()
  })

  it("stays within the size limit, and raises an alarm", async () => {
    const maxBytes = 200_000
    const server = await serverOn(memoryDisk(), { maxBytes })
    const world = busyWorld(1_500)
    await server.commit(batchesOf(world.entries, 5))
    const { disk, archive } = server
    const size = [...disk.batches.values(), ...disk.records.values()].reduce((sum, { length }) => sum + length, 0)
    expect(size).toSatisfy((bytes) => bytes > maxBytes / 2 && bytes <= maxBytes)
    expect(archive.shortfall).toContain("reached its size limit before its age limit")
    expect(await entriesIn(server)).toEqual(world.entries.slice(archive.origin.index))
  })
})

describe("a trimmed history", () => {
  const world = busyWorld(100, DAY_MS)
  const batches = batchesOf(world.entries, 2)

  async function keeping(days) {
    const server = await serverOn(memoryDisk(), { maxAgeMs: days * DAY_MS })
    await server.commit(batches)
    return server
  }

  function linkOf(self, sources) {
    return {
      self,
      provide: ({ name }, source) => sources.set(`${self} ${name}`, source) && (() => {}),
      stream: (node, { name }, request, signal) => sources.get(`${node} ${name}`)(request, self, signal),
    }
  }

  it.each([
    ["the server that keeps the most", [20, 60]],
    ["a server that keeps it all", [20, 400]],
  ])("is backfilled from %s", async (_, days) => {
    const [short, long] = await Promise.all(days.map(keeping))
    const newcomer = await serverOn(memoryDisk(), {}, long.ledger.edition)
    const sources = new Map()
    const time = { ...systemTime, after: (_, task) => systemTime.after(1, task) }
    for (const [id, { archive, ledger }] of Object.entries({ n1: short, n2: long, n3: newcomer }))
      onTestFinished(startBackfill({ archive, state: () => ledger.edition.state, link: linkOf(id, sources), time }))
    await until("it has indexed the history", () => newcomer.archive.catalogue.through === world.state.index)
    expect(newcomer.archive.origin.index).toBe(long.archive.origin.index)
    expect(await entriesIn(newcomer)).toEqual(world.entries.slice(long.archive.origin.index))
  })

  it("is backed up with the state that it begins after", async () => {
    const { archive, ledger } = await keeping(40)
    const folder = scratchDir()
    onTestFinished(() => removeDir(folder))
    const path = join(folder, "backup")
    await writeFile(path, writeBackup(ledger.edition, archive, "authority", []))
    const { stateHash } = ledger.edition
    expect(await verifyOffline(path)).toEqual({ first: archive.origin.index + 1, index: world.state.index, stateHash })
    expect(rowsOf((await replayOffline(path)).state)).toBe(rowsOf(world.state))
  })

  it("is not trimmed further while a backup reads it", async () => {
    const { archive, ledger, commit } = await serverOn(memoryDisk(), { maxAgeMs: 20 * DAY_MS })
    await commit(batches.slice(0, 25))
    const { origin } = archive
    const backup = writeBackup(ledger.edition, archive, "authority", [])
    for (const _ of ["signature", "authority"]) await backup.next()
    await commit(batches.slice(25, 45))
    await collect(backup)
    expect(archive.origin).toBe(origin)
    await commit(batches.slice(45))
    expect(archive.origin.index).toBeGreaterThan(origin.index)
  })

  it("is verified by its server, which names a changed, missing or moved entry, and a state that differs", async () => {
    const { archive, ledger, disk } = await keeping(40)
    const link = linkOf("n1", new Map())
    serveInspections(archive, ledger, link, systemTime)
    const { state, ...hashes } = ledger.edition
    const verdict = async (claim) =>
      (
        await collect(
          link.stream("n1", InspectHistory, { index: state.index, ...hashes, ...claim }, new AbortController().signal),
        )
      )[0]
    expect(await verdict()).toEqual({ verdict: "sound", first: archive.origin.index + 1 })
    for (const claim of [{ stateHash: "other" }, { chainHash: "other" }])
      expect(await verdict(claim)).toMatchObject({ verdict: "faulty", index: state.index })

    const last = archive.origin.index + 10
    const [bytes, next] = [disk.batches.get(last), disk.batches.get(last + 2)]
    const faulty = (what) => ({ verdict: "faulty", index: last - 1, message: expect.stringContaining(what) })
    disk.batches.set(last, bytes.with(100, bytes[100] ^ 1))
    expect(await verdict()).toEqual(faulty("was changed"))
    disk.batches.set(last, next).set(last + 2, bytes)
    expect(await verdict()).toEqual(faulty("out of order"))
    disk.batches.set(last + 2, next).delete(last)
    expect(await verdict()).toEqual(faulty("missing"))
  })
})
