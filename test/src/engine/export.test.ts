import fc from "fast-check"
import { describe, expect, it } from "vitest"
import { encodeBatch } from "../../../src/engine/batch.ts"
import { readExport, writeExport } from "../../../src/engine/export.ts"
import { Ledger } from "../../../src/engine/ledger.ts"
import { Pace } from "../../../src/engine/pace.ts"
import { hashOf, replay } from "../../../src/engine/replay.ts"
import { systemTime } from "../../../src/ports/time.ts"
import { happen, happenings, World } from "../../../src/testing/index.ts"

const pace = new Pace(systemTime)

function editionAfter(entries) {
  const ledger = new Ledger()
  if (entries.length > 0) ledger.apply(encodeBatch(entries, ledger.edition.chainHash))
  return ledger.edition
}

async function linesOf(entries, trimmed = 0) {
  const heading = { first: trimmed + 1, last: entries.length, stateHash: editionAfter(entries).stateHash }
  let text = ""
  for await (const piece of writeExport(heading, editionAfter(entries.slice(0, trimmed)), entries.slice(trimmed)))
    text += piece
  return text.trimEnd().split("\n")
}

async function replayed(lines) {
  const { heading, origin, runs } = await readExport(lines)
  return hashOf(await replay({ origin: origin.state, runs, saved: { ...heading, index: heading.last } }, pace), pace)
}

it("an export replays to the live state, wherever it was trimmed", () =>
  fc.assert(
    fc.asyncProperty(fc.array(happenings, { maxLength: 40, size: "max" }), fc.nat(), async (history, cut) => {
      const world = new World()
      for (const happening of history) happen(world, happening)
      const { entries } = world
      expect(await replayed(await linesOf(entries, cut % entries.length))).toBe(editionAfter(entries).stateHash)
    }),
    { numRuns: 30 },
  ))

describe("reading an export", async () => {
  const world = new World()
  world.submit({ type: "ApplyService", spec: { name: "web", image: "app:1", scale: 2 } })
  world.converge()
  // The heading is line 0, so each entry's line has its index.
  const lines = await linesOf(world.entries)
  const faultIn = (changed) =>
    replayed(changed).then(
      () => "none",
      ({ index, message }) => `${index}: ${message}`,
    )
  const indexes = world.entries.map(({ index }) => index)

  it.each([
    ["changed", (at) => lines.with(at, lines[at].replace('"actor":"', '"actor":"x')), "was changed"],
    ["renumbered", (at) => lines.with(at, lines[at].replace(`"index":${at}`, '"index":99')), "was changed"],
    ["garbled", (at) => lines.with(at, lines[at].slice(0, 30)), "was changed"],
    ["missing", (at) => lines.toSpliced(at, 1), "is missing"],
    ["moved", (at) => lines.toSpliced(at, 2, lines[at + 1], lines[at]), "is out of order"],
    ["repeated", (at) => lines.toSpliced(at, 0, lines[at]), "is repeated"],
  ])("names any entry that is %s", async (_, tamper, what) => {
    for (const at of indexes) expect(await faultIn(tamper(at))).toMatch(new RegExp(`^${at}: Entry ${at} ${what}`))
  })

  it("notices a changed heading, a cut and an addition", async () => {
    expect(await faultIn(lines.with(0, lines[0].replace('"first":1', '"first":2')))).toContain("first line was changed")
    expect(await faultIn(lines.slice(0, 5))).toBe("5: The export is cut short after entry 4.")
    expect(await faultIn(lines.with(-1, "{"))).toContain("last line was changed")
    expect(await faultIn([...lines, lines[1]])).toContain("Something was added")
  })

  it("does not mind a byte order mark, blank lines or spacing", async () => {
    const saved = lines.flatMap((line) => [`${JSON.stringify(JSON.parse(line), null, 1).replaceAll("\n", "")}\r`, ""])
    expect(await faultIn(saved.with(0, `\uFEFF${saved[0]}`))).toBe("none")
  })
})
