import { execFile } from "node:child_process"
import { readFileSync } from "node:fs"
import { promisify } from "node:util"
import { expect, it, onTestFinished } from "vitest"
import { RUNE, startDev } from "../support/rune.ts"

const TUTORIAL = readFileSync(new URL("../../docs/tutorial.md", import.meta.url), "utf8")

/** Commands, and some of the lines that they print. */
const STEPS = [...TUTORIAL.matchAll(/^```sh\n([^`]*)```\n\n```text\n([^`]*)\n```/gm)]

/** Three dots stand for any text, and spaces for any padding. */
const patternOf = (line) =>
  line
    .replace(/[.*+?^${}()|[\]\\]/g, "\\$&")
    .replaceAll("\\.\\.\\.", ".*")
    .replace(/ +/g, " +")

it("does what the tutorial says", async () => {
  expect(STEPS).toHaveLength(TUTORIAL.match(/^```sh/gm).length)
  const dev = await startDev()
  onTestFinished(dev.destroy)
  const env = { PATH: process.env.PATH, HOME: dev.home, RUNE_CLI_CONFIG: dev.config, NODE: process.execPath, RUNE }
  for (const [, commands, shown] of STEPS) {
    const script = `exec 2>&1 </dev/null; rune() { "$NODE" "$RUNE" "$@"; }\n${commands}`
    const { stdout } = await promisify(execFile)("sh", ["-ec", script], { cwd: dev.home, env }).catch((error) =>
      expect.fail(`${commands}\n${error.stdout}`),
    )
    expect(stdout).toMatch(new RegExp(`^${shown.split("\n").map(patternOf).join("$[^]*^")}$`, "m"))
  }
})
