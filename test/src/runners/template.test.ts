import * as Result from "effect/Result"
import { beforeEach, describe, expect, it } from "vitest"
import {
  boot,
  cluster,
  docker,
  inView,
  placed,
  reset,
  runner,
  running,
  starts,
  time,
  vault,
  warnings,
  web,
} from "./fake-node.ts"
import { fault, gate } from "./fakes.ts"
import { gather, never, probeOf } from "./support.ts"

beforeEach(reset)

const digestOf = (digit) => `sha256:${digit.repeat(64)}`
const stepsOf = (id) => inView(id).steps.map(({ stage, status, attempt }) => `${stage} ${status} ${attempt}`)

async function restartRune() {
  runner.close()
  boot()
  cluster.confirm()
  await time.pass()
}

describe("inputs", () => {
  const env = { PASSWORD: "{{ secret:db/pass }}" }

  it("come from envFrom in order, and then from env", async () => {
    const id = await placed({
      inputs: vault.hold({
        secrets: { db: { pass: "$& {{ secret:db/A }}", A: "2" } },
        configmaps: { app: { A: "1", B: "1" } },
      }),
      envFrom: ["configmap:app", "secret:db", { configmap: "app", prefix: "APP_" }],
      env: { B: "<{{ secret:db/pass }}|{{ configmap:app/A }}|{{ other }}>" },
    })
    expect(docker.launches.get(id).env).toEqual({
      A: "2",
      B: "<$& {{ secret:db/A }}|1|{{ other }}>",
      pass: "$& {{ secret:db/A }}",
      APP_A: "1",
      APP_B: "1",
    })
  })

  it("ask the vault nothing without a secret", async () => {
    await running({ inputs: vault.hold({ configmaps: { app: { A: "1" } } }), envFrom: ["configmap:app"] })
    expect(vault.calls).toEqual([])
  })

  it.each([
    ["tls.key", "planted", "tls.key"],
    ["KEY", "plan\0ted", "NUL"],
    ["KEY", Buffer.from([0xff, 0x70]), "UTF-8"],
    ["KEY", "planted".repeat(20_000), "128 KiB"],
  ])("fail the start by naming only the key: %#", async (key, value, hint) => {
    const id = await placed({ inputs: vault.hold({ secrets: { db: { [key]: value } } }), envFrom: ["secret:db"] })
    const { reason, message } = inView(id).ending
    expect([reason, starts()]).toEqual(["LaunchFailed", 0])
    expect([message.includes(key), message.includes(hint), message.includes("plan")]).toEqual([true, true, false])
  })

  it("wait for a server, with one warning", async () => {
    vault.failure = { isPassing: true, message: "No server answers." }
    const id = await placed({ inputs: vault.hold({ secrets: { db: { pass: "x" } } }), env })
    await time.pass(600_000)
    expect([cluster.reports, warnings]).toEqual([[], [expect.stringContaining("No server answers.")]])
    vault.failure = undefined
    await time.pass(6000)
    expect(inView(id).ready).toBe(true)
  })

  it("end an instance whose secrets are refused", async () => {
    vault.failure = { isPassing: false, message: "No." }
    const id = await placed({ inputs: vault.hold({ secrets: { db: { pass: "x" } } }), env })
    expect(inView(id).ending.reason).toBe("ConfigMissing")
  })

  it("are at hand for a restart in place, even of an adopted workload", async () => {
    const id = await running({ inputs: vault.hold({ secrets: { db: { pass: "x" } } }), env })
    await restartRune()
    vault.failure = { isPassing: true, message: "No server answers." }
    cluster.hasLeader = false
    docker.exit(id)
    await time.pass()
    expect(docker.launches.get(id)).toMatchObject({ env: { PASSWORD: "x" }, localRestarts: 1 })
  })
})

