import { readdirSync, readFileSync } from "node:fs"
import { dirname, join, relative } from "node:path"
import { describe, expect, it } from "vitest"

const GROUND = ["domain", "projections", "raft", "src/ports", "src/contract"]
const WORK = ["src/runners", "src/cluster", "src/edge", "src/observe"]

/** What each folder may import besides itself. The linter forbids cycles. */
const ARROWS = {
  domain: [],
  projections: ["domain"],
  raft: [],
  "src/contract": ["domain", "package.json"],
  "src/ports": GROUND,
  "src/engine": GROUND,
  "src/runners": GROUND,
  "src/cluster": GROUND,
  "src/edge": GROUND,
  "src/observe": GROUND,
  "src/client": ["domain", "src/contract"],
  "src/formats": ["domain", "src/contract"],
  "src/testing": ["domain", "projections"],
  "src/api": [...GROUND, "src/engine", "src/cluster"],
  "src/node": [...GROUND, "src/engine", ...WORK, "src/api", "src/formats"],
  "src/ui": ["domain", "src/contract", "src/client"],
  "src/cli": ["domain", "src/contract", "src/client", "src/formats", "src/node", "package.json"],
}

const folderOf = (path) =>
  path
    .split("/")
    .slice(0, path.startsWith("src/") ? 2 : 1)
    .join("/")

const sources = ["domain", "projections", "raft", "src"].flatMap((top) =>
  readdirSync(top, { recursive: true })
    .filter((name) => /\.tsx?$/.test(name))
    .map((name) => join(top, name)),
)

/** The group before the specifier is there only if the import is made as soon as its file is loaded. */
const IMPORT = /(?:(^import |^(?:import|export) (?!type )[^"=]*? from )|\bfrom |\bimport\()"([^"]+)"/gm

const imports = sources.flatMap((file) =>
  Array.from(readFileSync(file, "utf8").matchAll(IMPORT), ([, eager, specifier]) => ({
    file,
    specifier,
    target: specifier.startsWith(".") ? relative(".", join(dirname(file), specifier)) : undefined,
    isEager: eager !== undefined,
  })),
)

/** The file, and all of ours that loading it loads. */
function loadedWith(entry) {
  const loaded = new Set([entry])
  for (const file of loaded)
    for (const one of imports) if (one.file === file && one.isEager && one.target) loaded.add(one.target)
  return [...loaded]
}

const offenders = (breaks) => imports.filter(breaks).map(({ file, specifier }) => `${file} imports ${specifier}`)

/** Inside the domain: core, models, the state, rules, then the lists of them. */
function domainFloorOf(path) {
  if (/^domain\/(core|logql)\//.test(path)) return 0
  if (/^domain\/(kinds|commands|index)\.ts$|^domain\/cast\//.test(path)) return 4
  if (/^domain\/[\w-]+\.ts$/.test(path)) return 2
  return /\/(model|template|template-pool|[\w-]+-(spec|model))\.ts$/.test(path) ? 1 : 3
}

describe("imports", () => {
  it("are found", () => {
    expect(imports).toContainEqual({
      file: "projections/fold.ts",
      specifier: "./draft.ts",
      target: "projections/draft.ts",
      isEager: true,
    })
    expect([...new Set(sources.map(folderOf))].sort()).toEqual(Object.keys(ARROWS).sort())
  })

  it("follow the arrows between folders", () => {
    const allowed = (file) => [folderOf(file), ...ARROWS[folderOf(file)]]
    expect(offenders(({ file, target }) => target && !allowed(file).includes(folderOf(target)))).toEqual([])
  })

  it("load a command only when it is run", () => {
    const loaded = loadedWith("src/cli/main.ts")
    expect(loaded).toContain("src/cli/node-menu.ts")
    expect(loaded.filter((file) => file.startsWith("src/cli/commands/"))).toEqual([])
  })

  it("load a node's code only for the commands that work on its host", () => {
    const loadsNode = (file) => loadedWith(file).some((one) => folderOf(one) === "src/node")
    expect(sources.filter((file) => folderOf(file) === "src/cli" && loadsNode(file)).sort()).toEqual([
      "src/cli/commands/install-service.ts",
      "src/cli/commands/node.ts",
      "src/cli/commands/repair.ts",
      "src/cli/commands/replay.ts",
    ])
  })

  it("run one way inside the domain", () => {
    const goesUp = ({ file, target }) =>
      file.startsWith("domain/") && target && domainFloorOf(target) > domainFloorOf(file)
    expect(offenders(goesUp)).toEqual([])
  })

  it("keep the domain and its projections free of Node", () => {
    expect(
      offenders(({ file, specifier }) => /^(domain|projections)\//.test(file) && specifier.startsWith("node:")),
    ).toEqual([])
  })

  it("keep Raft's core free of I/O", () => {
    const doesIo = ({ specifier, target }) =>
      /^(node:|nats|level)/.test(specifier) || /^raft\/(driver|storage)\//.test(target ?? "")
    expect(offenders((one) => one.file.startsWith("raft/core/") && doesIo(one))).toEqual([])
  })
})

it("the domain and its projections read no clock and draw no randomness", () => {
  const impure = (file) =>
    /Date\.now|new Date\(\)|Math\.random|performance\.|process\.env/.test(readFileSync(file, "utf8"))
  expect(sources.filter((file) => /^(domain|projections)\//.test(file) && impure(file))).toEqual([])
})
