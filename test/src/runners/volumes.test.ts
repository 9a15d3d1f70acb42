import { chmodSync, existsSync, mkdirSync, readdirSync, renameSync, symlinkSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { buffer } from "node:stream/consumers"
import * as Result from "effect/Result"
import { afterEach, beforeEach, expect, it } from "vitest"
import { pack } from "../../../src/runners/volumes/archive.ts"
import { digestOf } from "../../../src/runners/volumes/digest.ts"
import { Holdings } from "../../../src/runners/volumes/holdings.ts"
import { LocalDriver } from "../../../src/runners/volumes/local.ts"
import { withVolumes } from "../../../src/runners/volumes/mounting.ts"
import { moveChoreOf } from "../../../src/runners/volumes/moving.ts"
import { Pauses } from "../../../src/runners/volumes/pauses.ts"
import { removeDir, scratchDir } from "../../support/rune.ts"

const { signal } = new AbortController()
const COPY = { handle: "new" }

let home: string
let original: string
let local: LocalDriver
beforeEach(() => {
  home = scratchDir()
  original = join(home, "original")
  local = new LocalDriver(join(home, "volumes"))
  mkdirSync(join(original, "deep"), { recursive: true })
  writeFileSync(join(original, "deep/file"), Buffer.alloc(2 ** 20, 1))
  symlinkSync("deep/file", join(original, "link"))
})
afterEach(() => removeDir(home))

it.each([
  ["nothing", () => {}],
  ["a byte", (draft) => writeFileSync(join(draft, "deep/file"), Buffer.alloc(2 ** 20, 1).fill(2, 2 ** 20 - 1))],
  ["a mode", (draft) => chmodSync(join(draft, "deep/file"), 0o400)],
  ["a name", (draft) => renameSync(join(draft, "link"), join(draft, "lynx"))],
  ["an empty file", (draft) => writeFileSync(join(draft, "deep/more"), "")],
])("a move's copy becomes the volume only if it is the same: %s differs", async (what, damage) => {
  await local.fill(COPY, pack(original, signal), signal)
  damage(local.draftOf(COPY))
  const link = {
    self: "b",
    async *stream() {
      yield await digestOf(original, signal)
    },
  }
  const move = { group: "g", from: "a", to: "b", newHandle: COPY.handle, stage: "verify" }
  const { outcome } = await moveChoreOf(link, local, { namespace: "default", name: "data", move }).perform(signal)
  expect([local.has(COPY), "path" in outcome]).toEqual([what === "nothing", what === "nothing"])
})

it("an archive whose source fails after its last byte leaves nothing", async () => {
  const archive = await buffer(pack(original, signal))
  async function* failing() {
    yield archive
    throw new Error("The digest is wrong.")
  }
  await expect(local.fill(COPY, failing(), signal)).rejects.toThrow("The digest is wrong.")
  expect(readdirSync(join(home, "volumes"))).toEqual([])
})

function pausable() {
  const paused = new Set()
  const setPaused = async (id, isPaused) => Result.succeed(void (isPaused ? paused.add(id) : paused.delete(id)))
  const runtime = { setPaused, probe: async ({ id }) => Result.succeed({ success: !paused.has(id), message: "" }) }
  const open = () => new Pauses(join(home, "paused.json"), { container: runtime, process: runtime })
  return { paused, runtime, open, instance: { id: "I", template: { image: "db", volumes: [] } } }
}

it("a node that died during a pause ends it when it is back", async () => {
  const { paused, open, instance } = pausable()
  await new Promise(
    (died) =>
      void open().alone(
        ["v"],
        () => [instance],
        () => new Promise(() => died()),
      ),
  )
  expect([[...paused], existsSync(join(home, "paused.json"))]).toEqual([["I"], true])
  await open().recover()
  expect([...paused]).toEqual([])
})

it("a pause fails no probe", async () => {
  const { runtime, open, instance } = pausable()
  const pauses = open()
  const { probe } = withVolumes(runtime, { holdings: new Holdings(), drivers: {}, pauses })
  const { seen } = await pauses.alone(
    ["v"],
    () => [instance],
    async () => ({ seen: probe(instance, {}) }),
  )
  expect(Result.getOrThrow(await seen).success).toBe(true)
})
