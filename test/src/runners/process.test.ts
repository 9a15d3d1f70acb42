import { spawn, spawnSync } from "node:child_process"
import {
  existsSync,
  mkdirSync,
  mkdtempSync,
  readFileSync,
  realpathSync,
  rmSync,
  statSync,
  writeFileSync,
} from "node:fs"
import { tmpdir } from "node:os"
import { join } from "node:path"
import * as Result from "effect/Result"
import { afterEach, beforeEach, describe, expect, it, onTestFinished, vi } from "vitest"
import { startTimeOf } from "../../../src/contract/process-table.ts"
import { systemTime } from "../../../src/ports/time.ts"
import { Folders, KEPT_OUTPUT_BYTES, OUTPUT_FILE_BYTES } from "../../../src/runners/folders.ts"
import { makeProcessRuntime } from "../../../src/runners/process/runtime.ts"
import { until } from "../../support/until.ts"
import { gather, instanceOf, launchOf, never } from "./support.ts"

let dataDir: string
let folders: Folders
let runtime: ReturnType<typeof makeProcessRuntime>
let close: () => void
let changed: Set<string>

function open() {
  close?.()
  changed = new Set()
  runtime = makeProcessRuntime({ folders, time: systemTime })
  return new Promise((available, unavailable) => {
    close = runtime.watch({ available, unavailable, changed: (id) => changed.add(id) })
  })
}

beforeEach(async () => {
  dataDir = realpathSync(mkdtempSync(join(tmpdir(), "rune-process-")))
  folders = new Folders(dataDir)
  await open()
})

afterEach(async () => {
  for (const id of await open()) await runtime.stop(id, 0)
  close()
  vi.unstubAllEnvs()
  rmSync(dataDir, { recursive: true })
})

const script = (text, template = {}) => instanceOf({ process: { command: "sh", args: ["-c", text] }, ...template })
const runs = (pid) => startTimeOf(Number(pid)) !== undefined
const inspect = async (id) => Result.getOrThrow(await runtime.inspect(id))
const output = (id, query = {}) => gather(runtime.output(id, query, never)).done
const firstLine = (id) => until("it has printed", async () => (await output(id))[0])
const recordOf = (id) => JSON.parse(readFileSync(folders.path(id, "process.json"), "utf8"))
const rewriteRecord = (id, record) => writeFileSync(folders.path(id, "process.json"), JSON.stringify(record))
const proceed = (id, step = "go") => writeFileSync(folders.path(id, `work/${step}`), "")
const awaiting = (step = "go") => `until [ -e ${step} ]; do sleep 0.02; done`

async function start(instance) {
  const { whereabouts } = Result.getOrThrow(await runtime.start(instance, launchOf(instance)))
  return { id: instance.id, ...whereabouts }
}

async function exitOf(id) {
  await until("its end is noticed", () => changed.has(id))
  return (await inspect(id)).exit
}

function orphan(instance) {
  const args = ["--import", "tsx", join(import.meta.dirname, "orphaner.ts"), dataDir, JSON.stringify(instance)]
  expect(spawnSync(process.execPath, args).signal).toBe("SIGKILL")
  return { id: instance.id, pid: recordOf(instance.id).leader.pid }
}

