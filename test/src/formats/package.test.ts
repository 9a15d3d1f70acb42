import { execFileSync } from "node:child_process"
import { hash } from "node:crypto"
import { mkdtempSync, readdirSync, readFileSync } from "node:fs"
import { basename, join } from "node:path"
import { afterAll, expect, it } from "vitest"
import { buildPackage } from "../../../src/formats/package/build.ts"
import { parsePackageSpec } from "../../../src/formats/package/spec.ts"
import { describeWith } from "../../support/needs.ts"
import { removeDir, scratchDir } from "../../support/rune.ts"
import { writeTree } from "../../support/tree.ts"

const home = scratchDir()
afterAll(() => removeDir(home))

const METADATA = '[metadata]\nname = "site"\nversion = "1.2.0"\n'

const project = (build, files = {}) =>
  writeTree(mkdtempSync(join(home, "it's $a project ")), { "ipk.toml": `${METADATA}[build]\n${build}`, ...files })

/** Read with none of our code: the layout by hand, and the archive by the system's tar. */
async function built(directory, options = {}) {
  const path = await buildPackage(directory, { output: join(directory, "out"), ...options })
  const bytes = readFileSync(path)
  const end = 8 + bytes.readUInt32LE(4)
  const [header, input] = [JSON.parse(`${bytes.subarray(8, end)}`), bytes.subarray(end)]
  const tar = (...args) => `${execFileSync("tar", [`--${header.release.compress}`, "-f", "-", ...args], { input })}`
  expect(`${bytes.subarray(0, 4)}`).toBe("IPK1")
  expect(header.release).toMatchObject({ size: input.length, checksum: `sha256:${hash("sha256", input)}` })
  const files = tar("-t").match(/^.*[^/\n]$/gm)
  return { path, header, files, textOf: (name) => tar("-xO", name) }
}

describeWith(["tar", "xz"], "a package's build", () => {
  it("takes what is included and not excluded, and gives the same digest again", async () => {
    const files = { "www/a.html": "a", "www/b/c.css": "c", "www/b/c.test": "", "www/.git/HEAD": "", notes: "" }
    const directory = project('include = ["www", "docs/*"]\nexclude = ["*.test"]\nminify_js = []', files)
    const warnings = []
    const first = await built(directory, { os: "all", arch: "src", warn: (text) => warnings.push(text) })
    expect(basename(first.path)).toBe("site_1.2.0_all_src.ipk")
    expect(first.files).toEqual([".ipk/metadata.json", "www/a.html", "www/b/c.css"])
    expect(JSON.parse(first.textOf(".ipk/metadata.json")).metadata).toEqual({ name: "site", version: "1.2.0" })
    expect(warnings).toEqual(['No file matches "docs/*".'])
    const second = await built(directory, { os: "all", arch: "src" })
    expect(second.header.release.checksum).toBe(first.header.release.checksum)
  })

  it("takes all but hidden files and earlier packages when nothing is named", async () => {
    const { files } = await built(project("", { "@a": "", ".env": "", "old.ipk": "", "b/.keep": "" }))
    expect(files).toEqual([".ipk/metadata.json", "./@a", "b/.keep"])
  })

  it("runs the script with its variables, in both spellings", async () => {
    const script = `cd "\${ipk_build_dir}"\r\ncp "{{.ipk_dir}}/a" .\necho '\${ipk_name} {{.ipk_arch}}' $IPK_VERSION $WHO > said`
    const directory = project(`script = '''\n${script}\n'''\nenv = { WHO = "me" }`, { a: "" })
    const { files, header, textOf } = await built(directory, { version: "1.3.0-rc1", arch: "arm64", compress: "xz" })
    expect(files).toEqual([".ipk/metadata.json", "a", "said"])
    expect(textOf("said")).toBe("site arm64 1.3.0-rc1 me\n")
    expect(header.release).toMatchObject({ version: "1.3.0-rc1", os: "linux", compress: "xz" })
  })

  it.each([
    ['script = "false; true"', "The build script failed with exit code 1."],
    ['file = "make.sh"', "would have no files"],
    [`script = 'ln -s /etc "$IPK_BUILD_DIR/etc"'`, 'links out of its directory: "etc"'],
  ])("writes nothing after %s", async (build, message) => {
    const directory = project(build, { "make.sh": "true" })
    await expect(buildPackage(directory, { output: directory })).rejects.toThrow(message)
    expect(readdirSync(directory)).toEqual(["ipk.toml", "make.sh"])
  })
})

it("an ipk.toml has all of its faults listed, with their places", () => {
  const text =
    '[metadata]\nname = "Site"\nversion = "1.2"\n[build]\ninclud = []\nexclude = ["../x"]\nminify_js = ["a.js"]\n'
  const faults = [
    "ipk.toml:2:1: metadata.name must be 1 to 63",
    "ipk.toml:3:1: metadata.version must be a version",
    'ipk.toml:5:1: build.includ is not a known field; did you mean "include"?',
    "build.exclude[0] must stay inside",
    "ipk.toml:7:1: build.minify_js is not supported",
  ]
  for (const fault of faults) expect(() => parsePackageSpec({ file: "ipk.toml", text })).toThrow(fault)
})
