import { execFileSync } from "node:child_process"
import { symlinkSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { gzipSync } from "node:zlib"
import { Header } from "tar"
import { afterAll, describe, expect, it, onTestFinished, vi } from "vitest"
import { compile } from "../../../src/formats/compile.ts"
import { describeFault } from "../../../src/formats/fault.ts"
import { packed } from "../../../src/formats/runeset/archive.ts"
import { Root } from "../../../src/formats/runeset/root.ts"
import { removeDir, scratchDir } from "../../support/rune.ts"
import { writeTree } from "../../support/tree.ts"

const home = scratchDir()
afterAll(() => removeDir(home))

let count = 0
const MANIFEST = "name: shop\nversion: 1.10\n"
const SERVICE = "service:\n  name: web\n  image: app:1\n"
const runeset = (files) =>
  writeTree(join(home, `set-${++count}`), { "runeset.yaml": MANIFEST, "casts/web.yaml": SERVICE, ...files })

async function faultsIn(path, inputs?) {
  return (await compile([path], inputs)).faults.map((fault) => describeFault(fault).replaceAll(`${path}/`, ""))
}

async function specIn(path, inputs?) {
  const { resources, faults } = await compile([path], inputs)
  expect(faults).toEqual([])
  return resources[0].spec
}

/** The service, with these lines added to it. */
const withLines = (lines, values = {}, files = {}) =>
  runeset({ "casts/web.yaml": SERVICE + lines, "values/values.yaml": JSON.stringify(values), ...files })

describe("a value", () => {
  const awkward = ["a: b", "x # y", `"it's"`, "one\n\n  two\n", "- [", "*a", "\\n", "1.10", "null", "", " pad ", "$&"]

  it.each(awkward)("%j stays one value wherever it stands", async (x) => {
    const lines = `  args: [{{values:x}}]
  env:
    PLAIN: {{ values:x }}
    DOUBLE: "<{{ values: x }}>"
    SINGLE: '{{ values:x }}'
    BLOCK: |-
      <{{ values:x }}>

      # end
  labels: {{ values:map }}
`
    expect(await specIn(withLines(lines, { x, map: { x } }))).toMatchObject({
      args: [x],
      env: { PLAIN: x, DOUBLE: `<${x}>`, SINGLE: x, BLOCK: `<${x}>\n\n# end` },
      labels: { x },
    })
  })

  it("is a number, a truth, a list or a key where one is wanted", async () => {
    const lines = `  scale: {{ values:n }}
  readOnlyRoot: {{ values:on }}
  args: {{ values:args }}
  ports:
    - {{ values:port }}
  env: {{ values:env }}
    {{ values:key }}: {{ values:args }}
    JSON: is {{ values:port }}
`
    const values = { n: "3", port: { name: "http", port: 80 }, env: { A: 1 }, key: "B" }
    expect(await specIn(withLines(lines, values), { set: ["on=true", "args=[a, b]"] })).toMatchObject({
      scale: 3,
      readOnlyRoot: true,
      args: ["a", "b"],
      ports: [{ name: "http", port: 80 }],
      env: { A: "1", B: "[a, b]", JSON: 'is {"name":"http","port":80}' },
    })
  })

  it("takes its default only when it is missing or null", async () => {
    const names = ["absent", "deep.absent", "none", "empty", "zero", "no"]
    const args = names.map((name) => `    - "{{ values:${name} | default: "d|d" }}"\n`).join("")
    const path = withLines(`  args:\n${args}  env: {{ values:env | default: {A: 1} }}\n`, {
      none: null,
      empty: "",
      zero: 0,
      no: false,
    })
    expect(await specIn(path)).toMatchObject({ args: ["d|d", "d|d", "d|d", "", "0", "false"], env: { A: "1" } })
  })

  it("may refer to others and to the context, and name a secret", async () => {
    const values =
      "url: pg://{{ values:alias.host }}/{{ context:runeset.version }}\nalias: {{ values:db }}\ndb:\n  host: {{ context:releaseName }}-db\n"
    const lines =
      "  env:\n    URL: {{ values:url }}\n    PASS: {{ secret: {{ values:db.host }}/pass }}\n    OTHER: {{ x }}\n"
    const { env } = await specIn(withLines(lines, {}, { "values/values.yaml": values }), { release: "blue" })
    expect(env).toEqual({ URL: "pg://blue-db/1.10", PASS: "{{ secret: blue-db/pass }}", OTHER: "{{ x }}" })
  })

  it("is not needed by a comment", async () => {
    await specIn(withLines("  # scale: {{ values:absent }}\n  # env: {{ values:map }}\n", { map: { a: 1 } }))
  })
})

describe("values", () => {
  const layered = (files) =>
    runeset({
      "casts/web.yaml": `${SERVICE}  env: {{ values:env }}\n  args: {{ values:args | default: [] }}\n`,
      ...files,
    })

  it("come from the manifest, values/, the environment, each -f and --set, weakest first", async () => {
    const from = (source, letters) => `env: {${[...letters].map((letter) => `${letter}: ${source}`).join(", ")}}\n`
    const path = layered({
      "runeset.yaml": `${MANIFEST}defaults:\n  args: [a, b]\n  ${from("manifest", "ABCDEFG")}`,
      "values/values.yaml": `args: [c]\n${from("base", "BCDEFG")}`,
      "values/a.yaml": from("other", "CDEFG"),
      "mine/one.yaml": from("one", "EFG"),
      "mine/two.yaml": from("two", "FG"),
    })
    for (const letter of "DEFG") vi.stubEnv(`RUNE_VALUES_env__${letter}`, "variable")
    onTestFinished(() => void vi.unstubAllEnvs())
    const inputs = { values: [join(path, "mine/one.yaml"), join(path, "mine/two.yaml")], set: ["env.G=a=b,c"] }
    const { resources, release } = await compile([path], inputs)
    const given = { D: "variable", E: "one", F: "two", G: "a=b,c" }
    expect(resources[0].spec).toMatchObject({ args: ["c"], env: { A: "manifest", B: "base", C: "other", ...given } })
    expect(release.values).toEqual({ env: given })
  })

  it("clash between two files in values/, unless one is picked", async () => {
    const path = layered({ "values/dev.yaml": "env: {A: dev, B: same}", "values/prod.yaml": "env: {A: prod, B: same}" })
    expect(await faultsIn(path)).toEqual([
      "values/dev.yaml: sets env.A, and so does prod.yaml; pick one with -f, as in -f values/dev.yaml",
    ])
    expect((await specIn(path, { values: ["values/dev.yaml"] })).env).toEqual({ A: "dev", B: "same" })
  })

  it("render loose files only when there are some", async () => {
    const file = join(withLines("  env:\n    A: {{ values:a }} in {{ context:Namespace }}\n"), "casts/web.yaml")
    expect((await specIn(file)).env.A).toBe("{{ values:a }} in {{ context:Namespace }}")
    expect((await specIn(file, { set: ["a=1"] })).env.A).toBe("1 in default")
    expect((await compile([file], { set: ["a=1"] })).release).toBeUndefined()
  })
})

it("includes are rendered, at their indentation, whatever the line ends", async () => {
  const files = {
    "parts/env.tmpl": "env:\n  {{ template: parts/inner.tmpl }}\n",
    "parts/inner.tmpl": "\uFEFFCONF: {{ file: parts/app.conf }}\r\nLAST: |\r\n  a\r\n\r\n  b\r\n",
    "parts/app.conf": "port {{ values:port }}\r\n\r\n# end\r\n",
  }
  const { env } = await specIn(withLines("  {{ template: parts/env.tmpl }}\n", { port: 80 }, files))
  expect(env).toEqual({ CONF: "port 80\n\n# end", LAST: "a\n\nb\n" })
})

it("a namespace is the first of -n, the file's, the manifest's and the context's", async () => {
  const path = runeset({ "runeset.yaml": `${MANIFEST}namespace: home`, "casts/z.yaml": `${SERVICE}  namespace: own` })
  const { resources, release } = await compile([path], { defaultNamespace: "context" })
  expect([release, ...resources.map(({ spec }) => spec)].map(({ namespace }) => namespace)).toEqual([
    "home",
    "home",
    "own",
  ])
  expect((await specIn(runeset({}), { namespace: "flag" })).namespace).toBe("flag")
})

// biome-ignore format: one line a case
it.each([
  ["  env: {{ values:map }}\n  args: [{{ values:map.A }}]\n  scael: 1", {}, /^casts\/web.yaml:6:3: service "web": scael is not/],
  ["  scale: {{ values:map.A }}", {}, /^casts\/web.yaml:4:10: service "web": scale must be a number/],
  ["  scale: {{ values:mpa.A }}", {}, /^casts\/web.yaml:4:10: {{ values:mpa.A }} is not set; did you mean "map"/],
  ["  scale: {{ values:constructor }}", {}, /is not set; give it with --set constructor=/],
  ["  scale: {{ values:map | upper }}", {}, /4:10: .* unknown filter/],
  ["  scale: {{ values:map", {}, /4:10: .* no closing/],
  ["  scale: {{ values:loop }}", {}, /4:10: .* cycle of values/],
  ["  {{ template: p }}", { p: "scale: 1\n\nports: 5" }, /^p:3:8: service "web": ports must be a list/],
  ["  {{ template: p }}", { p: "scale: 1\nenv: [" }, /^p:2:7: invalid YAML/],
  ["  user: {{ file: p }}", { p: "a\n {{ values:gone }}" }, /^p:2:2: {{ values:gone }} is not set/],
  ["  env: {{ template: p }}", { p: "" }, /4:8: .* must be alone on its line/],
  ["  {{ template: p }}", { p: "{{ template: q }}", q: "{{ template: p }}" }, /^q:1:1: .* includes itself: .*p -> q -> p$/],
  ["  {{ template: gone }}", {}, /4:3: {{ template: gone }} cannot be read: no such file/],
  ["  user: {{ file: ../outside }}", { "../outside": "x" }, /4:9: .* is outside of the runeset/],
  ["", { "stray.yaml": "a: 1" }, /^stray.yaml: is beside runeset.yaml/],
  ["", { "runeset.yaml": "name: shop\nverison: 1" }, /^runeset.yaml:2:1: verison .* did you mean "version"/],
  ["", { "values/more.yaml": "a: 1\na: 2" }, /^values\/more.yaml:2:1: a is set twice/],
])("a fault in %j with %j is told at its source", async (lines, files, fault) => {
  const values = { map: { A: "two\nlines", B: 2 }, loop: "{{ values:loop }}!" }
  expect(await faultsIn(withLines(lines, values, files))).toEqual([expect.stringMatching(fault)])
})

it("a link does not lead out of the root", async () => {
  writeFileSync(join(home, "private"), SERVICE)
  const path = withLines("  user: {{ file: link }}")
  symlinkSync(join(home, "private"), join(path, "link"))
  expect(await faultsIn(path)).toEqual([expect.stringMatching(/is outside of the runeset/)])
  await expect(packed(new Root(path))).rejects.toThrow(/link: is outside/)
})

it("includes and values that double at each step are refused at the limit", async () => {
  const steps = Array.from({ length: 30 }, (_, at) => at)
  const files = Object.fromEntries(
    steps.map((at) => [`p${at}`, at === 29 ? "#" : `{{ template: p${at + 1} }}\n`.repeat(2)]),
  )
  const values = Object.fromEntries(
    steps.map((at) => [`v${at}`, at === 29 ? "xx" : `{{ values:v${at + 1} }}`.repeat(2)]),
  )
  for (const lines of ["{{ template: p0 }}", "  user: {{ values:v0 }}"])
    expect(await faultsIn(withLines(lines, values, files))).toEqual([expect.stringMatching(/past the limit of 16 MiB/)])
})

describe("a source", () => {
  const saved = (bytes) => {
    writeFileSync(join(home, `${++count}.runeset.tgz`), bytes)
    return join(home, `${count}.runeset.tgz`)
  }

  it("may be an archive, which is the same for the same files and has no hidden ones", async () => {
    const bytes = await packed(new Root(runeset({ ".env": "PASSWORD=1" })))
    expect(bytes).toEqual(await packed(new Root(runeset({}))))
    expect((await compile([saved(bytes)])).release).toMatchObject({
      name: "shop",
      source: { type: "package-archive", digest: expect.stringMatching(/^sha256:/) },
    })
    const faulty = saved(await packed(new Root(withLines("  scale: x"))))
    expect(await faultsIn(faulty)).toEqual([expect.stringMatching(/^casts\/web.yaml:4:10: /)])
  })

  it.each([
    [{ path: "../escape", type: "File" }, /leaves its root/],
    [{ path: join(home, "escape"), type: "File" }, /leaves its root/],
    [{ path: "casts", type: "SymbolicLink", linkpath: "../.." }, /links out of its root/],
    [{ path: "pipe", type: "FIFO" }, /neither a file nor a directory/],
    [{ path: "README", type: "File" }, /has no runeset.yaml/],
  ])("is refused with the member %j", async (member, fault) => {
    const block = Buffer.alloc(3 * 512)
    new Header({ size: 0, mode: 0o644, ...member }).encode(block)
    expect(await faultsIn(saved(gzipSync(block)))).toEqual([expect.stringMatching(fault)])
  })

  it("is refused if it is damaged, too large, or not fetched securely", async () => {
    expect(await faultsIn(saved("text"))).toEqual([expect.stringMatching(/is not a sound .tgz archive/)])
    expect(await faultsIn(saved(gzipSync(Buffer.alloc(65 * 2 ** 20))))).toEqual([
      expect.stringMatching(/limit of 64 MiB/),
    ])
    expect(await faultsIn("http://me:hunter2@127.0.0.1:1/a.tgz?token=hunter2")).toEqual([
      "http://127.0.0.1:1/a.tgz: cannot be fetched: a runeset is fetched only over HTTPS",
    ])
  })

  it("may be a folder of a git repository, at a reference", async () => {
    const repository = writeTree(join(home, "acme/sets"), {
      "shop/runeset.yaml": MANIFEST,
      "shop/casts/web.yaml": SERVICE,
    })
    const git = (line) =>
      execFileSync("git", `-c user.name=a -c user.email=a@example.com ${line}`.split(" "), {
        cwd: repository,
        encoding: "utf8",
      })
    for (const line of ["init -qb main", "add .", "commit -qm one", "tag v1"]) git(line)
    writeTree(repository, { "shop/casts/web.yaml": SERVICE.replace("app:1", "app:2") })
    git("commit -qam two")
    const config = { COUNT: "1", KEY_0: `url.file://${home}/.insteadOf`, VALUE_0: "https://github.com/" }
    for (const [name, value] of Object.entries(config)) vi.stubEnv(`GIT_CONFIG_${name}`, value)
    onTestFinished(() => void vi.unstubAllEnvs())

    expect((await specIn("github.com/acme/sets/shop")).image).toBe("app:2")
    const { resources, release } = await compile([`git+file://${repository}//shop@v1`])
    expect([resources[0].spec.image, release.source.digest]).toEqual(["app:1", git("rev-parse v1").trim()])
    expect(await faultsIn("github.com/acme/sets/shop@v9")).toEqual([expect.stringMatching(/cannot be fetched: .*v9/)])
  })
})

it("the example renders", async () => {
  expect((await specIn("examples/runeset")).data).toEqual({ GREETING: "Hello from greeter", PORT: "8099" })
})
