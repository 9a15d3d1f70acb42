import { existsSync, mkdirSync, readFileSync } from "node:fs"
import { join } from "node:path"
import { afterAll, beforeAll, describe, expect, it } from "vitest"
import { startDev } from "../../support/rune.ts"
import { until } from "../../support/until.ts"
import { shell, sleeper } from "./workloads.ts"

let dev: Awaited<ReturnType<typeof startDev>>
beforeAll(async () => {
  dev = await startDev()
})
afterAll(() => dev?.destroy())

/** Tasks leave their marks in the file `$MARKS`. */
function within(namespace) {
  const dir = join(dev.home, namespace)
  const MARKS = join(dir, "marks")
  mkdirSync(dir)
  const rune = (line, options?) => dev.rune([...line.split(" "), "-n", namespace], options)
  return {
    dir,
    rune,
    cast: (service) => rune("cast -", { input: JSON.stringify({ service: { ...service, env: { MARKS } } }) }),
    marks: () => (existsSync(MARKS) ? readFileSync(MARKS, "utf8").trim().split("\n") : []),
    stages: async () =>
      JSON.parse((await rune("get instances --all -o json")).stdout)[0].timeline.filter(({ stage }) =>
        stage.startsWith("task:"),
      ),
  }
}

describe.concurrent("tasks", () => {
  it("run in order before the instance is ready, with retries, and again in order before it is signalled", async () => {
    const { dir, rune, cast, marks, stages } = within("order")
    const tasks = [
      {
        name: "second",
        on_startup: true,
        depends_on: ["first"],
        working_dir: dir,
        script: "echo second in $PWD >> marks",
      },
      { name: "first", onStartup: true, script: "echo $RUNE_TASK >> $MARKS; test $(wc -l < $MARKS) = 2; echo done" },
      { name: "last", onShutdown: true, dependsOn: ["flush"], command: "sh", args: ["-c", "echo last >> $MARKS"] },
      { name: "flush", onShutdown: true, script: "echo flush >> $MARKS" },
      { name: "hang", onShutdown: true, timeoutSeconds: 1, script: "sleep 600" },
      { name: "never", onShutdown: true, dependsOn: ["hang"], script: "echo never >> $MARKS" },
    ]
    expect(
      (await cast(shell("web", "trap 'echo signal >> $MARKS; exit' TERM; sleep 600 & wait", { tasks }))).code,
    ).toBe(0)
    expect(marks()).toEqual(["first", "first", `second in ${dir}`])
    expect((await rune("logs web --task first")).stdout).toBe("done\n")
    await rune("scale web 0")
    expect(marks().slice(3)).toEqual(["flush", "last", "signal"])
    expect((await stages()).map(({ stage, status, attempt }) => `${stage} ${status} ${attempt}`)).toEqual([
      "task:first Succeeded 2",
      "task:second Succeeded 1",
      "task:flush Succeeded 1",
      "task:last Succeeded 1",
      "task:hang Failed 1",
      "task:never Skipped 0",
    ])
  })

  it("that recur never overlap, and write to the log only when they fare differently", async () => {
    const { dir, rune, cast, marks, stages } = within("recurring")
    const tasks = [
      { name: "slow", intervalSeconds: 1, script: "echo in >> $MARKS; sleep 1.2; echo out >> $MARKS" },
      { name: "check", cron: "* * * * * *", script: `test ! -e ${dir}/broken` },
    ]
    await cast(sleeper("web", { tasks }))
    await until("it has run three times", () => marks().length >= 6)
    expect(marks().slice(0, 6)).toEqual(["in", "out", "in", "out", "in", "out"])
    const events = JSON.parse((await rune("log list -o json")).stdout)
      .filter(({ command }) => command.namespace === "recurring")
      .flatMap(({ events }) => events)
    expect(events.flatMap(({ steps = [] }) => steps).filter(({ stage }) => stage.startsWith("task:"))).toHaveLength(2)
    mkdirSync(join(dir, "broken"))
    await until("the failure shows", async () =>
      (await stages()).some(({ stage, status }) => stage === "task:check" && status === "Failed"),
    )
    await rune("delete service web --force")
  })

  it("that are required fail the rollout with their output, and others do not", async () => {
    const { rune, cast } = within("failing")
    const task = { name: "seed", onStartup: true, maxAttempts: 1, script: "echo no such table; false; echo unreached" }
    const { code, stderr } = await cast(sleeper("web", { tasks: [task] }))
    expect([code, stderr]).toEqual([1, expect.stringMatching(/TaskFailed: The task seed failed[\s\S]*no such table/)])
    expect(stderr).not.toContain("unreached")
    expect((await cast(sleeper("web", { tasks: [{ ...task, required: false }] }))).code).toBe(0)
    await rune("delete service web --force")
  })

  it("are checked at cast, every fault at once", async () => {
    const run = { onStartup: true, script: "true" }
    const tasks = [
      { name: "a", dependsOn: ["b"], ...run },
      { name: "b", dependsOn: ["a", "c"], ...run },
    ]
    const { code, stderr } = await within("invalid").cast(sleeper("web", { tasks }))
    expect([code, stderr]).toEqual([
      6,
      expect.stringMatching(/forms a cycle: a -> b -> a[\s\S]*not one of the service's tasks/),
    ])
  })
})
