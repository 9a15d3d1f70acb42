import { describe, expect, it } from "vitest"
import { KINDS } from "../../domain/index.ts"
import { violationsIn, World } from "../../src/testing/index.ts"

const DONE = { status: "Exited", reason: "Exited", exitCode: 0 }
const CRASH = { status: "Failed", reason: "Exited", exitCode: 3, message: "Exited with code 3." }
const [MINUTE, HOUR, DAY] = [60_000, 3_600_000, 86_400_000]

const job = (name, more = {}) => ({ name, template: { image: "app:1" }, ...more })

function cluster(...jobs) {
  const world = new World()
  const cast = (resources) => world.submit({ type: "Cast", ...resources })
  const view = (plural, name) => {
    const row = KINDS[plural].find(world.state, { namespace: "default", name })
    return row && KINDS[plural].view(world.state, row)
  }
  const finish = (name, ending = DONE) => {
    for (const instance of world.live(name)) world.end(instance, ending)
  }
  const events = (type) => world.entries.flatMap((entry) => entry.events.filter((event) => event.type === type))
  /** Time in which no planner has a turn, as when there is no leader. */
  const leap = (ms) => {
    world.now += ms
    world.plan()
  }
  const runs = () => [...world.state.jobRuns.values()].map(({ name }) => name)
  cast({ jobs })
  return { world, cast, view, finish, events, leap, runs, run: (name) => world.submit({ type: "RunJob", name }) }
}

describe("a job without a schedule", () => {
  it("runs once for each template, and then writes nothing", () => {
    const { world, cast, view, finish, runs } = cluster(job("a"))
    finish("a")
    cast({ jobs: [job("a", { labels: { team: "x" } })] })
    const { index } = world.state
    world.changeLeader()
    world.wait(MINUTE)
    expect([world.state.index, view("jobs", "a").status, runs()]).toEqual([index, "Succeeded", ["a-1"]])
    cast({ jobs: [job("a", { template: { image: "app:2" } })] })
    expect(world.live("a").map(({ template }) => template.image)).toEqual(["app:2"])
  })

  it.each([
    ["fixed", [5, 5, 5]],
    ["exponential", [5, 10, 20]],
  ])("retries with %s backoff, and then fails with the exit code", (backoff, expected) => {
    const { world, view, finish } = cluster(job("a", { retryPolicy: { count: 3, backoff, backoffSeconds: 5 } }))
    const waits = []
    for (finish("a", CRASH); world.live("a").length > 0; finish("a", CRASH)) {
      const [{ notBefore, nodeId }] = world.live("a")
      expect(nodeId).toBeUndefined()
      waits.push((notBefore - world.now) / 1000)
      world.changeLeader()
      world.wait(notBefore - world.now)
    }
    expect(waits).toEqual(expected)
    expect(view("jobruns", "a-1")).toMatchObject({ status: "Failed", exitCode: 3, restartCount: 3 })
  })

  it("is not run again while its node is silent, even past its deadline, until the node is removed by force", () => {
    const { world, cast, view, run } = cluster()
    for (const name of ["n2", "n3"]) world.join(name)
    const template = { image: "app:1", affinity: { preferred: ["pick=me"] } }
    world.submit({ type: "LabelNode", name: "n2", set: { pick: "me" } })
    cast({ jobs: [job("a", { template, retryPolicy: { count: 5 }, activeDeadlineSeconds: 200 })] })
    const [first] = world.live("a")
    world.start(first)
    world.silence("n2")
    world.wait(3 * MINUTE)
    expect(view("jobruns", "a-1")).toMatchObject({ status: "Running", statusReason: "Unknown" })
    run("a")
    world.wait(3 * MINUTE)
    expect(world.live("a").map(({ id }) => id)).toEqual([first.id])
    world.submit({ type: "RemoveNode", name: "n2", force: true })
    expect(view("jobruns", "a-1")).toMatchObject({ status: "Failed", statusReason: "DeadlineExceeded" })
    expect(world.live("a").map(({ run }) => run.name)).toEqual(["a-2"])
  })

  it("waits for its secret, holds on to it, and gives way to a corrected template", () => {
    const using = (secret) => job("a", { template: { image: "app:1", envFrom: [{ configmap: secret }] } })
    const { world, cast, view } = cluster(using("typo"))
    expect(view("jobs", "a")).toMatchObject({ status: "Pending", statusReason: "ConfigMissing" })
    cast({ jobs: [using("settings")] })
    expect(view("jobruns", "a-1").statusReason).toBe("Replaced")
    cast({ configmaps: [{ name: "settings", data: { A: "1" } }] })
    expect(Object.values(world.live("a")[0].template.inputs)).toEqual([{ A: "1" }])
    expect(world.submit({ type: "DeleteConfigmap", name: "settings" }).refusal.message).toContain('used by job "a"')
  })

  it("keeps to its history limits, and leaves nothing when it is deleted", () => {
    const { world, finish, run, runs } = cluster(job("a", { successfulRunsHistoryLimit: 2, failedRunsHistoryLimit: 1 }))
    for (const ending of [CRASH, DONE, CRASH, DONE, DONE]) {
      finish("a", ending)
      run("a")
    }
    expect([runs(), world.state.instances.size]).toEqual([["a-3", "a-4", "a-5", "a-6"], 4])
    world.submit({ type: "DeleteJob", name: "a" })
    expect(world.state.jobs.size).toBe(1)
    world.converge()
    expect([world.state.jobs.size, runs(), world.state.instances.size]).toEqual([0, [], 0])
  })
})

