import { spawn } from "node:child_process"
import { once } from "node:events"
import { closeSync, openSync, readdirSync, readFileSync, statSync, writeSync } from "node:fs"
import { expect, it } from "vitest"
import { isAlive, startTimeOf } from "../../../src/contract/process-table.ts"
import { capFile, writeAtomically } from "../../../src/ports/files.ts"
import { temporaryFolder } from "./support.ts"

it("replaces a file with the given mode and leaves no draft", async () => {
  const folder = temporaryFolder()
  await writeAtomically(`${folder}/file`, "old", 0o644)
  await writeAtomically(`${folder}/file`, "new", 0o600)
  expect(readFileSync(`${folder}/file`, "utf8")).toBe("new")
  expect(statSync(`${folder}/file`).mode & 0o777).toBe(0o600)
  expect(readdirSync(folder)).toEqual(["file"])
})

it("caps a file under a writer that keeps it open", async () => {
  const path = `${temporaryFolder()}/log`
  expect(await capFile(path, 4)).toBe(false)
  const writer = openSync(path, "a")
  writeSync(writer, "first")
  expect([await capFile(path, 5), await capFile(path, 4)]).toEqual([false, true])
  writeSync(writer, "second")
  closeSync(writer)
  expect([`${path}.1`, path].map((file) => readFileSync(file, "utf8"))).toEqual(["first", "second"])
})

it("knows a process by its pid and start time together", async () => {
  const child = spawn("cat")
  const known = { pid: child.pid, startTime: startTimeOf(child.pid) }
  expect([isAlive(known), isAlive({ ...known, startTime: "another" })]).toEqual([true, false])
  child.kill()
  await once(child, "exit")
  expect([startTimeOf(known.pid), isAlive(known)]).toEqual([undefined, false])
})
