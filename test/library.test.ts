import { spawnSync } from "node:child_process"
import { cpSync, mkdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs"
import { isBuiltin } from "node:module"
import { dirname, join, resolve } from "node:path"
import { runInNewContext } from "node:vm"
import { buildSync } from "esbuild"
import { afterAll, beforeAll, expect, it, onTestFinished } from "vitest"
import { removeDir, scratchDir, startDev } from "./support/rune.ts"

const TSC = resolve("node_modules/.bin/tsc")
const { scripts: _, ...manifest } = JSON.parse(readFileSync("package.json", "utf8"))
const EXPORTS = ["runelog", "runelog/domain", "runelog/projections", "runelog/raft", "runelog/testing"]

const scratch = scratchDir()
const [stage, project] = [join(scratch, "stage"), join(scratch, "project")]
afterAll(() => removeDir(scratch))

function run(command, args, options?) {
  const { status, stdout, stderr } = spawnSync(command, args, { cwd: project, encoding: "utf8", ...options })
  expect(status, stdout + stderr).toBe(0)
  return stdout.trim()
}

const node = (args, options?) => run(process.execPath, args, options)

/** It is packed from a copy, since packing would build again under the other tests. */
function installTarball() {
  cpSync("dist", join(stage, "dist"), { recursive: true })
  cpSync("examples", join(stage, "examples"), { recursive: true })
  writeFileSync(join(stage, "package.json"), JSON.stringify(manifest))
  run(TSC, ["--noCheck", "--outDir", join(stage, "dist/types")], { cwd: "." })
  const tarball = join(stage, run("npm", ["pack", "--silent", "--offline"], { cwd: stage }))

  const installed = join(project, "node_modules/runelog")
  mkdirSync(installed, { recursive: true })
  run("tar", ["-xzf", tarball, "-C", installed, "--strip-components=1"])
  for (const name of [...Object.keys(manifest.dependencies), "@types/node"]) {
    mkdirSync(dirname(join(project, "node_modules", name)), { recursive: true })
    symlinkSync(resolve("node_modules", name), join(project, "node_modules", name))
  }
  cpSync(join(installed, "examples/library"), project, { recursive: true })
}

/** A declaration that did not resolve would be `any`, and accept these. */
const MISUSE = `
${EXPORTS.map((name, at) => `export * as m${at} from "${name}"`).join("\n")}
import type { Client } from "runelog"
import type { State } from "runelog/domain"
declare const [rune, state]: [Client, State]
// @ts-expect-error
rune.apply("services", { name: "web", scale: "two" })
// @ts-expect-error
state.services.get("default/web")?.scael
`

beforeAll(() => {
  installTarball()
  const compilerOptions = { strict: true, skipLibCheck: false, module: "nodenext", target: "es2023", types: ["node"] }
  writeFileSync(join(project, "package.json"), JSON.stringify({ type: "module" }))
  writeFileSync(join(project, "tsconfig.json"), JSON.stringify({ compilerOptions }))
  writeFileSync(join(project, "misuse.ts"), MISUSE)
  run(TSC, [])
})

it("depends on just what its files import, since the rest is bundled", () => {
  const entryPoints = ["dist/bin/*.js", "dist/lib/*.js"]
  const { metafile } = buildSync({
    entryPoints,
    external: ["*"],
    bundle: true,
    format: "esm",
    outdir: scratch,
    write: false,
    metafile: true,
  })
  const imported = Object.values(metafile.inputs)
    .flatMap(({ imports }) => imports)
    .filter(({ kind, path }) => kind !== "require-call" && /^[@\w]/.test(path) && !isBuiltin(path))
    .map(({ path }) => /^(@[^/]+\/)?[^/]+/.exec(path)[0])
  // `natsTransport` takes a connection, so its declaration needs the types of nats.
  expect(new Set(Object.keys(manifest.dependencies))).toEqual(new Set([...imported, "nats"]))
})

it.each(["runelog/domain", "runelog/projections"])("%s needs neither Node nor a native module", (name) => {
  const stdin = { contents: `export * from "${name}"`, resolveDir: project }
  const bundle = buildSync({
    stdin,
    bundle: true,
    write: false,
    platform: "browser",
    format: "iife",
    globalName: "library",
  })
  expect(
    Object.keys(runInNewContext(`${bundle.outputFiles[0].text}; library`, { TextEncoder, TextDecoder, URL })),
  ).not.toEqual([])
})

it("the property holds", () => expect(node(["property.js"])).toContain("changes nothing"))

it("the counter outlives its leader", () => expect(node(["counter.js"])).toBe("The survivors count 5 and 5."))

it("the deploy script deploys, and the projection reads what it did", async () => {
  const dev = await startDev()
  onTestFinished(dev.destroy)
  const env = { RUNE_CLI_CONFIG: dev.config }
  expect(node(["deploy.js", "7"], { env })).toBe("Version 7 of mailer and indexer is running.")
  expect(await (await dev.client()).get("services", "mailer")).toMatchObject({
    status: "Running",
    env: { VERSION: "7" },
  })
  await dev.rune(["restart", "nothing"])
  const input = (await dev.rune(["log", "list", "-o", "json"])).stdout
  expect(node(["projection.js"], { input })).toBe("user:admin: 2 changed, 1 refused")
})