describe("probes", () => {
  let asked: number
  const answer = (path, success) => {
    docker.answers[path] = () => Result.succeed({ success, message: `answer ${++asked}` })
  }
  const readiness = (more = {}) => ({ readiness: probeOf({ path: "/ready", intervalSeconds: 10, ...more }) })
  const liveness = { liveness: probeOf({ path: "/live", initialDelaySeconds: 5 }) }
  const transitions = () => cluster.reports.map(({ ready, unreadiness }) => [ready, unreadiness?.overdue])
  beforeEach(() => {
    asked = 0
  })

  it("are absent: an instance that replaces another is then on probation for longer", async () => {
    boot()
    const instance = web({ replaces: true })
    cluster.confirm(instance)
    await time.pass(2999)
    expect(inView(instance.id).ready).toBe(false)
    await time.pass(1)
    expect(inView(instance.id).ready).toBe(true)
  })

  it("make a slow starter ready without waiting out the interval, in two reports", async () => {
    answer("/ready", false)
    await placed({ health: readiness() })
    await time.pass(2000)
    answer("/ready", true)
    await time.pass(1000)
    expect(transitions()).toEqual([
      [false, undefined],
      [true, undefined],
    ])
    asked = 0
    await time.pass(100_000)
    expect([asked, cluster.reports.length]).toEqual([10, 2])
  })

  it("say once why an instance is not ready, and once that it is overdue, across restarts of rune", async () => {
    answer("/ready", false)
    const id = await placed({ health: readiness(), readyTimeoutSeconds: 60 })
    await time.pass(30_000)
    await restartRune()
    await time.pass(29_999)
    expect(inView(id).unreadiness).toEqual({ message: expect.stringMatching(/failed: answer \d+\.$/), overdue: false })
    await time.pass(1)
    expect(inView(id).unreadiness.overdue).toBe(true)
    await restartRune()
    await time.pass(600_000)
    expect(transitions()).toEqual([
      [false, undefined],
      [false, false],
      [false, true],
    ])
  })

  it("honour both thresholds, and never call overdue what was ready once", async () => {
    answer("/ready", true)
    const id = await placed({ health: readiness({ successThreshold: 2 }) })
    await time.pass(9999)
    expect(inView(id).ready).toBe(false)
    await time.pass(1)
    answer("/ready", false)
    await time.pass(29_999)
    expect(inView(id).ready).toBe(true)
    await time.pass(600_000)
    expect(transitions()).toEqual([
      [false, undefined],
      [true, undefined],
      [false, false],
    ])
  })

  it("leave an adopted instance ready until they say otherwise", async () => {
    answer("/ready", true)
    const id = await running({ health: readiness({ initialDelaySeconds: 0, successThreshold: 1 }) })
    answer("/ready", false)
    await restartRune()
    await time.pass(19_999)
    expect(cluster.reports).toEqual([])
    await time.pass(1)
    expect(inView(id).ready).toBe(false)
  })

  it("withdraw an unhealthy workload, stop it, and only then report it", async () => {
    answer("/live", false)
    const id = await running({ health: liveness })
    const stop = gate()
    docker.before.stop = stop.wait
    await time.pass(6499)
    expect([docker.calls, runner.health(id).checks.length]).toEqual([[], 2])
    await time.pass(1)
    expect([inView(id).ready, inView(id).ending, runner.health(id).liveness]).toEqual([false, undefined, false])
    stop.open()
    await time.pass()
    const message = "The liveness probe failed 3 times in a row: answer 3."
    expect([inView(id).ending, time.timers.size]).toEqual([{ status: "Failed", reason: "Unhealthy", message }, 0])
  })

  it("restart an unhealthy workload in place while there is no leader", async () => {
    answer("/live", false)
    const id = await running({ health: liveness })
    cluster.hasLeader = false
    await time.pass(7000)
    expect(docker.calls).toEqual([`stop ${id}`, `remove ${id}`, `start ${id}`])
  })

  it("do not hold an outage of the engine against the workload", async () => {
    docker.answers["/live"] = () => fault("Unavailable")
    await running({ health: liveness })
    await time.pass(600_000)
    expect([docker.calls, cluster.reports]).toEqual([[], []])
  })
})

