import { afterAll, beforeAll, describe, expect, it } from "vitest"
import { startDev } from "../../support/rune.ts"
import { until } from "../../support/until.ts"
import { shell, sleeper } from "./workloads.ts"

let dev: Awaited<ReturnType<typeof startDev>>
beforeAll(async () => {
  dev = await startDev()
})
afterAll(() => dev?.destroy())

const job = (name, script, more = {}) => ({ name, template: { process: shell(name, script).process }, ...more })

function within(namespace) {
  const rune = (line, options?) => dev.rune([...line.split(" "), "-n", namespace], options)
  return {
    rune,
    cast: (resources) => rune("cast -", { input: JSON.stringify(resources) }),
    json: async (line) => JSON.parse((await rune(`${line} -o json`)).stdout),
  }
}

describe.concurrent("a job", () => {
  it("streams each attempt, exits with its status, and can say why", async () => {
    const { rune, cast } = within("status")
    const retryPolicy = { count: 1, backoffSeconds: 0 }
    await cast({ job: job("a", "echo $RUNE_JOB_RUN try $RUNE_JOB_ATTEMPT; exit 42", { suspend: true, retryPolicy }) })
    const { code, stdout, stderr } = await rune("job run a --wait")
    expect([code, stdout.trim().split("\n").sort()]).toEqual([42, ["a-1 try 1", "a-1 try 2"]])
    expect(stderr).toContain("Exited with code 42")
    expect((await rune("logs job/a")).stdout).toBe("a-1 try 1\na-1 try 2\n")
    expect((await rune("why job/a")).stdout).toMatch(
      /jobrun status\/a-1 failed[\s\S]*because .* instance status\/a-1-0[\s\S]*user:admin created job /,
    )
    expect((await rune("job run nothing --wait")).code).toBe(4)
  })

  it("gives each index its number, and can be cast again from what get prints", async () => {
    const { rune, cast } = within("array")
    await cast({ job: job("a", "echo $RUNE_JOB_INDEX/$RUNE_JOB_COUNT", { array: { count: 5, parallelism: 2 } }) })
    const { code, stdout } = await rune("job wait a")
    expect([code, stdout.match(/\d\/5$/gm).sort()]).toEqual([0, ["0/5", "1/5", "2/5", "3/5", "4/5"]])
    expect((await rune("describe job a")).stdout).toMatch(/Runs:\n.*\na-1 +Succeeded +cast +5\/5/)
    expect((await rune("cast -", { input: (await rune("get job a -o yaml")).stdout })).stdout).toBe(
      "job array/a unchanged\n",
    )
  })

  it("runs on its schedule until it is suspended, and can be stopped and deleted", async () => {
    const { rune, cast, json } = within("cron")
    await cast({ job: job("a", "exec sleep 600", { schedule: "* * * * * *", timezone: "Asia/Tokyo" }) })
    await until("it runs", async () => (await json("get job a")).status === "Running")
    await rune("job suspend a")
    expect((await rune("job stop a")).stdout).toBe("job cron/a: 1 run stopped\n")
    expect(await json("job runs a")).toMatchObject([
      { trigger: "schedule", status: "Failed", statusReason: "Cancelled" },
    ])
    expect((await rune("delete job a --force")).code).toBe(0)
    expect(await json("get instances --all")).toEqual([])
  })

  it("keeps its registry password out of the log and of what is printed", async () => {
    const { rune, cast } = within("sealed")
    const template = {
      image: "registry.invalid/app:1",
      registry: { auth: { username: "ci", password: "planted-password" } },
    }
    await cast({ job: { name: "a", suspend: true, template } })
    expect((await cast({ job: { name: "a", suspend: true, template } })).stdout).toBe("job sealed/a unchanged\n")
    expect((await rune("get job a -o yaml")).stdout).toContain("password: <redacted>")
    expect((await rune("log list -o json")).stdout).toMatch(/^(?![\s\S]*planted-password)[\s\S]*registry.invalid/)
  })

  it("that fails fails the cast of its service, with its output, and the old version serves on", async () => {
    const { cast, json } = within("migration")
    const release = (version, script) =>
      cast({
        job: job("migrate", script),
        service: sleeper("web", { env: { V: version }, dependencies: ["job:migrate"] }),
      })
    expect((await release("1", "true")).code).toBe(0)
    const { code, stderr } = await release("2", "echo no such column; exit 1")
    expect(code).toBe(1)
    expect(stderr).toMatch(/JobFailed[\s\S]*no such column/)
    expect(await json("get instances")).toMatchObject([{ ready: true, environment: { V: "1" } }])
  })
})
