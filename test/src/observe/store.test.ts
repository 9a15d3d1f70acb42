import { spawn } from "node:child_process"
import { appendFileSync, closeSync, openSync, readdirSync, statSync, truncateSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import * as Result from "effect/Result"
import { expect, it, onTestFinished } from "vitest"
import { parseQuery } from "../../../domain/logql/parse.ts"
import { sampleNotice } from "../../../src/observe/alerts/deliver.ts"
import { messageFor } from "../../../src/observe/alerts/message.ts"
import { embeddedSource } from "../../../src/observe/store/source.ts"
import { systemTime } from "../../../src/ports/time.ts"
import { OUTPUT_FILE_BYTES } from "../../../src/runners/folders.ts"
import { Cap } from "../../../src/runners/process/output-file.ts"
import { tapFile } from "../../../src/runners/process/tap.ts"
import { removeDir, scratchDir } from "../../support/rune.ts"
import { openStore, write } from "./support.ts"

const { signal } = new AbortController()
const planOf = (query, more) => ({
  ...Result.getOrThrow(parseQuery(query)),
  restrictions: [],
  from: 0,
  to: Date.now() + 1,
  ...more,
})
const page = (store, query, more = {}) =>
  embeddedSource(store, "n").lines(planOf(query, { limit: 2_000, ...more }), signal)
const texts = async (store, query = "{}") => (await page(store, query)).lines.map(({ text }) => text)

it("filters by label, level, text, expression and field", async () => {
  const store = openStore()
  const lines = [
    '{"level":"error","ms":120,"a.b":"é","toJSON":1}',
    'level=warn msg="slow \\"db\\"" ms=30',
    "ERROR boom boom",
    "",
    "plain",
  ]
  await write(store, "web", lines)
  await write(store, "db", ["boom"])
  for (const [query, wanted] of [
    ['{service="web"}', [0, 1, 2, 3, 4]],
    ['{service=~"w.b", level="error"}', [0, 2]],
    ['{service!="db"} |= "boom"', [2]],
    ['{service=~"we"}', []],
    ['{service="web"} !~ "^.{6}" != "x"', [3, 4]],
    ['{} | json | ms > 100 | a_b="é" | _toJSON == 1', [0]],
    ['{} | logfmt | msg=`slow "db"` | ms != 1', [1]],
  ])
    expect(await texts(store, query), query).toEqual(wanted.map((at) => lines[at]))
})

it.each([true, false])("pages through lines of equal times, each once (backward: %s)", async (isBackward) => {
  const [store, time] = [openStore(), Date.now() - 100]
  for (const round of [0, 1, 2])
    for (const service of ["a", "b"])
      await write(
        store,
        service,
        Array.from({ length: 20 }, (_, at) => `${round} ${service} ${at + 10} ${"x".repeat(30_000)}`),
        { time: time + round },
      )
  const seen = []
  for (let [cursor, hasMore] = [undefined, true]; hasMore; ) {
    const found = await page(store, "{}", { limit: 7, isBackward, cursor })
    seen.push(...found.lines.map(({ text }) => text.slice(0, 6)))
    ;[cursor, hasMore] = [found.lines.at(-1).id, found.hasMore]
  }
  expect(new Set(seen).size).toBe(120)
  expect(isBackward ? seen.toReversed() : seen).toEqual(seen.toSorted())
})

it("counts a line in every range that covers it", async () => {
  const [store, first] = [openStore(), Date.now() - 10_000]
  for (const offset of [-1, 0, 1_500]) await write(store, "web", ["abc"], { time: first + offset })
  const plan = planOf("{}", { first, stepMs: 1_000, points: 5, rangeMs: 2_000, by: ["service"], sums: "bytes" })
  expect(await embeddedSource(store, "n").series(plan, signal)).toEqual([{ group: ["web"], values: [3, 6, 6, 3, 0] }])
})

it("goes back to the position of the last whole write after a crash", async () => {
  const store = openStore()
  await write(store, "web", ["one"], { position: "1" })
  await write(store, "web", ["two"], { position: "2" })
  const folder = join(store.options.folder, "web")
  const path = join(
    folder,
    readdirSync(folder).find((name) => name.endsWith(".v1")),
  )
  truncateSync(path, statSync(path).size - 1)
  const reopened = openStore(store.options)
  expect((await reopened.placeOf("web")).position).toBe("1")
  await write(reopened, "web", ["two", "three"])
  expect(await texts(reopened)).toEqual(["one", "two", "three"])
})

it("drops old lines but not a live workload's position, and lets a noisy service displace only itself", async () => {
  const store = openStore({ maxBytes: 3 * 2 ** 20 })
  await write(store, "old", ["gone"], { time: Date.now() - 2 * 86_400_000, position: "kept" })
  await write(store, "quiet", ["still here"])
  for (let round = 0; round < 6; round++) await write(store, "noisy", [`${round}`, "x".repeat(2 ** 20)])
  await store.sweep()
  expect((await texts(store, '{} != "x"')).sort()).toEqual(["4", "5", "still here"])
  expect((await openStore(store.options).placeOf("old")).position).toBe("kept")
  await store.end("old")
  await store.sweep()
  expect(readdirSync(store.options.folder).sort()).toEqual(["noisy", "quiet"])
})

it("resumes a process's file in the middle of a line", async () => {
  const folder = scratchDir()
  onTestFinished(() => removeDir(folder))
  const path = join(folder, "output.log")
  let position: string | undefined
  async function read(isWriting) {
    const lines = []
    for await (const portion of tapFile(
      path,
      { position, signal },
      { time: systemTime, signal, isWriting: () => isWriting },
    )) {
      lines.push(...portion.lines.map(({ text }) => text))
      position = portion.position
    }
    return lines
  }
  writeFileSync(path, "one\ntw")
  expect(await read(true)).toEqual(["one"])
  appendFileSync(path, "o\r\nthr")
  appendFileSync(path, "ee\nfour\nlast")
  expect(await read(true)).toEqual(["two", "three", "four"])
  expect([await read(false), await read(false)]).toEqual([["last"], []])
})

it("loses no line of a process that writes while its file is capped", async () => {
  const folder = scratchDir()
  onTestFinished(() => removeDir(folder))
  const path = join(folder, "output.log")
  const [count, output] = [(5 * OUTPUT_FILE_BYTES) / 1024, openSync(path, "a")]
  const script = `for (let at = 0; at < ${count}; at++) fs.writeSync(1, String(at).padEnd(1023) + "\\n")`
  const writer = spawn(process.execPath, ["-e", script], { stdio: ["ignore", output, "inherit"] })
  closeSync(output)
  const cap = new Cap(path, 0)
  const following = { time: systemTime, signal, isWriting: () => writer.exitCode === null }
  const numbers = []
  for await (const { lines } of tapFile(path, { follow: true, signal }, following, cap)) {
    numbers.push(...lines.map(({ text }) => Number(text)))
    cap.enforce()
  }
  await cap.idle()
  cap.enforce()
  await cap.idle()
  expect([numbers.length, numbers.findIndex((number, at) => number !== at)]).toEqual([count, -1])
  expect(statSync(path).blocks * 512).toBeLessThan(2.1 * OUTPUT_FILE_BYTES)
})

it.each([
  [{ body: '{"d":"{{.Description}}"}' }, `{"d":"\\"<!a> & \${secret:n/s/k}\\n"}`],
  [{ body: '"{{ .Description }}"', type: "slack" }, `"\\"&lt;!a&gt; &amp; \${secret:n/s/k}\\n"`],
  [{ body: `k=\${secret:n/s/k}`, headers: { "Content-Type": "application/x-www-form-urlencoded" } }, "k=a%26b"],
])("keeps values as text in the body of %j", (channel, body) => {
  const notice = sampleNotice("id", "ops", 0)
  notice.rule.description = `"<!a> & \${secret:n/s/k}\n`
  expect(Result.getOrThrow(messageFor({ url: "http://127.0.0.1", ...channel }, notice, () => "a&b")).body).toBe(body)
})