describe("an array job", () => {
  it("runs each of 1,000 indexes once, within its parallelism, across leaders", () => {
    const { world, view, events } = cluster(job("a", { array: { count: 1000, parallelism: 7 } }))
    for (let done = 0; done < 1000; done++) {
      const live = world.live("a")
      expect(live.length).toBe(Math.min(7, 1000 - done))
      world.end(live[done % live.length], DONE)
      if (done % 97 === 0) world.changeLeader()
    }
    expect(events("InstanceCreated").map(({ ordinal }) => ordinal)).toEqual([...Array(1000).keys()])
    expect(view("jobruns", "a-1")).toMatchObject({ status: "Succeeded", counts: { succeeded: 1000, active: 0 } })
    expect(world.state.instances.size).toBeLessThanOrEqual(200)
    expect(violationsIn(world.state)).toEqual([])
  })

  it("finishes the other indexes when one fails for good", () => {
    const { world, view } = cluster(
      job("a", { array: { count: 4, parallelism: 2 }, retryPolicy: { count: 1, backoffSeconds: 0 } }),
    )
    for (let [next] = world.live(); next; [next] = world.live()) world.end(next, next.ordinal === 1 ? CRASH : DONE)
    expect(view("jobruns", "a-1")).toMatchObject({
      status: "Failed",
      exitCode: 3,
      restartCount: 1,
      counts: { succeeded: 3, failed: 1 },
    })
  })
})

describe("a job on a schedule", () => {
  it("runs each instant of a year once, across leaders and both changes of the clocks", () => {
    const zones = {
      skipped: ["30 2 * * *", "America/New_York"],
      repeated: ["30 1 * * *", "America/New_York"],
      half: ["15 2 * * *", "Australia/Lord_Howe"],
    }
    const { world, events } = cluster(
      ...Object.entries(zones).map(([name, [schedule, timeZone]]) => job(name, { schedule, timeZone })),
    )
    const end = world.now + 365 * DAY
    for (let step = 1; world.now < end; step++) {
      world.now = Math.min(end, world.now + 17 * MINUTE + (step % 7) * 1_009)
      // Some leaders go before their planners had a turn, and some just after.
      if (step % 5 === 0) world.changeLeader()
      world.plan()
      if (step % 3 === 0) world.changeLeader()
      for (const instance of world.live()) world.end(instance, DONE)
    }
    for (const [name, [, timeZone]] of Object.entries(zones)) {
      const format = new Intl.DateTimeFormat("sv", { timeZone, dateStyle: "short", timeStyle: "short" })
      const local = events("JobRunCreated")
        .filter((event) => event.job === name)
        .map(({ scheduledAt }) => format.format(scheduledAt).split(" "))
      expect([local.length, new Set(local.map(([day]) => day)).size]).toEqual([365, 365])
      const unusual = local.filter(([, time]) => time !== local[0][1])
      expect(unusual).toEqual(
        { skipped: [["2030-03-10", "03:00"]], repeated: [], half: [["2030-10-06", "02:30"]] }[name],
      )
    }
    expect(events("JobInstantSkipped")).toEqual([])
  })

  it("runs only the latest missed instant after downtime, and none past its starting deadline", () => {
    const { world, events, leap } = cluster(
      job("a", { schedule: "@hourly" }),
      job("b", { schedule: "@hourly", startingDeadlineSeconds: 60 }),
    )
    const start = world.now
    leap(9 * HOUR + 5 * MINUTE)
    expect(events("JobRunCreated").map(({ name, scheduledAt }) => [name, scheduledAt - start])).toEqual([
      ["a-1", 9 * HOUR],
    ])
    expect(events("JobInstantSkipped").map(({ name }) => name)).toEqual(["b"])
  })

  it.each([
    ["Allow", ["a-1", "a-2"], ["a-1", "a-2"]],
    ["Forbid", ["a-1"], ["a-1"]],
    ["Replace", ["a-1"], ["a-2"]],
  ])("follows the policy %s when a run is late", (concurrencyPolicy, atOnce, afterwards) => {
    const { world } = cluster(job("a", { schedule: "@every 1m", concurrencyPolicy }))
    const live = () => world.live("a").map(({ run }) => run.name)
    world.wait(2 * MINUTE)
    expect(live()).toEqual(atOnce)
    world.converge()
    expect(live()).toEqual(afterwards)
  })

  it("makes up for nothing that it missed while suspended", () => {
    const { world, leap, runs } = cluster(job("a", { schedule: "@hourly" }))
    world.submit({ type: "SuspendJob", name: "a", suspend: true })
    leap(5.5 * HOUR)
    world.submit({ type: "SuspendJob", name: "a", suspend: false })
    expect(runs()).toEqual([])
    leap(0.5 * HOUR)
    expect(runs()).toEqual(["a-1"])
  })
})

