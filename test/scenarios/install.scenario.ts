import { execFileSync, spawn, spawnSync } from "node:child_process"
import { once } from "node:events"
import { readFileSync, statSync, writeFileSync } from "node:fs"
import { join, resolve } from "node:path"
import { afterAll, expect, it, onTestFinished } from "vitest"
import { removeDir } from "../support/rune.ts"
import { until } from "../support/until.ts"

// For a git URL: RUNE_INSTALLED=$(.ci/install git+https://...) npm run scenario -- install
const home = process.env.RUNE_INSTALLED ?? execFileSync(".ci/install", { encoding: "utf8" }).trim()
afterAll(() => process.env.RUNE_INSTALLED || removeDir(home))

const { uid, gid } = statSync(home)
const [cwd, installed] = [join(home, "project"), join(home, ".local/lib/node_modules/runelog")]
const env = { HOME: home, PATH: `${join(home, ".local/bin")}:${process.env.PATH}`, DOCKER_HOST: `unix://${home}/none` }
const manifest = JSON.parse(readFileSync(join(installed, "package.json"), "utf8"))
const modules = Object.keys(manifest.exports)
  .filter((path) => !path.includes("*"))
  .map((path) => join("runelog", path))

function run(command, args, options = { uid, gid, env }) {
  const { status, stdout, stderr } = spawnSync(command, args, { cwd, encoding: "utf8", ...options })
  expect(status, stdout + stderr).toBe(0)
  return stdout.trim()
}

it("`rune dev` runs the example and the dashboard for an ordinary user, and the CLI finds it", async () => {
  expect(uid).not.toBe(0)
  expect(run("rune", ["version"])).toBe(manifest.version)
  const args = ["dev", "--api", "127.0.0.1:0", "--http", "127.0.0.1:0", join(installed, "examples/hello.yaml")]
  const dev = spawn("rune", args, { uid, gid, env, cwd })
  const exited = once(dev, "close")
  let output = ""
  for (const stream of [dev.stdout, dev.stderr]) stream.on("data", (text) => (output += text))
  onTestFinished(async ({ task }) => {
    if (task.result.state === "fail") console.error(output)
    dev.kill("SIGINT")
    await exited
  })
  await until("it is ready", () => output.includes("In another terminal"))
  const greeting = await until("the example answers", async () => (await fetch("http://127.0.0.1:7870")).text())
  expect(greeting).toContain("Hello from instance")
  expect(run("rune", ["get", "services"])).toMatch(/hello +Running/)

  const page = await fetch(`${/is ready at (\S+)/.exec(output)[1]}/ui`)
  const files = (await page.text())
    .match(/(?<=(src|href)=")[^"]+\.(js|css)[^"]*/g)
    .map((path) => new URL(path, page.url))
  const types = await Promise.all(
    files.map(async (url) => (await fetch(url)).headers.get("content-type").split(";")[0]),
  )
  expect(types.sort()).toEqual(["text/css", "text/javascript"])
  expect(output).not.toMatch(/ warn | error /)
})

it("every export imports, with its types", () => {
  const imports = modules.map(
    (name, at) => `import * as m${at} from "${name}"\nconsole.log(Object.keys(m${at}).length > 0)`,
  )
  const schema = `console.log(import.meta.resolve("runelog/schemas/cast.json"))`
  const printed = run("node", ["--input-type=module", "--eval", [...imports, schema].join("\n")]).split("\n")
  expect(JSON.parse(readFileSync(new URL(printed.pop()), "utf8"))).toHaveProperty("$schema")
  expect(printed).toEqual(modules.map(() => "true"))

  // A declaration that did not resolve would be `any`, and accept these.
  const misuses = modules.map((_, at) => `// @ts-expect-error\nm${at}.nothing`)
  writeFileSync(join(cwd, "check.ts"), [...imports, ...misuses].join("\n"))
  const compilerOptions = { strict: true, skipLibCheck: false, noEmit: true, module: "nodenext", types: ["node"] }
  writeFileSync(join(cwd, "tsconfig.json"), JSON.stringify({ compilerOptions, files: ["check.ts"] }))
  run(resolve("node_modules/.bin/tsc"), [], {})
})
