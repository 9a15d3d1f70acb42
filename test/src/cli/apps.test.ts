import { once } from "node:events"
import { quote } from "shlex"
import { afterAll, beforeAll, expect, it } from "vitest"
import { spawnRune, startDev } from "../../support/rune.ts"
import { until } from "../../support/until.ts"

let dev: Awaited<ReturnType<typeof startDev>>
let client: Awaited<ReturnType<typeof dev.client>>

beforeAll(async () => {
  dev = await startDev()
  client = await dev.client()
})
afterAll(() => dev.destroy())

const rune = (line, options?) => dev.rune(line.split(" "), options)

async function must(line, options?) {
  const { code, stdout, stderr } = await rune(line, options)
  expect(code, stderr).toBe(0)
  return stdout
}

const publish = (spec) => client.submit({ type: "PublishApp", spec: { image: "app:1", ...spec } })
const deploy = (name, more?) => client.submit({ type: "DeployApp", name, ...more })
const valuesOf = async (name) => JSON.parse((await client.secrets.reveal(`${name}-config`)).data["values.json"])
const password = { name: "password", auto_fill: "hexstr_32" }

it("publishes versions that never decrease", async () => {
  const file = dev.write("a.toml", 'name = "wiki"\nversion = "1.2.0"\nimage = "wiki:1"\n')
  expect(await must(`app publish ${file} ${file}`)).toBe("appspec wiki 1.2.0 published\nappspec wiki 1.2.0 unchanged\n")
  await publish({ name: "wiki", version: "1.2.0" })
  await expect(publish({ name: "wiki", version: "1.2.0-beta" })).rejects.toThrow("cannot decrease")
  expect((await client.get("appspecs", "wiki")).versions).toEqual(["1.2.0-1", "1.2.0"])
})

it("tells an app's history", async () => {
  await publish({ name: "diary" })
  const { index } = await deploy("diary")
  expect(await must("why app/diary")).toContain(`${index}`)
  expect(JSON.parse(await must("log list app/diary -o json"))[0]).toMatchObject({
    index,
    command: { type: "DeployApp" },
  })
})

it("reads a spec that was saved on Windows as any other", async () => {
  const text = 'name = "crlf"\nimage = "a:1"\n[[tasks]]\nname = "t"\non_startup = true\nscript = """\na\nb"""\n'
  const files = [dev.write("unix.toml", text), dev.write("dos.toml", `\uFEFF${text.replaceAll("\n", "\r\n")}`)]
  expect(await must(`app publish ${files.join(" ")}`)).toContain("0.0.1 unchanged")
})

it("names the line of each fault in a spec, and renders one with no server", async () => {
  const file = dev.write("b.toml", 'name = "b"\nimage = "b:1"\nversoin = "1"\n[[tasks]]\nname = "t"\nscript = "true"\n')
  const { code, stderr } = await rune(`lint ${file}`)
  expect(code).toBe(6)
  expect(stderr).toContain(':3:1: versoin is not a known field; did you mean "version"?')
  expect(stderr).toContain("tasks[0] must have exactly one of on_startup, on_shutdown, interval_seconds and cron")
  const example = `${process.cwd()}/examples/apps/guestbook/app-spec.toml`
  const { services, secrets } = JSON.parse(await must(`cast --render -o json --set title=Hush ${example}`))
  expect(services).toMatchObject([
    { name: "guestbook", dependencies: ["store"], packages: [{ name: "guestbook-site" }] },
  ])
  expect(new Set(Object.values(secrets[0].dataBase64))).toEqual(new Set(["<redacted>"]))
})