describe("init steps", () => {
  const step = (name, more = {}) => ({ name, image: "tool", command: name, restartPolicy: "OnFailure", ...more })
  const end = async (id, code) => {
    docker.exit(id, { code })
    await time.pass()
  }

  it("run in order with their own settings, and leave only their output", async () => {
    const secretMounts = [
      { name: "a", mountPath: "/a" },
      { name: "b", mountPath: "/b" },
    ]
    const id = await placed({
      inputs: vault.hold({ secrets: { a: { key: "1" }, b: { key: "2" } } }),
      env: { A: "1", B: "1" },
      secretMounts,
      ports: [{ name: "http", port: 80 }],
      securityContext: { privileged: true },
      resources: { memory: { limit: "1Gi" } },
      initSteps: [step("one", { env: { B: "2" }, secretMounts: ["b"] }), step("two", { resources: {} })],
    })
    expect(stepsOf(id)).toEqual(["init:one Running 1"])
    await end(`${id}_one`, 0)
    expect(docker.calls).toEqual([`start ${id}_one`, `start ${id}_two`])
    await end(`${id}_two`, 0)
    expect(stepsOf(id)).toEqual(["init:one Succeeded 1", "init:two Succeeded 1", "start Succeeded 1"])
    const [one, two] = ["one", "two"].map((name) => docker.launches.get(`${id}_${name}`))
    expect(one).toMatchObject({ env: { A: "1", B: "2" }, mounts: [{ mountPath: "/b" }] })
    const { ports, securityContext, resources } = one.instance.template
    expect([ports, securityContext, resources]).toEqual([undefined, undefined, { memory: { limit: "1Gi" } }])
    expect([two.mounts.length, two.instance.template.resources]).toEqual([2, {}])
    expect([...docker.workloads.keys()]).toEqual([id])
    expect((await gather(runner.output(id, { initStep: "one" }, never)).done)[0]).toContain(`${id}_one`)
    cluster.forget(id)
    await time.pass()
    expect(docker.files.size).toBe(0)
  })

  it("are skipped if their file is there", async () => {
    docker.paths.add("/there")
    const runIf = (path) => ({ runIf: { type: "fileMissing", path } })
    const id = await placed({ initSteps: [step("one", runIf("/there")), step("two", runIf("/absent"))] })
    expect(stepsOf(id)).toEqual(["init:one Skipped 0", "init:two Running 1"])
  })

  it.each([
    ["OnFailure", 3],
    ["Never", 1],
  ])("fail the instance under %s after %i tries", async (restartPolicy, tries) => {
    const id = await placed({ initSteps: [step("one", { restartPolicy }), step("two")] })
    for (let tried = 0; tried < tries; tried++) {
      await end(`${id}_one`, 7)
      await time.pass(5000)
    }
    expect(inView(id).ending).toMatchObject({ reason: "InitStepFailed", message: expect.stringContaining("code 7") })
    expect(inView(id).steps).toMatchObject([{ status: "Failed", reason: "NonZeroExit", exitCode: 7, attempt: tries }])
    expect([starts(), docker.workloads.size]).toEqual([tries, 0])
  })

  it("are stopped at their timeout, which a restart of rune does not put off", async () => {
    const id = await placed({ initSteps: [step("one", { timeout: "1m" })] })
    await time.pass(40_000)
    await restartRune()
    await time.pass(19_999)
    expect(docker.calls).toEqual([`start ${id}_one`])
    await time.pass(1)
    expect([inView(id).steps[0].reason, inView(id).ending.reason, docker.workloads.size]).toEqual([
      "Timeout",
      "InitStepFailed",
      0,
    ])
  })

  it("are not run again after a restart of rune, even if the cluster never heard of them", async () => {
    cluster.hasLeader = false
    const id = await placed({ initSteps: [step("one"), step("two")] })
    await end(`${id}_one`, 0)
    await restartRune()
    await end(`${id}_two`, 0)
    expect(docker.calls).toEqual([`start ${id}_one`, `start ${id}_two`, `start ${id}`])
  })

  it("are stopped before their instance is reported as stopped", async () => {
    const id = await placed({ initSteps: [step("one")] })
    const stop = gate()
    docker.before.stop = stop.wait
    cluster.change(id, { stopRequested: true })
    await time.pass(1000)
    expect(inView(id).ending).toBeUndefined()
    stop.open()
    await time.pass()
    expect([inView(id).ending.status, docker.workloads.size, time.timers.size]).toEqual(["Stopped", 0, 0])
  })

  it("are stopped with rune dev", async () => {
    await placed({ initSteps: [step("one")] })
    await runner.stopWorkloads()
    expect(docker.workloads.size).toBe(0)
  })
})

