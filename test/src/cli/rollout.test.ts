import { execFile } from "node:child_process"
import { promisify } from "node:util"
import { afterAll, beforeAll, describe, expect, it } from "vitest"
import { RUNE, startDev } from "../../support/rune.ts"
import { until } from "../../support/until.ts"
import { shell, sleeper } from "./workloads.ts"

let dev: Awaited<ReturnType<typeof startDev>>
beforeAll(async () => {
  dev = await startDev()
})
afterAll(() => dev?.destroy())

/** Each test has a namespace of its own, so that their waits overlap. */
function within(namespace) {
  const rune = (line, options?) => dev.rune([...line.split(" "), "-n", namespace], options)
  return {
    rune,
    cast: (services, flags = "") => rune(`cast - ${flags}`.trim(), { input: JSON.stringify({ services }) }),
    json: async (line) => JSON.parse((await rune(`${line} -o json`)).stdout),
  }
}

describe.concurrent("a cast", () => {
  it("prints each stage once, and describe shows them afterwards", async () => {
    const { rune, cast, json } = within("stages")
    const { stderr } = await cast([sleeper("db"), sleeper("web", { dependencies: ["db"] })])
    const { name } = (await json("get instances --service web"))[0]
    const stages = Array.from(stderr.matchAll(new RegExp(`^  ${name}: (\\w+) done in \\d`, "gm")), ([, stage]) => stage)
    expect([stages[0], stages.at(-1), new Set(stages).size]).toEqual(["schedule", "ready", stages.length])
    expect((await rune("describe service web")).stdout).toMatch(
      /Dependencies:\n.*\nservice stages\/db +ready +no +met\n[\s\S]*Timelines:\nweb-0-\w+ +✓ schedule .*✓ ready/,
    )
    expect((await rune(`describe instance ${name}`)).stdout).toMatch(/Timeline:\nSTAGE.*\nschedule +Succeeded/)
  })

  it("redraws the timelines on a terminal", async () => {
    const file = dev.write(
      "drawn.json",
      JSON.stringify({ services: [sleeper("db"), sleeper("web", { dependencies: ["db"] })] }),
    )
    const line = `stty cols 200 rows 50; ${process.execPath} ${RUNE} cast ${file} -n drawn --config ${dev.config}`
    const env = { HOME: dev.home, PATH: process.env.PATH }
    const { stdout } = await promisify(execFile)("script", ["-qec", line, "/dev/null"], { env })
    expect(stdout.split("\u001b[2K").at(-1)).toMatch(/web: Running, 1\/1 ready\r\n {2}web-0-\w+ +✓ schedule .*✓ ready/)
  })

  it("counts many instances, in place of naming them", async () => {
    const { code, stderr } = await within("crowd").cast([sleeper("web", { scale: 13 })])
    expect([code, stderr.includes("web-0-")]).toEqual([0, false])
    expect(stderr).toMatch(/Running, 13\/13 ready\n$/)
  })

  it("waits for a chain of dependencies, however long each takes", async () => {
    const chain = Array.from({ length: 12 }, (_, at) => sleeper(`s${at}`, { dependencies: at ? [`s${at - 1}`] : [] }))
    expect((await within("chain").cast(chain)).code).toBe(0)
  })

  it("fails for what nobody is going to bring, and says what that is", async () => {
    const { code, stderr } = await within("vain").cast([
      sleeper("off", { scale: 0 }),
      sleeper("keyless", { envFrom: ["secret:absent"] }),
      sleeper("a", { dependencies: ["absent"] }),
      sleeper("b", { dependencies: ["a"] }),
      sleeper("c", { dependencies: ["off"] }),
      sleeper("d", { dependencies: ["keyless"] }),
    ])
    expect(code).toBe(1)
    for (const account of [
      /vain\/keyless failed. ConfigMissing: There is no secret/,
      /vain\/a failed.* The service vain\/absent does not exist/,
      /vain\/b failed.* The service vain\/absent does not exist/,
      /vain\/c failed.* The service vain\/off is stopped/,
      /vain\/d failed.* The service vain\/keyless is Pending \(ConfigMissing\)/,
    ])
      expect(stderr).toMatch(account)
  })

  it("shows the init step or the probe that failed", async () => {
    const initSteps = [
      {
        name: "migrate",
        command: "sh",
        args: ["-c", "echo no table; exit 5"],
        runIf: { type: "always" },
        restartPolicy: "Never",
      },
    ]
    const health = { readiness: { type: "exec", command: ["false"] } }
    const { rune, cast } = within("autopsy")
    const { code, stderr } = await cast([
      sleeper("early", { initSteps }),
      sleeper("late", { health, readyTimeoutSeconds: 2 }),
    ])
    expect(code).toBe(1)
    expect(stderr).toMatch(/early failed. InitStepFailed[\s\S]*Init step migrate .* exit status 5.\n.*\n +no table\n/)
    expect(stderr).toMatch(/late failed. Unhealthy: .*exited with code 1.\n +Its last output:\n +awake\n/)
    await Promise.all(["early", "late"].map((name) => rune(`stop ${name} --detach`)))
  })

  it("says how many instances still serve when an update fails", async () => {
    const { cast, rune } = within("setback")
    await cast([sleeper("web", { scale: 2 })])
    const health = { readiness: { type: "exec", command: ["false"] } }
    const { stderr } = await cast([sleeper("web", { scale: 2, health, readyTimeoutSeconds: 1 })])
    expect(stderr).toContain("web: Failed, 0/2 ready, 2 serving (Unhealthy: The readiness probe failed")
    await rune("stop web --detach")
  })

  it("follows a change of a secret into the services that use it", async () => {
    const { cast, rune, json } = within("rotation")
    await rune("create secret db --from-file word=-", { input: "first" })
    const process = { command: "sh", args: ["-c", "echo $WORD; exec sleep 900"] }
    await cast([{ name: "web", process, env: { WORD: "{{ secret:db/word }}" } }, sleeper("other")])
    const [other] = await json("get instances --service other")
    await rune("secret set db --from-file word=-", { input: "second" })
    await until("web has only the new value", async () => (await rune("logs web")).stdout === "second\n")
    expect(await json("get instances --service other")).toMatchObject([{ id: other.id }])
  })

  it("counts a global service's instances by its nodes, and describe shows the quota", async () => {
    expect((await within("daemons").cast([sleeper("web", { mode: "global" })])).stderr).toContain("Running, 1/1 ready")
    const file = {
      namespace: { name: "capped", quota: { instances: 4 } },
      service: sleeper("web", { namespace: "capped" }),
    }
    await dev.rune(["cast", "-", "--detach"], { input: JSON.stringify(file) })
    expect((await dev.rune(["describe", "ns/capped"])).stdout).toMatch(/Quota:\n[\s\S]*instances +1 +4 +25%/)
  })
})

