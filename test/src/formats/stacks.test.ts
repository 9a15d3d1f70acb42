import { mkdirSync, readdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs"
import { dirname, join } from "node:path"
import { afterEach, beforeEach, describe, expect, it } from "vitest"
import { restoreFolder } from "../../../src/contract/owned-folder.ts"
import { compile } from "../../../src/formats/compile.ts"
import { untranslatableIn } from "../../../src/formats/opentofu/refusals.ts"
import { removeDir, scratchDir } from "../../support/rune.ts"

let home: string
beforeEach(() => {
  home = scratchDir()
})
afterEach(() => removeDir(home))

function write(files) {
  for (const [path, text] of Object.entries(files)) {
    mkdirSync(dirname(join(home, path)), { recursive: true })
    writeFileSync(join(home, path), text)
  }
}

async function read(stack, files = {}) {
  write({ "stack.yaml": `stack:\n  name: dns\n  ${stack}`, ...files })
  const { resources, faults } = await compile([join(home, "stack.yaml")])
  return { spec: resources[0]?.spec, said: faults.map(({ message }) => message).join("\n") }
}

describe("a stack in a cast file", () => {
  it("takes the files of its dir, and lists and maps as variables", async () => {
    const files = { "main.tf": "a", "modules/m/main.tf": "b", ".terraform.lock.hcl": "c" }
    const all = Object.entries({ ...files, ".terraform/x": "" }).map(([path, text]) => [`infra/${path}`, text])
    const { spec } = await read("dir: infra\n  variables: { a: 1.10, b: [x, { y: 2 }] }", Object.fromEntries(all))
    expect([spec.files, spec.variables, spec.dir]).toEqual([files, { a: "1.10", b: '["x",{"y":"2"}]' }, undefined])
  })

  it.each([
    ["dir: nowhere", "no such file"],
    ["dir: old", "is state"],
    ["dir: old\n  files: { main.tf: x }", "only without files"],
    ["files: { notes.txt: x }", "must have a .tf"],
    ["files: { main.tf: x, ../up.tf: x }", "is not a relative path"],
    ["files: { main.tf: x, terraform.tfstate: x }", "is a name that OpenTofu"],
    [`files: { main.tf: 'module "m" { source = "a/b/c" }' }`, "run offline"],
    ["files: { main.tf: x, terraform.tfvars: a = 1 }\n  variables: { a: 2 }", "would win"],
    ["files: { main.tf: x }\n  env: { TF_LOG: trace }", "is for the runner"],
    ['files: { main.tf: x }\n  variables: { a: "{{ secret:dns/a }}" }', "for its outputs"],
    ['files: { main.tf: x }\n  variables: { a: ["{{ secret:s/a }}"] }', "must be text"],
    ['files: { main.tf: x }\n  adopt: { "a.b }": x }', "is not the address"],
  ])("is refused with %s", async (stack, complaint) => {
    expect((await read(stack, { "old/main.tf": "", "old/terraform.tfstate": "{}" })).said).toContain(complaint)
  })

  it("cannot name a dir outside its runeset", async () => {
    write({
      "set/runeset.yaml": "name: set",
      "set/casts/a.yaml": "stack: { name: a, dir: ../../own }",
      "own/main.tf": "",
    })
    expect((await compile([join(home, "set")])).faults[0].message).toContain("outside of the runeset")
  })
})

describe("restoring a root", () => {
  const root = () => join(home, "root")

  it("replaces what it wrote before, and leaves the rest", async () => {
    await restoreFolder(root(), "a", { "old.tf": "1", "main.tf": "1" })
    write({ "root/made.txt": "kept" })
    await restoreFolder(root(), "a", { "main.tf": "2" })
    expect(readdirSync(root()).sort()).toEqual([".runelog-root.json", "made.txt", "main.tf"])
  })

  it("writes nothing if the folder or any destination is another's", async () => {
    await restoreFolder(root(), "a", { "main.tf": "1" })
    write({ "root/made.txt": "kept", "other/x": "" })
    symlinkSync(join(home, "other"), join(root(), "link"))
    await expect(restoreFolder(root(), "b", { "main.tf": "2" })).rejects.toThrow("does not belong to b")
    await expect(restoreFolder(join(home, "other"), "a", { "main.tf": "2" })).rejects.toThrow("does not belong")
    for (const last of ["made.txt", "link/new"])
      await expect(restoreFolder(root(), "a", { "main.tf": "2", [last]: "" })).rejects.toThrow("is in the way")
    expect([readFileSync(join(root(), "main.tf"), "utf8"), readdirSync(join(home, "other"))]).toEqual(["1", ["x"]])
  })
})

it.each([
  [{}, []],
  [{ autoscale: {}, networkPolicy: {} }, ["autoscale", "networkPolicy"]],
  [{ health: { liveness: {}, readiness: { type: "http" } } }, ["health.liveness", "health.readiness"]],
  [{ ports: [{ port: 80, targetPort: 8080 }] }, ["ports"]],
  [{ scale: 2, ports: [{ port: 80, hostPort: 80 }] }, ["ports"]],
  [{ volumes: [{ claim: {}, subPath: "x" }] }, ["volumes"]],
  [{ dependencies: ["job:migrate", "db"] }, ["dependencies"]],
  [{ resources: { memory: { limit: "500M" } } }, ["resources.memory"]],
])("an export refuses of %j: %j", (fields, refused) => {
  const spec = { name: "web", namespace: "default", image: "web", scale: 1, ...fields }
  expect(untranslatableIn(spec, "native", ["db"]).map(([field]) => field)).toEqual(refused)
})
