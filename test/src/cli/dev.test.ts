import { execFileSync } from "node:child_process"
import { statSync } from "node:fs"
import { join } from "node:path"
import { afterAll, beforeAll, describe, expect, it, onTestFinished } from "vitest"
import { RuneNode, startDev } from "../../support/rune.ts"
import { until } from "../../support/until.ts"
import { deadUrl } from "../client/fake-server.ts"
import { follow } from "./follow.ts"
import { shell, sleeper } from "./workloads.ts"

let dev: Awaited<ReturnType<typeof startDev>>
beforeAll(async () => {
  dev = await startDev()
})
afterAll(() => dev?.destroy())

const rune = (line, options?) => dev.rune(line.split(" "), options)
const cast = (resources, flags = "") => rune(`cast - ${flags}`.trim(), { input: JSON.stringify(resources) })
const json = async (line) => JSON.parse((await rune(`${line} -o json`)).stdout)

describe("a service's life", () => {
  it("is cast, read, scaled, restarted, stopped and deleted", async () => {
    const file = { service: sleeper("web", { labels: { tier: "front" }, env: { MODE: "0755" } }) }
    const plan = "namespace life created (dry run)\nservice life/web created (dry run)\n"
    expect(await cast(file, "-n life --dry-run")).toEqual({ code: 0, stdout: plan, stderr: "" })
    expect((await rune("get namespace life")).code).toBe(4)

    const created = await cast(file, "-n life --create-namespace --yes")
    expect(created).toMatchObject({ code: 0, stdout: plan.replaceAll(" (dry run)", "") })
    expect(created.stderr).toContain("service life/web: Running, 1/1 ready")
    expect(await json("get service/web -n life")).toMatchObject({ name: "web", scale: 1, status: "Running" })
    expect((await rune("get svc -A -l tier=front --no-headers")).stdout).toMatch(/^life +web +Running +1\/1 .*\n$/)
    expect((await rune("describe service web -n life")).stdout).toMatch(/status: Running[\s\S]*Instances:\n.*\nweb-0-/)
    expect((await rune("status")).stdout).toMatch(/led by dev[\s\S]*life +web +Running/)

    const [first] = await json("get instances -n life")
    expect((await rune("logs web -n life --no-color")).stdout).toBe("awake\n")
    expect((await rune(`logs ${first.name} -n life --prefix`)).stdout).toBe(`[${first.name}] awake\n`)

    for (const read of ["service web", "services"]) {
      const { stdout: input } = await rune(`get ${read} -n life -o yaml`)
      expect((await rune("cast -", { input })).stdout).toBe("service life/web unchanged\n")
    }

    const pids = async () => (await json("get instances -n life")).map(({ pid }) => pid)
    expect((await rune("scale web 2 -n life")).stdout).toBe("service life/web scaled to 2\n")
    expect(await pids()).toEqual([first.pid, expect.any(Number)])
    expect((await rune("restart web -n life")).code).toBe(0)
    expect(await pids()).not.toContain(first.pid)
    expect((await rune("stop web -n life")).code).toBe(0)
    expect(await pids()).toEqual([])
    expect(await json("get instances -n life --all")).toHaveLength(4)
    expect((await rune("restart web -n life")).code).toBe(0)
    expect(await pids()).toHaveLength(2)

    expect(await rune("delete service web -n life")).toMatchObject({
      code: 2,
      stderr: expect.stringContaining("--force"),
    })
    expect((await rune("delete service web -n life --force")).stdout).toBe("service life/web deleted\n")
    expect(await json("get instances -n life --all")).toEqual([])
    expect((await rune("delete service web -n life --force")).code).toBe(4)
    expect((await rune("delete service web -n life --force --ignore-not-found")).code).toBe(0)
  })

  it("prints where a service is, and shows when -n overrides its file", async () => {
    const port = Number(new URL(await deadUrl()).port)
    const service = sleeper("site", { namespace: "written", ports: [{ name: "http", port }] })
    expect((await cast({ service }, "-n default")).stdout.split("\n")).toEqual([
      "service default/site created (-n overrides the file's namespace, written)",
      `service default/site is at http://127.0.0.1:${port}`,
      "",
    ])
    expect(JSON.parse((await cast({ service }, "-n default -o json")).stdout)).toMatchObject({
      impacts: [{ name: "site", action: "unchanged" }],
      services: [{ name: "site", urls: [`http://127.0.0.1:${port}`] }],
    })
  })

  it("replaces a deleted instance, while -w and -f follow along", async () => {
    await cast({ service: sleeper("tail") }, "-n followed")
    const [{ name }] = await json("get instances -n followed")
    const [inTable, inLogs] = [follow(dev, "get instances -n followed -w"), follow(dev, "logs tail -n followed -f")]
    await Promise.all([inTable(new RegExp(`${name} +tail +Running`)), inLogs(/awake/)])
    expect((await rune(`delete instance ${name} -n followed --yes`)).code).toBe(0)
    await Promise.all([inTable(new RegExp(`${name} +tail +Deleted`)), inLogs(/awake\nawake/)])
  })

  it("sums up a large cast, and deletes its namespace only by force", async () => {
    const services = Array.from({ length: 1_500 }, (_, at) => sleeper(`s${at}`, { scale: at < 3 ? 1 : 0 }))
    const { code, stderr } = await cast({ services }, "-n many")
    expect([code, stderr]).toEqual([0, expect.stringMatching(/1500 of 1500 services are running\n$/)])
    expect(await json("get services -n many")).toHaveLength(1_500)
    expect((await rune("delete namespace many --yes")).code).toBe(5)
    expect((await rune("delete namespace many --force")).code).toBe(0)
    expect((await rune("get namespace many")).code).toBe(4)
  })
})

