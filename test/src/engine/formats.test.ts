import { deepStrictEqual } from "node:assert"
import * as Result from "effect/Result"
import fc from "fast-check"
import { describe, expect, it } from "vitest"
import { commandDecoder, everyRow, initialState } from "../../../domain/index.ts"
import { fold } from "../../../projections/index.ts"
import { damageIn, encodeBatch, entriesOf, GENESIS_HASH, isIntact, openBatch } from "../../../src/engine/batch.ts"
import { Ledger } from "../../../src/engine/ledger.ts"
import { readSnapshot, writeSnapshot } from "../../../src/engine/snapshot.ts"
import { EMPTY_STATE_HASH, rehash } from "../../../src/engine/state-hash.ts"
import { happen, happenings, World } from "../../../src/testing/index.ts"
import { collect } from "../../support/collect.ts"

function ledgerOf(entries, batchSize, ledger = new Ledger()) {
  for (let at = 0; at < entries.length; at += batchSize)
    ledger.apply(encodeBatch(entries.slice(at, at + batchSize), ledger.edition.chainHash))
  return ledger
}

describe("a batch", () => {
  it("has the same bytes whatever was encoded before it", () => {
    const { entries } = new World()
    const first = encodeBatch(entries, GENESIS_HASH)
    encodeBatch(entries.toReversed(), GENESIS_HASH)
    expect(encodeBatch(entries, GENESIS_HASH).hash).toBe(first.hash)
    expect(Buffer.from(first.bytes).includes("outcome")).toBe(true)
  })

  it("names the one entry that was changed", () => {
    const world = new World()
    for (const name of ["alpha", "bravo", "charlie"]) world.submit({ type: "ApplyNamespace", spec: { name } })
    const { bytes } = encodeBatch(world.entries, GENESIS_HASH)
    const damageAt = (at) => damageIn(openBatch(bytes.map((byte, place) => (place === at ? byte ^ 1 : byte)))).message
    for (const { index, command } of world.entries.slice(-3))
      expect(damageAt(bytes.indexOf(command.name))).toBe(`Entry ${index} was changed.`)
    expect(damageAt(0)).toBe("The batch that begins with entry 1 was changed.")
  })

  it("gives back exactly whatever admission lets in", () => {
    const decode = commandDecoder("user")
    const awkward = fc.constantFrom(
      "__proto__",
      "constructor",
      "toJSON",
      "hasOwnProperty",
      "length",
      "1",
      "\ud800",
      "a\udc00",
      "\u0000",
      "é",
      "😀".repeat(40),
    )
    const text = fc.oneof({ weight: 5, arbitrary: fc.string({ unit: "grapheme" }) }, awkward)
    const map = fc
      .array(fc.tuple(fc.oneof(fc.stringMatching(/^[A-Z]{1,4}$/), awkward), text), { maxLength: 3 })
      .map(Object.fromEntries)
    const specs = fc.record({
      env: map,
      labels: map,
      args: fc.array(text, { maxLength: 2 }),
      scale: fc.constantFrom(0, 0, 0, -0, 1, 0.5),
    })
    let admitted = 0
    fc.assert(
      fc.property(specs, (spec) => {
        const command = decode({ type: "ApplyService", spec: { name: "a", image: "app", ...spec } })
        if (Result.isFailure(command)) return
        admitted += 1
        const world = new World()
        world.send("user:admin", command.success)
        deepStrictEqual(entriesOf(encodeBatch(world.entries, GENESIS_HASH)), world.entries)
        expect(JSON.stringify(world.state.services.get("default/a").template.env)).toBe(JSON.stringify(spec.env))
      }),
      { numRuns: 2_000 },
    )
    expect(admitted).toBeGreaterThan(50)
  })

  it("shows any changed byte", () => {
    const { bytes } = encodeBatch(new World().entries, GENESIS_HASH)
    expect(isIntact(openBatch(bytes))).toBe(true)
    const changed = (at) => bytes.map((byte, index) => (index === at ? byte ^ 1 : byte))
    expect([...bytes.keys()].filter((at) => isIntact(openBatch(changed(at))))).toEqual([])
  })

  it("of a newer format is refused", () => {
    const { bytes } = encodeBatch(new World().entries, GENESIS_HASH)
    bytes[64] += 1
    expect(() => openBatch(bytes)).toThrow(/Run a newer rune/)
  })

  it("is applied only after the one that it follows", () => {
    const [first, second] = new World().entries
    expect(() => ledgerOf([first], 1).apply(encodeBatch([second], GENESIS_HASH))).toThrow(/does not follow/)
  })
})

describe("the state hash", () => {
  it("is the same live, in any batching, from the rows, and through a snapshot", () =>
    fc.assert(
      fc.asyncProperty(fc.array(happenings, { maxLength: 50, size: "max" }), fc.nat(), async (history, cut) => {
        const world = new World()
        for (const happening of history) happen(world, happening)
        const live = rehash(EMPTY_STATE_HASH, [...everyRow(world.state)].reverse())
        const at = 1 + (cut % world.entries.length)
        const resumed = new Ledger()
        resumed.replace(await readSnapshot(writeSnapshot(ledgerOf(world.entries.slice(0, at), 7).edition)))
        const { state, stateHash } = ledgerOf(world.entries.slice(at), 3, resumed).edition
        expect([stateHash, ledgerOf(world.entries, 1).edition.stateHash]).toEqual([live, live])
        expect([...everyRow(state)]).toEqual([...everyRow(world.state)])
      }),
      { numRuns: 50 },
    ))

  it("differs when one field does", () => {
    const hashOf = (image) => {
      const world = new World()
      world.submit({ type: "ApplyService", spec: { name: "a", image } })
      return rehash(EMPTY_STATE_HASH, fold(initialState, world.entries).changes)
    }
    expect(hashOf("app:1")).not.toBe(hashOf("app:2"))
  })
})

describe("a snapshot", () => {
  const world = new World()
  world.submit({
    type: "ApplyService",
    spec: { name: "a", image: "app", scale: 1_000, env: { BIG: "x".repeat(500_000) } },
  })
  const { edition } = ledgerOf(world.entries, 10)

  it("holds a template once, however many instances share it", async () => {
    expect(Buffer.concat(await collect(writeSnapshot(edition))).length).toBeLessThan(1_000_000)
  })

  it("that lacks a chunk is refused", async () => {
    await expect(readSnapshot((await collect(writeSnapshot(edition))).slice(0, -1))).rejects.toThrow(/do not match/)
  })
})