describe.concurrent("scale", () => {
  it("goes in steps, and waits for the last", async () => {
    const { rune, cast, json } = within("steps")
    await cast([sleeper("web")], "--detach")
    expect((await rune("scale web 4 --mode gradual --step 2 --interval 1")).code).toBe(0)
    expect(await json("get service web")).toMatchObject({
      instanceCounts: { ready: 4 },
      scaling: { status: "completed", step_size: 2, interval: 1 },
    })
  })

  it.each([
    ["--rollback-on-fail", 0],
    ["--step 2 --no-rollback-on-fail", 2],
  ])("with %s exits 1 when new instances fail", async (flags, scale) => {
    const { rune, cast, json } = within(`falls-to-${scale}`)
    await cast([shell("web", "echo no room; exit 4", { scale: 0 })])
    const { code, stderr } = await rune(`scale web 3 ${flags}`)
    expect([code, stderr]).toEqual([1, expect.stringContaining(`web failed, and its scale is ${scale}.`)])
    expect(stderr).toMatch(/exit status 4.\n.*\n +no room/)
    expect((await json("get service web")).scale).toBe(scale)
    await rune("stop web --detach")
  })
})

describe.concurrent("one service among others", () => {
  it("has one instance restarted, and keeps the rest", async () => {
    const { rune, cast, json } = within("single")
    await cast([sleeper("web", { scale: 2 })])
    const [first, second] = await json("get instances")
    expect((await rune(`restart ${first.name}`)).code).toBe(0)
    const after = await json("get instances")
    expect(after.map(({ id, ready }) => [id === first.id, id === second.id, ready])).toEqual([
      [false, false, true],
      [false, true, true],
    ])
    expect((await rune(`restart instance/${first.name}`)).code).toBe(5)
    expect((await rune("restart nothing")).code).toBe(4)
  })

  it("is not deleted while it is needed, unless the user insists", async () => {
    const { rune, cast } = within("needed")
    const stubborn = shell("db", "trap '' TERM; exec sleep 600", { stopGracePeriodSeconds: 600 })
    await cast([stubborn, sleeper("web", { scale: 0, dependencies: ["db"] })])
    expect(await rune("delete service db --yes")).toMatchObject({
      code: 5,
      stderr: expect.stringContaining("needed by 1 service: needed/web. To delete it anyway, add --no-dependencies"),
    })
    expect(await rune("delete service db --force --dry-run")).toEqual({
      code: 0,
      stdout: "service needed/db deleted, with 1 instance (dry run)\n",
      stderr: "Warning: The service needed/db is needed by 1 service: needed/web.\n",
    })
    expect(await rune("delete service db --yes --no-dependencies --now")).toMatchObject({ code: 0, stderr: "" })
  })

  it("has its dependencies checked and drawn", async () => {
    const { rune, cast, json } = within("graph")
    const idle = (name, ...dependencies) => sleeper(name, { scale: 0, dependencies })
    await cast([
      idle("web", "api", "db", { service: "cache", optional: true }),
      idle("api", "db"),
      idle("db", "secret:key"),
    ])
    expect((await rune("deps graph")).stdout.split("\n")).toEqual([
      "service graph/web",
      "├─ service graph/api (waiting)",
      "│  └─ service graph/db (waiting)",
      "│     └─ secret graph/key (missing)",
      "├─ service graph/db (waiting)",
      "│  └─ (as above)",
      "└─ service graph/cache (optional, missing)",
      "",
    ])
    expect(await rune("deps validate web")).toMatchObject({ code: 6, stderr: "1 dependency is missing.\n" })
    expect(await rune("deps check web")).toMatchObject({ code: 1, stderr: "2 dependencies are not met.\n" })
    expect((await json("deps dependents db")).map(({ from }) => from)).toEqual(["graph/api", "graph/web"])
  })
})