describe("a rollout that does not end well", () => {
  it("exits 1 with the exit status and the last output, and can still be stopped", async () => {
    const { code, stderr } = await cast({ service: shell("crash", "printf 'boom\\033[2J\\n' >&2; exit 3") })
    expect(code).toBe(1)
    expect(stderr).toMatch(/rollout of service default\/crash failed.*\n.*exit status 3.\n.*\n +boom\\u001b\[2J\n/)
    expect((await rune("stop crash")).code).toBe(0)
  })

  it("exits 0 when detached, 7 on a timeout, and 1 once it has stayed unplaceable", async () => {
    const file = { service: { name: "boxed", image: "nginx" } }
    expect((await cast(file, "--detach")).code).toBe(0)
    expect(await cast(file, "--timeout 1ms")).toMatchObject({ code: 7, stderr: expect.stringContaining("Timed out") })
    expect(await cast(file)).toMatchObject({ code: 1, stderr: expect.stringMatching(/failed. Unplaceable.*Docker/) })
  })
})

describe("refusals", () => {
  it.each([
    ["get service nothing", 4],
    ["logs nothing", 4],
    ["scale nothing 1", 4],
    ["cluster revoke nothing", 4],
    ["delete namespace default --force", 5],
    ["cluster demote dev", 5],
    ["node remove dev", 5],
    ["scale nothing 10001", 6],
  ])("`%s` exits %i", async (line, code) => {
    expect(await rune(line)).toEqual({ code, stdout: "", stderr: expect.stringMatching(/^.+\n$/) })
  })

  it("exits 3 on a wrong token", async () => {
    expect((await rune("get services", { env: { RUNE_TOKEN: "wrong" } })).code).toBe(3)
  })

  it("keeps a user's text from controlling the terminal", async () => {
    await cast({ namespace: { name: "sly", description: "a\u001b[2J\nb\u009b\u202e" } })
    expect((await rune("get ns sly --no-headers")).stdout).toMatch(/ a\\u001b\[2J\\u000ab\\u009b\\u202e\n$/)
    expect((await rune("describe ns sly")).stdout).toMatch(/^[ -~\n]+$/)
  })
})

describe("the cluster", () => {
  it("prints its log as sentences, and all of it as JSON", async () => {
    const { index } = JSON.parse((await cast({ namespace: { name: "told" } }, "-o json")).stdout)
    const { stdout } = await rune(`log list --from ${index} --limit 1`)
    expect(stdout).toMatch(new RegExp(`^ *${index} .* user:admin created namespace told.\\n$`))
    const entries = await json("log list")
    expect(entries.length).toBeGreaterThanOrEqual(index)
    expect(entries.every((entry, at) => entry.index === at + 1)).toBe(true)
    expect(await json("log list --from 99999999")).toEqual([])
  })

  it("shows its members and its network", async () => {
    expect(await json("cluster status")).toMatchObject({ leader: "dev", members: [{ name: "dev", role: "voter" }] })
    expect((await rune("get network --stale")).stdout).toContain("10.96.0.0/16")
    expect((await rune("cluster promote dev")).stdout).toBe("server dev is a voter\n")
  })

  it("hands out a backup for its owner's eyes, and the key alone on stdout", async () => {
    expect((await rune("cluster backup saved")).code).toBe(0)
    expect(statSync(join(dev.home, "saved")).mode & 0o777).toBe(0o600)
    expect((await rune("cluster key export")).stdout).toMatch(/^[\w+/]{43}=\n$/)
  })
})

it("suggests a command that a shell reads as it was meant", async () => {
  const node = new RuneNode({ home: dev.home, name: "my $data", args: ["dev", "--api", "127.0.0.1:0"] })
  onTestFinished(() => node.destroy())
  await node.start()
  const [line] = await until("it has welcomed us", () => /export .*\n/.exec(node.output))
  expect(execFileSync("sh", ["-c", `${line}printenv RUNE_CLI_CONFIG`], { encoding: "utf8" })).toBe(`${node.config}\n`)
})