describe("images", () => {
  const pulled = (digest) => Result.succeed({ digest, wasPulled: true, account: "Pulled." })

  it("cost a start no further report once the rollout has its digest", async () => {
    docker.before.prepare = () => pulled()
    boot()
    cluster.confirm(web({ imageDigest: digestOf("a") }))
    await time.pass(60_000)
    expect(cluster.reports.map(({ steps }) => steps?.map(({ stage }) => stage))).toEqual([["pull", "start"], undefined])
  })

  it("are run by the digest that the cluster settles on, and not before it has", async () => {
    const prepared = []
    docker.before.prepare = ({ imageDigest }) => prepared.push(imageDigest) && pulled(digestOf("a"))
    const answer = gate()
    cluster.intercept = answer.wait
    const id = await placed()
    expect([cluster.reports[0].imageDigest, starts()]).toEqual([digestOf("a"), 0])
    cluster.change(id, { imageDigest: digestOf("b") })
    answer.open()
    await time.pass()
    expect([prepared, docker.launches.get(id).instance.imageDigest]).toEqual([
      [undefined, digestOf("b")],
      digestOf("b"),
    ])
  })

  it("have a slow pull reported only a few times", async () => {
    docker.before.prepare = gate().wait
    docker.progressOf = () => `${time.now()} bytes`
    await placed()
    await time.pass(3_600_000)
    expect(cluster.reports.map(({ steps: [{ status }] }) => status)).toEqual(["Running", "Running", "Running"])
  })
})

describe("stopping", () => {
  const template = { drainSeconds: 7, stopGracePeriodSeconds: 30 }

  it("drains what was ready, and then gives it its grace", async () => {
    const id = await running(template)
    cluster.change(id, { stopRequested: true })
    await time.pass(6999)
    expect(docker.calls).toEqual([])
    await time.pass(1)
    expect([inView(id).ending.status, docker.graceMs]).toEqual(["Stopped", 30_000])
  })

  it("begins the drain only once every node has withdrawn it", async () => {
    const id = await running(template)
    let confirm = () => {}
    runner.close()
    boot({ withdraw: () => new Promise((resolve) => (confirm = resolve)) })
    cluster.confirm()
    await time.pass()
    cluster.change(id, { stopRequested: true })
    await time.pass(60_000)
    confirm()
    await time.pass(6999)
    expect(inView(id).ending).toBeUndefined()
    await time.pass(1)
    expect(inView(id).ending.status).toBe("Stopped")
  })

  it.each([
    ["never was ready", placed, {}, 30_000],
    ["must stop within a time", running, { stopWithinSeconds: 1 }, 1000],
  ])("does not drain what %s", async (_, begin, more, graceMs) => {
    const id = await begin(template)
    cluster.change(id, { stopRequested: true, ...more })
    await time.pass()
    expect([inView(id).ending.status, docker.graceMs]).toEqual(["Stopped", graceMs])
  })

  it("cuts a drain short for Ctrl-C", async () => {
    cluster.change(await running(template), { stopRequested: true })
    await time.pass(1)
    await runner.stopWorkloads()
    expect(docker.workloads.size).toBe(0)
  })

  it("warns once of a call that keeps failing", async () => {
    const id = await running()
    docker.before.stop = () => fault("Unavailable", "It is stuck.")
    cluster.change(id, { stopRequested: true })
    await time.pass(600_000)
    expect(warnings).toEqual([`Instance ${inView(id).name} is held up: It is stuck.`])
  })
})

it.each([
  ["Always", 0, 1],
  ["OnFailure", 0, 0],
  ["OnFailure", 1, 1],
  ["Never", 1, 0],
])("without a leader, %s and exit code %i restart in place %i times", async (restartPolicy, code, expected) => {
  const id = await running({ restartPolicy })
  cluster.hasLeader = false
  docker.exit(id, { code })
  await time.pass(60_000)
  expect(starts()).toBe(expected)
})
