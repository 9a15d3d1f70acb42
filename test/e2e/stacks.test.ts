import { appendFileSync, existsSync, readdirSync, readFileSync, rmSync, statSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { afterAll, beforeAll, expect, it } from "vitest"
import { describeWith } from "../support/needs.ts"
import { startDev } from "../support/rune.ts"
import { makeMirror } from "../support/tofu.ts"
import { until } from "../support/until.ts"

const SECRET = "correct-horse-battery"

describeWith(["tofu"], "stacks on the real OpenTofu", () => {
  let dev: Awaited<ReturnType<typeof startDev>>
  let client: Awaited<ReturnType<typeof dev.client>>
  let providers: Record<string, string>
  beforeAll(async () => {
    dev = await startDev()
    client = await dev.client()
    providers = makeMirror(join(dev.node.dataDir, "providers"), ["random"])
    await client.apply("secrets", { name: "login", data: { password: SECRET } })
  })
  afterAll(async () => {
    client?.close()
    await dev?.destroy()
  })

  const cast = (name, text, more = {}, ...flags) =>
    dev.rune([
      "cast",
      dev.write(`${name}.json`, JSON.stringify({ stack: { name, files: { "main.tf": text }, ...more } })),
      ...flags,
    ])
  const stack = (...words) => dev.rune(["stack", ...words])
  const view = (name) => client.get("stacks", name)
  const reaches = (name, status) => until(`${name} is ${status}`, async () => (await view(name)).status === status)
  const filesBelow = (folder) =>
    readdirSync(folder, { recursive: true })
      .map((name) => join(folder, name))
      .filter((path) => statSync(path, { throwIfNoEntry: false })?.isFile())
  const withSecret = { variables: { password: "{{ secret:login/password }}" } }

  const site = (text) => `
    variable "password" {}
    ${text === "one" ? 'resource "random_pet" "name" {}' : ""}
    resource "local_file" "page" {
      filename = "${dev.home}/page.txt"
      content  = "${text}"
    }
    output "page" { value = local_file.page.id }
    output "url" {
      value     = "db://\${var.password}"
      sensitive = true
    }`
  const page = () => readFileSync(join(dev.home, "page.txt"), "utf8")
  const checked = { ...withSecret, checks: [{ type: "exec", command: ["sh", "-c", 'test -n "$OUTPUT_page"'] }] }

  it("applies, publishes outputs, holds a replace, reports drift and refuses an altered provider", async () => {
    expect(await cast("site", site("one"), checked)).toMatchObject({
      code: 0,
      stdout: expect.stringContaining("is ready"),
    })
    expect(Object.keys((await client.get("configmaps", "site")).data)).toEqual(["page"])
    expect((await client.secrets.reveal("site")).data).toEqual({ url: `db://${SECRET}` })
    expect((await view("site")).resources).toEqual(["local_file.page", "random_pet.name"])

    expect((await cast("site", site("two"), checked)).stdout).toMatch(
      /replace local_file.page\s+- delete random_pet.name/,
    )
    expect(page()).toBe("one")
    expect((await stack("approve", "site")).code).toBe(0)
    expect(page()).toBe("two")

    rmSync(join(dev.home, "page.txt"))
    expect(await stack("drift", "site", "--exit-code")).toMatchObject({
      code: 1,
      stdout: expect.stringContaining("create local_file.page"),
    })
    appendFileSync(filesBelow(providers.random)[0], "altered")
    expect(await stack("rollback", "site")).toMatchObject({
      code: 1,
      stderr: expect.stringMatching(/InitFailed.*checksums/),
    })
    expect(existsSync(join(dev.home, "page.txt"))).toBe(false)
  })

  it.each([
    ["invalid HCL", 'resource "terraform_data" {', {}, /InitFailed: main.tf:1/],
    [
      "a missing provider",
      'resource "aws_vpc" "a" {}',
      {},
      /hashicorp\/aws was not found.*which has .*hashicorp\/local/,
    ],
    ["a backend", 'terraform {\n backend "local" {}\n}', {}, /has a backend/],
    ["an undeclared variable", "", { variables: { zone: "a" } }, /declares no variable "zone"/],
  ])("fails on %s, with the cause", async (_, text, more, cause) => {
    expect(await cast("bad", text, more)).toMatchObject({ code: 1, stderr: expect.stringMatching(cause) })
    expect((await view("bad")).stateDigest).toBeUndefined()
  })

  it("shows what a provisioner said only to those who may reveal it, and keeps every secret off the disk", async () => {
    const text = `
      variable "password" {}
      resource "terraform_data" "a" {
        input = var.password
        provisioner "local-exec" { command = "echo made-up-$((6 * 7)) $TF_VAR_password; false" }
      }`
    const { code, stderr } = await cast("leaky", text, withSecret)
    expect([code, stderr]).toEqual([1, expect.stringContaining("made-up-42 <redacted>")])
    expect((await view("leaky")).statusMessage).toBe("terraform_data.a failed at main.tf:5.")
    const stored = () => filesBelow(join(dev.node.dataDir, "stacks")).filter((path) => /tfstate|\.plan$/.test(path))
    await until("no plan or state is left in a root", () => stored().length === 0)
    const log = (await dev.rune(["log", "export"])).stdout
    const others = filesBelow(dev.node.dataDir).filter((path) => !path.includes("/providers/"))
    expect(log).toContain("StackRunFailed")
    for (const text of [log, ...others.map((path) => readFileSync(path, "latin1"))])
      expect([text.includes(SECRET), text.includes("made-up-42")]).toEqual([false, false])
  })

  it("marks an apply uncertain after kill -9, keeps what it had done, and goes on only once resolved", async () => {
    const [tries, gate] = [join(dev.home, "tries"), join(dev.home, "gate")]
    const text = `
      resource "terraform_data" "first" {}
      resource "terraform_data" "slow" {
        depends_on = [terraform_data.first]
        provisioner "local-exec" { command = "echo try >> ${tries}; for n in $(seq 1200); do test -e ${gate} && break; sleep 0.1; done" }
      }`
    await cast("slow", text, {}, "--detach")
    await until("the apply is under way", () => existsSync(tries))
    await dev.node.stop("SIGKILL")
    await dev.node.start()
    client.close()
    client = await dev.client()
    await reaches("slow", "Uncertain")
    expect((await view("slow")).resources).toContain("terraform_data.first")
    expect((await cast("slow", text)).stderr).toContain("rune stack resolve slow")

    writeFileSync(gate, "")
    const { stdout } = await stack("resolve", "slow")
    expect([stdout.includes("terraform_data.slow"), stdout.includes("terraform_data.first")]).toEqual([true, false])
    expect(readFileSync(tries, "utf8")).toBe("try\n")
    expect((await stack("approve", "slow")).code).toBe(0)
    expect((await dev.rune(["why", "stack/slow"])).stdout).toContain("approved the plan of")
    expect((await dev.rune(["delete", "stack", "slow", "--force"])).stdout).toContain("deleted")
  })
})