describe("starting", () => {
  it("reports the workload's own pid, and runs it in the instance's folder", async () => {
    const ports = [{ name: "http", port: 80, targetPort: 8080, protocol: "tcp" }]
    const { id, pid, ...rest } = await start(script("echo $$; pwd >&2; exit 3", { ports }))
    expect(rest).toEqual({ ip: "127.0.0.1", endpoints: [{ name: "http", host: "127.0.0.1", port: 8080 }] })
    expect(await exitOf(id)).toEqual({ code: 3 })
    expect(await output(id)).toEqual([String(pid), folders.path(id, "work")])
  })

  it("passes on none of the node's secrets", async () => {
    vi.stubEnv("RUNE_TOKEN", "planted")
    const { id } = await start(instanceOf({ process: { command: "env" }, env: { "a.b": "c d" } }))
    await exitOf(id)
    const variables = await output(id)
    expect(variables).toEqual(expect.arrayContaining(["a.b=c d", `RUNE_INSTANCE_ID=${id}`, `PATH=${process.env.PATH}`]))
    expect(variables.join()).not.toContain("planted")
  })

  it("splits a command into words, unless it is a path", async () => {
    const path = join(dataDir, "my app")
    writeFileSync(path, "#!/bin/sh\necho whole $1", { mode: 0o755 })
    for (const [command, said] of [
      [path, "whole last"],
      ["echo '$HOME  x'", "$HOME  x last"],
    ])
      expect(await firstLine((await start(instanceOf({ process: { command, args: ["last"] } }))).id)).toBe(said)
  })

  it.each([
    [{ command: "no-such-program" }, `The executable "no-such-program" is not in the node's PATH.`],
    [{ command: "/no/such" }, 'The executable "/no/such" does not exist on the node.'],
    [{ command: import.meta.filename }, `Permission to run "${import.meta.filename}" was denied on the node.`],
    [{ command: "sh", workingDir: "/no/such" }, "The working directory /no/such does not exist on the node."],
  ])("names what is wrong with %j", async (process, message) => {
    const instance = instanceOf({ process })
    expect(await runtime.start(instance, launchOf(instance))).toEqual(Result.fail({ reason: "LaunchFailed", message }))
    expect(await open()).toEqual([instance.id])
    expect(await inspect(instance.id)).toBeUndefined()
  })
})

describe("ending", () => {
  it("takes the group down with its leader before it says so", async () => {
    const { id, pid } = await start(script("sleep 600 & echo $!; wait"))
    const child = await firstLine(id)
    process.kill(pid, "SIGKILL")
    expect(await exitOf(id)).toEqual({ code: 137, signal: "SIGKILL" })
    expect(runs(child)).toBe(false)
  })

  it("gives the whole group its grace, even once the leader has gone", async () => {
    const { id, pid } = await start(
      script(`(trap '${awaiting()}; echo bye; exit' TERM; echo up; sleep 600) 2>&- & wait`),
    )
    await firstLine(id)
    const stopped = runtime.stop(id, 600_000)
    await until("the leader is gone", () => !runs(pid))
    proceed(id)
    await stopped
    expect(await output(id)).toEqual(["up", "bye"])
  })

  it("kills what outstays the grace", async () => {
    const { id, pid } = await start(script("trap '' TERM; sleep 600 & echo $!; wait"))
    const child = await firstLine(id)
    await runtime.stop(id, 50)
    expect([runs(pid), runs(child)]).toEqual([false, false])
  })

  it("remembers an exit that it had no time to report", async () => {
    const { id } = await start(script("exit 4"))
    await exitOf(id)
    await open()
    expect(await inspect(id)).toEqual({ state: "ended", exit: { code: 4 } })
  })
})

