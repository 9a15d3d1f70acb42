import { spawnSync } from "node:child_process"
import { writeFileSync } from "node:fs"
import { join } from "node:path"
import { afterAll, beforeAll, expect, it } from "vitest"
import { IMAGES, importImage } from "../support/function-images.ts"
import { createHost } from "../support/hosts.ts"
import { describeWith } from "../support/needs.ts"
import { startDev } from "../support/rune.ts"
import { until } from "../support/until.ts"

const GREET = `
function:
  name: greet
  spec:
    runtime: nodejs
    handler: index.greet
    env: { GREETING: "{{ secret: words/greeting }}" }
    code:
      inline: |
        let calls = 0
        exports.greet = async ({ name }) => {
          console.error("called")
          if (!name) throw new Error("who goes there?")
          return { text: process.env.GREETING + ", " + name, calls: ++calls }
        }
secret: { name: words, data: { greeting: Grüezi } }
`

describeWith(["root", "ip", "dockerd", "busybox", "python3"], "functions on a real engine", () => {
  let host: Awaited<ReturnType<typeof createHost>>
  let engine: Awaited<ReturnType<typeof host.startDocker>>
  let dev: Awaited<ReturnType<typeof startDev>>
  let client: Awaited<ReturnType<typeof dev.client>>
  beforeAll(async () => {
    host = await createHost()
    engine = await host.startDocker()
    const runefile = join(host.dir, "runefile.yaml")
    writeFileSync(runefile, JSON.stringify({ functions: { images: IMAGES } }))
    ;[dev] = await Promise.all([
      startDev({ env: { DOCKER_HOST: engine.DOCKER_HOST }, args: ["--config", runefile] }),
      importImage(engine.docker, "node"),
      importImage(engine.docker, "python"),
    ])
    client = await dev.client()
  })
  afterAll(async () => {
    await dev?.destroy()
    await host.destroy()
  })

  async function define(name, runtime, inline, more = {}) {
    await client.apply("functions", { name, spec: { runtime, code: { inline }, ...more } })
    return (payload?, options?) => client.functions.invoke(name, payload, options)
  }
  const containersOf = (name) => engine.docker.listContainers({ all: true, filters: { name: [`-${name}-`] } })

  it.concurrent("runs Node code from the CLI, warm, and keeps payloads off the disk", async () => {
    expect((await dev.rune(["cast", dev.write("greet.yaml", GREET)])).code).toBe(0)
    const invoke = (...flags) => dev.rune(["function", "invoke", "greet", ...flags])
    expect(await invoke("-p", '{"name": "Wilhelmina"}')).toEqual({
      code: 0,
      stdout: '{"text":"Grüezi, Wilhelmina","calls":1}\n',
      stderr: "called\n",
    })
    expect(await invoke()).toMatchObject({ code: 1, stderr: expect.stringContaining("failed. Error: who goes there?") })
    expect(await invoke("-p", "{name}")).toMatchObject({ code: 6, stderr: "The payload is not valid JSON.\n" })
    const run = (await invoke("-p", '{"name": "Bo"}', "--async")).stdout.trim()
    expect(JSON.parse((await dev.rune(["function", "result", run, "--wait", "-o", "json"])).stdout)).toMatchObject({
      status: "Succeeded",
      invokedBy: "user:admin",
      input: '{"name":"Bo"}',
      output: '{"text":"Grüezi, Bo","calls":2}',
    })
    expect((await dev.rune(["why", `functionrun/${run}`])).stdout).toContain(`user:admin queued functionrun`)
    const search = (text) => String(spawnSync("grep", ["-rlE", text, dev.node.dataDir]).stdout)
    expect([search("who goes there"), search("Wilhelmina|Grüezi")]).toEqual([expect.stringContaining("raft"), ""])

    await client.apply("secrets", { name: "words", data: { greeting: "Hoi" } })
    expect((await client.functions.invoke("greet", { name: "Bo" })).output).toBe('{"text":"Hoi, Bo","calls":1}')
    const { stdout } = await dev.rune(["get", "function", "greet", "-o", "yaml"])
    expect((await dev.rune(["cast", dev.write("again.yaml", stdout)])).stdout).toContain("unchanged")
  })

  it.concurrent("runs Python, with payloads and output up to the limit", async () => {
    const code = "def handler(event):\n  print('x' * 100000, 'end')\n  return event['text'] * event['times']"
    const invoke = await define("repeat", "python", code)
    const text = "é".repeat(500_000)
    const run = await invoke({ text: "a".repeat(1_000_000), times: 1 })
    expect([run.output.length, run.logs.length, run.logs.slice(-5)]).toEqual([1_000_002, 65_536, " end\n"])
    expect((await invoke({ text: "é\n", times: 2 })).output).toBe(String.raw`"\u00e9\n\u00e9\n"`)
    expect((await invoke({})).error).toBe("The handler failed. KeyError: 'text'")
    await expect(invoke({ text: text + text })).rejects.toThrow("over the limit of 1 MiB")
    expect((await invoke({ text: "ab", times: 600_000 })).error).toBe("Its output is over the limit of 1 MiB.")
  })

  it.concurrent("runs shell scripts side by side, confined, and scales to zero", async () => {
    const code = 'echo "$RUNE_FUNCTION_RUN" >&2; touch /file 2>/dev/null && exit 9; [ "$(id -u)" != 0 ]; cat'
    const invoke = await define("echo", "shell", code, { maxInstances: 2, idleTimeout: "1s", cpuLimit: "500m" })
    const runs = await Promise.all(Array.from({ length: 12 }, (_, at) => invoke({ at, text: "$(exit 3) `x` \\n" })))
    expect(runs.map(({ output }) => JSON.parse(output))).toEqual(
      runs.map((_, at) => ({ at, text: "$(exit 3) `x` \\n" })),
    )
    expect(runs.map(({ logs }) => logs)).toEqual(runs.map(({ name }) => `${name}\n`))
    expect(new Set(runs.map(({ instanceId }) => instanceId)).size).toBeLessThanOrEqual(2)
    await until("no container is left", async () => (await containersOf("echo")).length === 0)
    expect((await client.get("functions", "echo")).status).toBe("Cold")
  })

  it.concurrent("enforces time, memory and processor limits, and then works again", async () => {
    const code = `export async function handler({ mode }) {
      const held = []
      while (mode) if (mode === "grow") held.push(Buffer.alloc(1 << 23, 1))
      return "fine"
    }`
    const invoke = await define("greedy", "node", code, { memoryLimit: "64Mi", cpuLimit: "500m" })
    expect((await invoke()).output).toBe('"fine"')
    const [{ Id }] = await containersOf("greedy")
    const { HostConfig } = await engine.docker.getContainer(Id).inspect()
    expect(HostConfig.CpuQuota / HostConfig.CpuPeriod).toBe(0.5)
    expect((await invoke({ mode: "spin" }, { timeout: "200ms" })).status).toBe("TimedOut")
    await until("the container is gone", async () => !(await containersOf("greedy")).some((one) => one.Id === Id))
    expect(await invoke({ mode: "grow" })).toMatchObject({ status: "Failed", error: expect.stringContaining("memory") })
    expect((await invoke()).output).toBe('"fine"')
  })

  it.concurrent("says why code cannot run", async () => {
    const errorOf = async (...definition) => (await (await define(...definition))()).error
    const errors = await Promise.all([
      errorOf("syntax", "python", "def handler(:"),
      errorOf("unexported", "node", "function handler() {}"),
      errorOf("mismatch", "python", "pass", { image: IMAGES.shell }),
      errorOf("absent", "shell", "true", { image: "absent:local", imagePull: "never" }),
      errorOf("exits", "shell", "main() { exit 3; }", { handler: "main" }),
    ])
    expect(errors).toEqual(
      [/loaded. SyntaxError/, /no function named handler/, /have python3\?/, /absent:local/, /code 3/].map((pattern) =>
        expect.stringMatching(pattern),
      ),
    )
  })

  it.concurrent("generates a secret, whose values no result shows", async () => {
    const code = `exports.handler = ({ current, secret, role, config, engineConfig }) => {
      if (secret.version === 3) throw new Error("the database is down")
      return { data: { login: [engineConfig.host, role, config.grant, secret.version].join("-"), was: current.login ?? "" } }
    }`
    await client.cast({
      functions: [{ name: "minter", spec: { runtime: "node", code: { inline: code } } }],
      secretsengines: [{ name: "minted", type: "function", function: "minter", config: { host: "db" } }],
      secrets: [
        { name: "minted", type: "dynamic", engine: { name: "minted", role: "app", config: { grant: "read" } } },
      ],
    })
    await until("it is generated", async () => (await client.get("secrets", "minted")).version === 1)
    expect((await dev.rune(["secret", "rotate", "minted"])).stdout).toBe("secret default/minted rotated, version 2\n")
    const failed = await dev.rune(["secret", "rotate", "minted"])
    expect(failed).toMatchObject({ code: 1, stderr: expect.stringContaining("stays at version 2") })
    expect((await client.secrets.reveal("minted")).data).toEqual({ login: "db-app-read-2", was: "db-app-read-1" })
    const runs = (await client.list("functionruns")).filter(({ functionName }) => functionName === "minter")
    const results = JSON.stringify(await Promise.all(runs.map(({ name }) => client.functions.result(name))))
    expect(results).toContain("the database is down")
    expect(results).not.toContain("db-app")
  })

  it.concurrent("reloads a container with a rotated secret", async () => {
    const script = 'trap "cat /keys/password; echo" HUP; trap exit TERM; while :; do sleep 600 & wait; done'
    const rotation = { onRotate: [{ reloadServices: ["reader"] }] }
    await client.cast({
      secrets: [{ name: "keys", type: "dynamic", engine: { name: "builtin" }, rotation }],
      services: [
        {
          name: "reader",
          image: IMAGES.shell,
          args: ["sh", "-c", script],
          secretMounts: [{ name: "keys", mountPath: "/keys" }],
        },
      ],
    })
    await until("it runs", async () => (await client.get("services", "reader")).status === "Running")
    await dev.rune(["secret", "rotate", "keys"])
    const { password } = (await client.secrets.reveal("keys")).data
    await until("it has read the new file", async () => (await dev.rune(["logs", "reader"])).stdout.includes(password))
  })

  it("does not repeat a run that a crash of its node interrupted", async () => {
    const invoke = await define("once", "shell", 'echo run >> /tmp/runs; [ "$(cat)" = {} ] || sleep 600', {
      timeout: "10m",
    })
    const { name } = await invoke({ wait: true }, { async: true })
    const [{ Id }] = await until(
      "it has a container",
      async () => (await containersOf("once")).at(0) && containersOf("once"),
    )
    await until("it has begun", async () =>
      JSON.stringify(await engine.docker.getContainer(Id).top()).includes("sleep 600"),
    )
    await dev.node.stop("SIGKILL")
    await dev.node.start()
    client = await dev.client()
    expect((await client.functions.result(name, { wait: true })).error).toContain("restarted during the run")
    expect((await invoke()).status).toBe("Succeeded")
    await dev.rune(["delete", "function", "once", "--force"])
    expect(await containersOf("once")).toEqual([])
  })
})