describe("dependencies", () => {
  it("make a pipeline of jobs on one schedule, which a failure cuts short", () => {
    const { world, view, finish, leap } = cluster(
      job("load", { schedule: "@daily", dependencies: ["read"] }),
      job("read", { schedule: "@daily" }),
    )
    const live = () => world.live().map(({ run }) => run.name)
    leap(DAY)
    expect(live()).toEqual(["read-1"])
    finish("read")
    expect(live()).toEqual(["load-1"])
    finish("load")
    leap(DAY)
    expect(live()).toEqual(["read-2"])
    finish("read", CRASH)
    expect([live(), view("jobruns", "load-2").statusReason]).toEqual([[], "DependencyFailed"])
  })

  it("let a job wait for a service, and refuse a cycle through both kinds", () => {
    const { world, cast } = cluster(job("a", { dependencies: ["service:db"] }))
    expect(cast({ services: [{ name: "db", image: "db:1", dependencies: ["job:a"] }] }).refusal.message).toContain(
      "default/db -> job default/a -> default/db",
    )
    cast({ services: [{ name: "db", image: "db:1" }] })
    expect(world.live("a")).toEqual([])
    world.start(world.live("db")[0])
    expect(world.live("a")).toHaveLength(1)
  })

  it("run a migration once before each rollout, keep the old version if it fails, and do not rerun it to roll back", () => {
    const { world, cast, view, finish, events } = cluster()
    const release = (image) =>
      cast({
        jobs: [job("migrate", { template: { image } })],
        services: [{ name: "web", image, dependencies: [{ job: "migrate" }] }],
      })
    const serving = () => {
      world.converge()
      return world.live("web").map(({ template }) => template.image)
    }
    release("app:1")
    expect(serving()).toEqual([])
    finish("migrate")
    expect(serving()).toEqual(["app:1"])
    release("app:2")
    finish("migrate", CRASH)
    expect([serving(), view("services", "web").status, view("services", "web").statusReason]).toEqual([
      ["app:1"],
      "Failed",
      "JobFailed",
    ])
    release("app:2")
    expect(view("services", "web").status).toBe("Pending")
    finish("migrate")
    expect(serving()).toEqual(["app:2"])
    release("app:1")
    expect([serving(), events("JobRunCreated").length, view("jobs", "migrate").status]).toEqual([
      ["app:1"],
      3,
      "Succeeded",
    ])
  })
})

describe("a namespace", () => {
  const inShop = (name, more?) => job(name, { namespace: "shop", ...more })

  it("bounds its jobs by number, and their runs by what is free", () => {
    const { world, cast, finish } = cluster()
    cast({ namespaces: [{ name: "shop", quota: { jobs: 2, instances: 3 } }] })
    expect(cast({ jobs: [inShop("wide", { array: { count: 4 } })] }).refusal.message).toContain("quota of 3 instances")
    cast({ jobs: [inShop("a", { array: { count: 2 } }), inShop("b", { array: { count: 2 } })] })
    expect(cast({ jobs: [inShop("c")] }).refusal.message).toContain("quota of 2 jobs")
    expect(cast({ services: [{ name: "web", namespace: "shop", image: "app:1", scale: 2 }] }).refusal.reason).toBe(
      "Exhausted",
    )
    expect(world.live().map(({ owner }) => owner.name)).toEqual(["a", "a"])
    finish("a")
    expect(world.live().map(({ owner }) => owner.name)).toEqual(["b", "b"])
  })

  it("takes its jobs with it only by force", () => {
    const { world } = cluster(inShop("a"))
    expect(world.submit({ type: "DeleteNamespace", name: "shop" }).refusal.reason).toBe("Conflict")
    world.submit({ type: "DeleteNamespace", name: "shop", force: true })
    world.converge()
    expect([world.state.namespaces.get("shop"), world.state.jobs.size]).toEqual([undefined, 0])
  })
})

it.each([
  [{ schedule: "every day" }, "schedule"],
  [{ schedule: "@daily", timeZone: "Europe/Atlantis" }, "timeZone"],
  [{ timeZone: "UTC" }, "timeZone"],
  [{ array: { count: 0 } }, "array.count"],
  [{ template: {} }, "template.image"],
])("the job %j is refused, naming %s", (more, field) => {
  expect(() => cluster(job("a", more))).toThrow(field)
})
