import { execFileSync } from "node:child_process"
import { cpSync, createReadStream, readFileSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { finished } from "node:stream/promises"
import { afterAll, beforeAll, expect, it } from "vitest"
import { BUSYBOX } from "../support/hosts.ts"
import { fetchFrom, OverlaySite } from "../support/overlay.ts"
import { removeDir, scratchDir } from "../support/rune.ts"
import { until } from "../support/until.ts"
import { recipes, tarballOf } from "./production/images.ts"

const site = new OverlaySite()
const work = scratchDir()
const must = (line) => site.cluster.must(...line.split(" "))
const json = (line) => site.cluster.json(...line.split(" "))
const namesOf = async (kind) => (await json(`get ${kind}`)).map(({ name }) => name)

/** Its only program is dash. */
function bareTarball() {
  const root = join(work, "bare")
  for (const path of execFileSync("ldd", ["/bin/dash"], { encoding: "utf8" }).match(/\/\S+(?= \(0x)/g))
    cpSync(path, join(root, path), { dereference: true })
  cpSync("/bin/dash", join(root, "bin/sh"), { dereference: true })
  execFileSync("tar", ["-C", root, "-cf", `${root}.tar`, "."])
  return `${root}.tar`
}

function edit(file, from, to) {
  writeFileSync(join(work, file), readFileSync(join(work, file), "utf8").replace(from, to))
  return join(work, file)
}

const pushSite = async (version) =>
  must(`pkg push ${(await must(`pkg build ${work}/guestbook --version ${version} --output ${work}`)).trim()}`)

async function page() {
  const { guestbook } = await site.survey()
  return fetchFrom(site.hostOf("c"), `http://${guestbook.vip}:8080/`)
}

beforeAll(async () => {
  cpSync("examples/apps", work, { recursive: true })
  edit("store/app-spec.toml", /image = .*/, 'image = "redis:local"')
  edit("guestbook/app-spec.toml", /image = .*/, `image = "${BUSYBOX}"`)
  await site.start({ a: ["server"], b: ["agent"], c: ["agent"] })
  for (const [repo, tarball] of Object.entries({ redis: tarballOf("redis", recipes().redis), bare: bareTarball() }))
    for (const { docker } of site.engines.values())
      await finished((await docker.importImage(createReadStream(tarball), { repo, tag: "local" })).resume())
})

afterAll(async () => {
  await site.destroy()
  removeDir(work)
})

it("installs, upgrades and uninstalls a database and a web app on three hosts", async () => {
  await pushSite("1.0.0")
  await must(`app publish ${work}/store/app-spec.toml ${work}/guestbook/app-spec.toml`)
  await must("app install store")
  await must("app install guestbook --set title=$(Guests) --replicas 3")
  expect(await page()).toMatch(/^\$\(Guests\)\nWelcome, visitor 1, from replica [012]\.$/)
  expect(new Set((await json("get instances")).map(({ nodeName }) => nodeName)).size).toBe(3)
  const { password } = await json("app values store")

  edit("guestbook/www/cgi-bin/index.cgi", "visitor", "guest")
  await pushSite("1.1.0")
  for (const name of ["store", "guestbook"]) {
    await must(`app publish ${edit(`${name}/app-spec.toml`, '"1.0.0"', '"1.1.0"')}`)
    await must(`app upgrade ${name}`)
  }
  expect(await page()).toMatch(/^\$\(Guests\)\nWelcome, guest 2,/)
  expect(await json("app list")).toMatchObject([
    { name: "guestbook", version: "1.1.0", status: "Running", replicas: 3 },
    { name: "store", version: "1.1.0", usedBy: ["guestbook"] },
  ])
  expect(await must("log list -o json")).not.toContain(password)

  await expect(must("app destroy store --yes")).rejects.toThrow("in use by guestbook")
  await must("app stop guestbook")
  await must("app start guestbook")
  expect(await namesOf("instances")).toHaveLength(4)
  await must("app destroy guestbook --yes --delete-data")
  await must("app destroy store --yes")
  expect(await namesOf("services")).toEqual([])

  await must("app install store")
  expect((await json("app values store")).password).toBe(password)
  await must("app destroy store --yes --delete-data")
  await until("no volume is left", async () => (await namesOf("volumes")).length === 0)
  for (const kind of ["apps", "secrets", "configmaps", "instances"]) expect(await namesOf(kind)).toEqual([])
})

it("renders and merges in an image that has only sh, and runs shutdown tasks", async () => {
  const spec = `name = "bare"
image = "bare:local"
configs = [{ name = "extra", type = "text_json", default = '{"b": {"c": \${app.replica.rep_id}}}' }]
[[tasks]]
name = "set_up"
on_startup = true
working_dir = "/opt"
script = '''
printf '{"a": "$%s", "b": {"d": 1}}' '{app.name}' > in.json
/home/action/.innerstack/inagent config-render --in in.json --out out.json
inagent config-merge --config out.json --with-config-field extra
'''
[[tasks]]
name = "bye"
on_shutdown = true
script = "echo bye > /home/action/farewell"
`
  await must(`cast ${site.cluster.write("bare.toml", spec)}`)
  await must("app restart bare")
  const [instance] = (await site.survey()).bare.instances
  const read = (file) => site.shell(instance, `read -r line <${file}; printf %s "$line"`)
  expect(JSON.parse(await read("/opt/out.json"))).toEqual({ a: "bare", b: { c: 0, d: 1 } })
  expect(await read("/home/action/farewell")).toBe("bye")
  expect(JSON.parse(await read("/home/action/.innerstack/app_replica.json"))).toMatchObject({
    app: { meta: { name: "bare" }, deploy: { replica_cap: 1, configs: [{ name: "extra" }], depends: [] } },
    replica: { id: 0, host_id: instance.nodeId, vpc_ipv4: instance.ip },
  })
})
