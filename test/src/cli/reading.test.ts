import { once } from "node:events"
import { readFileSync } from "node:fs"
import { createServer } from "node:http"
import { afterAll, beforeAll, describe, expect, it, onTestFinished } from "vitest"
import { startDev } from "../../support/rune.ts"
import { follow } from "./follow.ts"
import { shell, sleeper } from "./workloads.ts"

let dev: Awaited<ReturnType<typeof startDev>>
let client: Awaited<ReturnType<typeof dev.client>>

beforeAll(async () => {
  dev = await startDev()
  client = await dev.client()
  const networkPolicy = {
    ingress: [{ from: [{ service: "one" }, { cidr: "10.0.0.0/8" }], ports: ["443"] }],
    egress: [],
  }
  const services = [
    sleeper("one", { labels: { "example.com/tier": "front" } }),
    sleeper("two", { scale: 2 }),
    { name: "zero", scale: 0, image: "app", networkPolicy },
  ]
  expect((await rune("cast -", { input: JSON.stringify({ services }) })).code).toBe(0)
})
afterAll(() => dev?.destroy())

const rune = (line, options?) => dev.rune(line.split(" "), options)
const json = async (line) => JSON.parse((await rune(`${line} -o json`)).stdout)

describe("get", () => {
  it.each([
    ["--sort-by -scale --limit 2", ["two", "one"]],
    ["--field-selector status=Running,scale!=1,name!=zero", ["two"]],
    ["--field-selector labels.example.com/tier==front", ["one"]],
  ])("services %s", async (flags, names) => {
    expect((await json(`get services ${flags}`)).map(({ name }) => name)).toEqual(names)
  })

  it("shows labels, and warns of a field that none has", async () => {
    expect(await rune("get services --show-labels --sort-by sacle")).toEqual({
      code: 0,
      stdout: expect.stringMatching(/LABELS\none .* example.com\/tier=front\n/),
      stderr: expect.stringContaining('none has the field "sacle"'),
    })
  })

  it("lists network policies", async () => {
    expect((await rune("get netpolicy --no-headers")).stdout).toBe("zero  one,10.0.0.0/8 on 443  none\n")
    expect((await rune("get netpolicy one")).code).toBe(4)
  })

  it("watches what is selected, and shows it once more as it leaves", async () => {
    const shows = follow(dev, "get services -w --field-selector scale=2")
    await shows(/^two /m)
    await client.cast({ services: [sleeper("two", { scale: 1 })] })
    expect(await shows(/^two .* \d\/1 /m)).not.toMatch(/^(one|zero) |Deleted/m)
  })
})

it("watches the status, with instances and warnings", async () => {
  const shows = follow(dev, "status -w --detail")
  await shows(/Instances: .*\n(.*\n)*.* one-0-[\s\S]*Warnings: 0/)
  await client.cast({ services: [shell("broken", "exit 3", { restartPolicy: "Never" })] })
  await shows(/Warnings: [1-9][\s\S]* ERR .*service default\/broken/)
  expect((await json("status --since 1h")).warnings).not.toEqual([])
  expect((await json("status --since now")).warnings).toEqual([])
})

it("forwards a port in the background until it is stopped", async () => {
  // A process listens on its node, so this stands in for it.
  const server = createServer((_, response) => response.setHeader("connection", "close").end("hello"))
  await once(server.listen(0, "127.0.0.1"), "listening")
  onTestFinished(() => void server.close())
  const { port } = server.address()
  await rune("cast -", { input: JSON.stringify({ service: sleeper("list", { ports: [{ name: "http", port }] }) }) })
  onTestFinished(() => rune("port-forward stop --all"))

  const id = (await rune(`port-forward service/list :${port} -d`)).stdout.trim()
  const [forward] = await json("port-forward list")
  expect(forward).toMatchObject({ id, status: "Running", namespace: "default", ports: [{ remote: port }] })
  const url = `http://${forward.ports[0].local}`
  expect(await (await fetch(url)).text()).toBe("hello")
  expect((await rune(`port-forward logs ${id}`)).stdout).toContain(`Forwarding ${forward.ports[0].local}`)

  expect((await rune(`port-forward stop ${id}`)).code).toBe(0)
  await expect(fetch(url)).rejects.toThrow()
  expect((await rune(`port-forward logs ${id}`)).code).toBe(4)
})

describe("lint", () => {
  const WRONG =
    "# Kept.\r\nservice:\r\n  name: web\r\n  replicas: 2 # too\r\n  image: app\r\n  prots: [{name: a, 'prot': 80}]\r\n"

  it("prints its findings as JSON", async () => {
    const file = dev.write("wrong.yaml", WRONG)
    const { code, stdout } = await rune("lint wrong.yaml --format json")
    expect([code, readFileSync(file, "utf8")]).toEqual([6, WRONG])
    expect(JSON.parse(stdout)).toMatchObject({ errors: [{ file: "wrong.yaml", line: 4, column: 3 }, { line: 6 }] })
  })

  it("renames keys and nothing else, and only where that mends the file", async () => {
    const beyondMending = `${WRONG}  scale: 3\r\n`
    const files = [dev.write("a.yaml", WRONG), dev.write("b.yaml", beyondMending)]
    expect(await rune("lint a.yaml b.yaml --fix")).toMatchObject({
      code: 6,
      stderr: expect.stringContaining("Fixed: a.yaml:4:3: replicas is now scale"),
    })
    const right = WRONG.replace("replicas", "scale").replace("prots", "ports").replace("prot", "port")
    expect(files.map((file) => readFileSync(file, "utf8"))).toEqual([right, beyondMending])
  })
})