it("lists what is missing, and keeps generated values through an upgrade by one who may not see them", async () => {
  const rows = { name: "users", type: "array_group", key_item: "name", items: [{ name: "name" }, password] }
  const spec = { name: "db", version: "1.0.0", configs: [password, { name: "title" }, rows] }
  await publish(spec)
  expect(await rune("app install db")).toMatchObject({
    code: 6,
    stderr: expect.stringContaining("title is required\nusers[0].name is required\n"),
  })
  const file = dev.write("values.toml", '[[users]]\nname = "ada"\n')
  await must(`app install db -d -f ${file} --set users[1].name=bo --set title={{secret:other/key}}`)
  const before = await valuesOf("db")
  expect(before).toMatchObject({ password: expect.stringMatching(/^[0-9a-f]{32}$/), title: "{{secret:other/key}}" })
  expect(before.users.map(({ name }) => name)).toEqual(["ada", "bo"])

  await publish({ ...spec, version: "1.1.0" })
  const { credential } = await client.access.issueToken({ name: "op", subjectId: "op", policies: ["app-rw"] })
  const blank = dev.write("blank.yaml", "password:\ntitle: Hush\n")
  const plan = await must(`app upgrade db -d -f ${blank} --replicas 2`, { env: { RUNE_TOKEN: credential } })
  expect(await valuesOf("db")).toEqual({ ...before, title: "Hush" })
  expect(await client.get("apps", "db")).toMatchObject({ version: "1.1.0", replicas: 2 })
  expect(await must("log list")).toContain("published appspec db")
  expect(plan + (await must("log list -o json"))).not.toMatch(new RegExp(`Hush|${before.password}`))
  await expect(deploy("db", { version: "1.0" })).rejects.toThrow("cannot go back")
})

it("binds dependencies, and holds to them through upgrades, rollbacks and removals", async () => {
  await publish({ name: "cache", version: "1.0.0" })
  await publish({ name: "web", depends: [{ name: "cache", version: ">=1.1, <2" }] })
  await expect(deploy("web")).rejects.toThrow("install cache >=1.1, <2")
  await deploy("cache")
  await expect(deploy("web")).rejects.toThrow('the app "cache" is cache 1.0.0')
  await publish({ name: "cache", version: "1.1.0", configs: [password] })
  await deploy("cache")
  await deploy("spare", { spec: "cache" })
  await expect(deploy("web")).rejects.toThrow("name one of cache, spare")
  await deploy("web", { bind: { cache: "cache" } })
  expect((await client.get("apps", "cache")).usedBy).toEqual(["web"])
  const rollout = async () => (await client.get("services", "web")).metadata.templateGeneration
  const before = await rollout()
  await deploy("cache", { values: { password: null } })
  await until("web follows the new password", async () => (await rollout()) > before)

  await publish({ name: "cache", version: "2.0.0" })
  await expect(deploy("cache")).rejects.toThrow('"web" uses it')
  await expect(client.submit({ type: "RollbackRelease", name: "cache", to: 1 })).rejects.toThrow('"web" uses it')
  await expect(client.delete("releases", "cache")).rejects.toThrow("in use by web")
  await expect(client.delete("appspecs", "cache")).rejects.toThrow("is installed")
  expect(await rune("app destroy cache --yes")).toMatchObject({ code: 5 })
  await deploy("web", { bind: { cache: "spare" } })
  await must("app destroy cache")
  expect((await client.list("apps")).map(({ name }) => name)).not.toContain("cache")
})

it("asks on a terminal, until the answer fits, and does not show a password", async () => {
  const configs = [password, { name: "extra", type: "text_json" }, { name: "size", default: "3" }]
  await publish({ name: "asker", configs })
  const child = spawnRune(["app", "install", "asker", "-d"], {
    home: dev.home,
    env: { RUNE_CLI_CONFIG: dev.config },
    wrap: (words) => ["script", "-qec", words.map((word) => quote(word)).join(" "), "/dev/null"],
  })
  const closed = once(child, "close")
  let screen = ""
  child.stdout.on("data", (text) => (screen += text))
  try {
    for (const [prompt, typed] of Object.entries({
      "[generated]:": "hush",
      "@FILE:": "{",
      "valid JSON": "{}",
      "[3]:": "",
    })) {
      await until(prompt, () => screen.includes(prompt))
      child.stdin.write(`${typed}\r`)
    }
    expect((await closed)[0], screen).toBe(0)
  } finally {
    child.kill()
  }
  expect(screen).not.toContain("hush")
  expect(await valuesOf("asker")).toEqual({ password: "hush", extra: "{}", size: "3" })
})