describe("after rune is killed", () => {
  it("adopts the process, which goes on writing, and notices its exit", async () => {
    const { id, pid } = orphan(script(`${awaiting()}; echo still here`))
    expect(await open()).toEqual([id])
    expect(await inspect(id)).toMatchObject({ state: "running", whereabouts: { pid, localRestarts: 2 } })
    proceed(id)
    expect(await exitOf(id)).toEqual({})
    expect(await output(id)).toEqual(["still here"])
  })

  it.runIf(process.platform === "linux").each([
    ["its environment", "exec sleep 600 >/dev/null"],
    ["its output file", "exec env -i sleep 600"],
  ])("finds a process that was never recorded by %s", async (_, text) => {
    const { id, pid } = orphan(script(text))
    await until("it has lost its other mark", () => readFileSync(`/proc/${pid}/comm`, "utf8") === "sleep\n")
    const { pid: _pid, ...whereabouts } = recordOf(id).whereabouts
    rewriteRecord(id, { whereabouts })
    await open()
    expect(await inspect(id)).toMatchObject({ state: "running", whereabouts: { pid } })
    await runtime.stop(id, 600_000)
    expect(runs(pid)).toBe(false)
  })

  it.runIf(process.platform === "linux")("kills what a leader left behind in the meantime", async () => {
    const { id, pid } = orphan(script("sleep 600 & echo $!"))
    const child = await firstLine(id)
    await until("the leader is gone", () => !runs(pid))
    await open()
    expect((await inspect(id)).state).toBe("ended")
    expect(runs(child)).toBe(false)
  })

  it("never signals a process that has the pid now, and survives a damaged record", async () => {
    const stranger = spawn("sleep", ["600"], { detached: true })
    onTestFinished(() => void stranger.kill())
    for (const id of ["recycled", "damaged"]) mkdirSync(folders.path(id), { recursive: true })
    rewriteRecord("recycled", {
      whereabouts: { ip: "", endpoints: [] },
      leader: { pid: stranger.pid, startTime: "old" },
    })
    writeFileSync(folders.path("damaged", "process.json"), "\0\0")
    for (const id of await open()) {
      expect(await inspect(id)).toEqual({ state: "ended", exit: {} })
      await runtime.stop(id, 0)
    }
    expect(runs(stranger.pid)).toBe(true)
  })
})

describe("output", () => {
  it("is followed from a tail until the workload ends", async () => {
    const { id } = await start(script(`printf 'a\\nb\\r\\nc\\n'; ${awaiting()}; printf 'é, unfinished'`))
    await firstLine(id)
    const reader = gather(runtime.output(id, { follow: true, tail: 2 }, never))
    await until("the tail has come", () => reader.lines.length === 2)
    proceed(id)
    expect(await reader.done).toEqual(["b", "c", "é, unfinished"])
    expect([await output(id, { tail: 0 }), await output(id, { tail: 1 })]).toEqual([[], ["é, unfinished"]])
  })

  it("stops for a reader that leaves", async () => {
    const { id } = await start(script("echo up; sleep 600"))
    const leaving = new AbortController()
    const reader = gather(runtime.output(id, { follow: true }, leaving.signal))
    await until("a line has come", () => reader.lines.length)
    leaving.abort()
    expect(await reader.done).toEqual(["up"])
  })

  it("is read in bounded lines, and capped to its end", async () => {
    const flood = `dd if=/dev/zero bs=${OUTPUT_FILE_BYTES} count=1 2>&-; echo`
    const { id } = await start(script(`echo up; ${flood}; ${awaiting()}; echo middle; ${flood}; echo after; sleep 600`))
    await until("the first half is there", () => statSync(folders.path(id, "output.log")).size > OUTPUT_FILE_BYTES)
    const texts = await output(id, {})
    expect(texts.join("").length).toBe("up".length + OUTPUT_FILE_BYTES)
    expect(Math.max(...texts.map((text) => text.length))).toBeLessThan(100_000)
    proceed(id)
    await until("the file is capped", () => {
      const { size, blocks } = statSync(folders.path(id, "output.log"))
      return size - blocks * 512 > OUTPUT_FILE_BYTES / 2
    })
    const words = async () => (await output(id, {})).filter((text) => /\w/.test(text))
    await until("it has written all", async () => (await words()).at(-1) === "after")
    expect((await words()).filter((text) => text !== "middle")).toEqual([
      expect.stringContaining("[truncated]"),
      "after",
    ])
  })

  it("is cut to its end on removal, and deleted when forgotten", async () => {
    const { id } = await start(script("seq 1 99999"))
    await exitOf(id)
    expect((await output(id, { tail: 20_000 }))[0]).toBe("80000")
    await runtime.remove(id)
    expect(await open()).toEqual([id])
    const [notice, ...kept] = await output(id, { follow: true })
    expect(notice).toContain("[truncated]")
    expect([kept[0], kept.at(-1)]).toEqual([String(100_000 - Math.floor(KEPT_OUTPUT_BYTES / 6)), "99999"])
    await runtime.forget(id)
    expect(existsSync(folders.path(id))).toBe(false)
  })
})
