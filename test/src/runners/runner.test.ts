import * as Result from "effect/Result"
import * as Schema from "effect/Schema"
import * as fc from "fast-check"
import { beforeEach, describe, expect, it } from "vitest"
import { Ending, Step } from "../../../domain/instance/model.ts"
import { MAX_STARTS } from "../../../src/runners/runner.ts"
import {
  availability,
  boot,
  cluster,
  docker,
  inView,
  placed,
  reset,
  runner,
  running,
  started,
  starts,
  time,
  web,
  whereaboutsOf,
} from "./fake-node.ts"
import { fault, gate } from "./fakes.ts"
import { gather, never, refused, unanswered } from "./support.ts"

beforeEach(reset)

describe("starting", () => {
  it("reports whereabouts at once, readiness after 500 ms, and then nothing", async () => {
    const id = await placed()
    await time.pass(499)
    expect(cluster.reports).toEqual([{ id, whereabouts: whereaboutsOf(id), ready: false, steps: [started] }])
    await time.pass(1)
    expect(inView(id).ready).toBe(true)
    cluster.confirm()
    docker.sync()
    await time.pass(60_000)
    expect(cluster.reports).toHaveLength(2)
    expect(docker.calls).toEqual([`start ${id}`])
    expect(time.timers.size).toBe(0)
  })

  it("never calls an instance ready that ended sooner", async () => {
    const id = await placed()
    await time.pass(499)
    docker.exit(id)
    await time.pass(1000)
    expect(cluster.reports.some(({ ready }) => ready)).toBe(false)
  })

  it("does nothing before the first update", async () => {
    docker.run("stray")
    boot()
    docker.exit("stray")
    await time.pass(60_000)
    expect([docker.calls, docker.releases, cluster.reports]).toEqual([[], 0, []])
  })

  it("starts a bounded number at a time, and skips one that was stopped in the queue", async () => {
    const slow = gate()
    docker.before.start = slow.wait
    boot()
    const instances = Array.from({ length: 20 }, () => web())
    cluster.confirm(...instances)
    await time.pass()
    expect(starts()).toBe(MAX_STARTS)
    cluster.change(instances[19].id, { stopRequested: true })
    slow.open()
    await time.pass()
    expect(starts()).toBe(19)
    expect(inView(instances[19].id).ending).toEqual({ status: "Stopped" })
  })

  it("stops without waiting for a pull", async () => {
    const pull = gate()
    docker.before.prepare = pull.wait
    const id = await placed()
    cluster.change(id, { stopRequested: true })
    await time.pass()
    expect(inView(id).ending).toEqual({ status: "Stopped" })
    pull.open()
    await time.pass()
    expect(docker.calls).toEqual([])
  })

  it.each([
    ["prepare", "ImageUnreachable"],
    ["start", "LaunchFailed"],
  ])("reports a failed %s once, in text that the log takes", async (call, reason) => {
    docker.before[call] = () => fault(reason, `a\0b\n${"x".repeat(1019)}😀`)
    const id = await placed()
    await time.pass(60_000)
    const failure = { status: "Failed", message: expect.any(String) }
    expect(cluster.reports).toMatchObject([{ id, ending: { ...failure, reason }, steps: [failure] }])
    expect(Schema.is(Step)(cluster.reports[0].steps[0])).toBe(true)
    expect(Schema.is(Ending)(inView(id).ending)).toBe(true)
  })
})

describe("ending", () => {
  it.each([
    [{ code: 0 }, { status: "Exited", reason: "Exited", exitCode: 0, message: "Exited with code 0." }],
    [{ code: 3 }, { status: "Failed", reason: "Exited", exitCode: 3, message: "Exited with code 3." }],
    [
      { code: 137, signal: "SIGKILL" },
      { status: "Failed", reason: "Exited", exitCode: 137, message: "Killed by SIGKILL (exit code 137)." },
    ],
    [
      { code: 137, outOfMemory: true },
      { status: "Failed", reason: "OutOfMemory", exitCode: 137, message: "Ran out of memory (exit code 137)." },
    ],
    [{}, { status: "Failed", reason: "Exited", message: expect.stringContaining("unknown exit code") }],
  ])("reports %j before it removes anything", async (exit, ending) => {
    const id = await running()
    const answer = gate()
    cluster.intercept = answer.wait
    docker.exit(id, exit)
    await time.pass()
    expect([cluster.reports, docker.calls]).toEqual([[{ id, ending }], []])
    answer.open()
    await time.pass()
    expect(docker.calls).toEqual([`remove ${id}`])
  })

  it("reports a stop only after the removal", async () => {
    const id = await running()
    const removal = gate()
    docker.before.remove = removal.wait
    cluster.change(id, { stopRequested: true })
    await time.pass(60_000)
    expect([docker.calls, cluster.reports]).toEqual([[`stop ${id}`, `remove ${id}`], []])
    removal.open()
    await time.pass()
    expect(cluster.reports).toEqual([{ id, ending: { status: "Stopped" } }])
  })

  it.each([true, false])("fails a workload that is gone, and never starts it again (leader: %s)", async (hasLeader) => {
    const id = await running()
    cluster.hasLeader = hasLeader
    docker.workloads.clear()
    docker.watcher.changed(id)
    await time.pass(60_000)
    cluster.hasLeader = true
    await time.pass(5000)
    expect(inView(id).ending).toMatchObject({ status: "Failed", message: expect.stringContaining("gone") })
    expect(docker.calls).toEqual([])
  })

  it("removes the workload of an ended instance, and its files once it is forgotten", async () => {
    const id = await running()
    const releases = docker.releases
    cluster.change(id, { ending: { status: "Failed", reason: "NodeLost" } })
    await time.pass()
    expect([docker.calls, docker.releases]).toEqual([[`stop ${id}`, `remove ${id}`], releases])
    cluster.forget(id)
    await time.pass()
    expect([docker.files.size, docker.releases, cluster.reports]).toEqual([0, releases + 1, []])
  })
})

describe("after rune restarts", () => {
  it("adopts a ready workload without a word", async () => {
    await running()
    runner.close()
    boot()
    cluster.confirm()
    await time.pass(60_000)
    expect([docker.calls, cluster.reports]).toEqual([[], []])
  })

  it("reports one whose start it had not reported, and redoes one whose start was cut short", async () => {
    const [started, halfway] = [web(), web()]
    docker.run(started.id)
    docker.workloads.set(halfway.id, { state: "unstarted" })
    boot()
    cluster.confirm(started, halfway)
    await time.pass(500)
    expect(docker.calls).toEqual([`remove ${halfway.id}`, `start ${halfway.id}`])
    expect([inView(started.id).ready, inView(halfway.id).ready]).toEqual([true, true])
  })

  it("fails what a reboot took, but only once the runtime has been heard", async () => {
    const id = await running()
    runner.close()
    docker.workloads.clear()
    boot({ synced: false })
    cluster.confirm()
    await time.pass(60_000)
    expect(cluster.reports).toEqual([])
    docker.sync()
    await time.pass()
    expect([inView(id).ending.status, docker.calls]).toEqual(["Failed", []])
  })

  it("keeps unknown workloads and files until the cluster is confirmed", async () => {
    docker.run("unknown")
    docker.files.add("old")
    cluster.keepUnknown = true
    boot()
    cluster.confirm()
    await time.pass(60_000)
    expect(docker.calls).toEqual([])
    cluster.keepUnknown = false
    cluster.confirm()
    await time.pass()
    expect([docker.workloads.size, docker.files.size]).toEqual([0, 0])
  })

  it("tells a restored cluster what the old one had heard", async () => {
    const id = await running()
    docker.exit(id)
    await time.pass()
    cluster.epoch = "second"
    cluster.confirm({ ...inView(id), ending: undefined, revision: 1 })
    await time.pass()
    expect([inView(id).ending.exitCode, starts()]).toEqual([1, 0])
  })
})

describe("reports", () => {
  it.each([unanswered("unknown"), refused("Overloaded")])("are retried with backoff: %#", async (answer) => {
    cluster.intercept = () => answer
    const id = await placed()
    await time.pass(60_000)
    expect(cluster.reports).toHaveLength(18)
    cluster.intercept = () => undefined
    await time.pass(5000)
    expect(inView(id)).toMatchObject({ whereabouts: whereaboutsOf(id), ready: true })
  })

  it("go one at a time", async () => {
    const answer = gate()
    cluster.intercept = answer.wait
    const id = await placed()
    docker.exit(id)
    await time.pass(1000)
    expect(cluster.reports).toHaveLength(1)
    answer.open()
    await time.pass()
    expect(cluster.reports.map(({ ending }) => ending?.status)).toEqual([undefined, "Failed"])
  })

  it("are not repeated while the view lags behind the answer", async () => {
    cluster.intercept = () => Result.succeed({ index: 100, impacts: [] })
    await placed()
    await time.pass(60_000)
    expect(cluster.reports.map(({ ready }) => ready)).toEqual([false, true])
  })

  it("are put right when a delayed one lands late", async () => {
    const id = await running()
    cluster.change(id, { ready: false })
    await time.pass()
    expect(inView(id).ready).toBe(true)
  })

  it("end with a refusal as stale, which alone stops nothing", async () => {
    cluster.intercept = () => refused("Conflict")
    const id = await placed()
    await time.pass(60_000)
    expect([cluster.reports.length, docker.calls]).toEqual([1, [`start ${id}`]])
  })
})

describe("without a leader", () => {
  it("restarts in place with backoff, and reports the count later", async () => {
    const id = await running()
    cluster.hasLeader = false
    for (const [restart, delayMs] of [0, 1000, 2000].entries()) {
      docker.exit(id)
      if (delayMs > 0) {
        await time.pass(delayMs - 1)
        expect(starts()).toBe(restart)
      }
      await time.pass(Math.sign(delayMs))
      expect(starts()).toBe(restart + 1)
    }
    await time.pass(10_000)
    docker.exit(id)
    await time.pass()
    expect(starts()).toBe(4)
    cluster.hasLeader = true
    await time.pass(5000)
    expect(inView(id)).toMatchObject({ ready: true, whereabouts: { ...whereaboutsOf(id), localRestarts: 4 } })
    expect(cluster.reports.some(({ ending }) => ending)).toBe(false)
  })

  it("reports the ending if a leader returns during the backoff", async () => {
    const id = await running()
    cluster.hasLeader = false
    docker.exit(id)
    await time.pass()
    docker.exit(id, { code: 7 })
    await time.pass()
    cluster.hasLeader = true
    await time.pass(500)
    expect(inView(id)).toMatchObject({ ending: { exitCode: 7 }, whereabouts: { localRestarts: 1 } })
    expect(starts()).toBe(1)
  })

  it("backs off when the restart itself fails", async () => {
    const id = await running()
    cluster.hasLeader = false
    docker.before.start = () => fault("LaunchFailed")
    docker.exit(id)
    await time.pass(7000)
    expect(starts()).toBe(4)
  })

  it.each([
    ["not-applied", false, 1],
    ["not-applied", true, 1],
    ["unknown", false, 1],
    ["unknown", true, 0],
  ])("after an ending whose fate is %s, with atMostOne %s, restarts %i times", async (fate, atMostOne, expected) => {
    const id = await running({ atMostOne })
    cluster.intercept = () => {
      cluster.hasLeader = false
      return unanswered(cluster.reports.length === 1 ? fate : "not-applied")
    }
    docker.exit(id)
    await time.pass(60_000)
    expect(starts()).toBe(expected)
  })

  it("does not restart an atMostOne instance whose ending an earlier rune may have reported", async () => {
    const id = await running({ atMostOne: true })
    docker.workloads.set(id, { state: "ended", exit: { code: 1 } })
    runner.close()
    boot()
    cluster.confirm()
    cluster.hasLeader = false
    await time.pass(60_000)
    expect(starts()).toBe(0)
  })
})

describe("during an outage of the runtime", () => {
  it("says so once, fails nothing, and catches up afterwards", async () => {
    const id = await running()
    docker.watcher.unavailable("no engine")
    docker.watcher.unavailable("no engine")
    const added = cluster.put(web())
    await time.pass(60_000)
    expect([docker.calls, cluster.reports]).toEqual([[], []])
    docker.sync()
    await time.pass(500)
    expect([inView(id).ready, inView(added).ready, docker.calls]).toEqual([true, true, [`start ${added}`]])
    expect(availability).toEqual([{}, { container: "no engine" }, {}])
  })

  it("does not repeat a start whose answer was lost", async () => {
    docker.before.start = (id) => docker.run(id) && fault("Unavailable")
    const id = await placed()
    await time.pass(500)
    expect([inView(id).ready, starts()]).toEqual([true, 1])
  })

  it("reports a stop only of what it cannot have started", async () => {
    const id = await running()
    docker.watcher.unavailable("no engine")
    cluster.change(id, { stopRequested: true })
    const added = cluster.put(web({ stopRequested: true }))
    await time.pass(60_000)
    expect(cluster.reports).toEqual([{ id: added, ending: { status: "Stopped" } }])
  })
})

describe("leaving", () => {
  it("close leaves workloads running, and no timer", async () => {
    const id = await placed()
    runner.close()
    await time.pass()
    expect([docker.calls, time.timers.size, docker.watcher]).toEqual([[`start ${id}`], 0, undefined])
  })

  it("stopWorkloads stops everything, and leaves the replacements alone", async () => {
    cluster.keepUnknown = true
    docker.run("unknown")
    const id = await running()
    cluster.intercept = () => void cluster.put(web())
    await runner.stopWorkloads()
    await time.pass(60_000)
    expect([docker.workloads.size, starts()]).toEqual([0, 0])
    expect(cluster.reports).toEqual([{ id, ending: { status: "Stopped" } }])
    expect(docker.releases).toBe(1)
  })

  it("stopWorkloads returns without a leader or an engine", async () => {
    await running()
    cluster.hasLeader = false
    await runner.stopWorkloads()
    expect(docker.workloads.size).toBe(0)
    docker.watcher.unavailable("no engine")
    await runner.stopWorkloads()
  })
})

describe("output", () => {
  it("is followed from the first line of an instance that is assigned and started later", async () => {
    const pull = gate()
    docker.before.prepare = pull.wait
    boot()
    cluster.confirm()
    const instance = web()
    const reader = gather(runner.output(instance.id, { follow: true, tail: 0 }, never))
    await time.pass(1000)
    cluster.put(instance)
    await time.pass(60_000)
    expect(reader.lines).toEqual([])
    pull.open()
    expect(await reader.done).toEqual([`${instance.id} {"follow":true}`])
  })

  it("ends for an instance that never comes, and for a reader that leaves", async () => {
    docker.before.prepare = gate().wait
    const id = await placed()
    const leaving = new AbortController()
    const readers = [
      runner.output("../x", { follow: true }, never),
      runner.output(id, { follow: true }, leaving.signal),
    ]
    const done = Promise.all(readers.map((batches) => gather(batches).done))
    await time.pass(10_000)
    leaving.abort()
    expect(await done).toEqual([[], []])
  })

  it("is served before any view has come", async () => {
    docker.files.add("old")
    boot()
    expect(await gather(runner.output("old", { tail: 3 }, never)).done).toEqual(['old {"tail":3}'])
  })
})

it("converges after any run of mishaps, and never runs an atMostOne instance past its ending", async () => {
  const mishaps = {
    place: () => cluster.hasLeader && cluster.put(web({}, { atMostOne: cluster.instances.size % 2 === 0 })),
    stop: (id) => id && cluster.hasLeader && cluster.change(id, { stopRequested: true }),
    forget: (id) => inView(id)?.ending && cluster.hasLeader && cluster.forget(id),
    crash: (id) => docker.workloads.has(id) && docker.exit(id),
    vanish: (id) => docker.workloads.delete(id) && docker.watcher.changed(id),
    outage: () => docker.watcher.unavailable("no engine"),
    resync: () => docker.sync(),
    toggleLeader: () => {
      cluster.hasLeader = !cluster.hasLeader
    },
    loseAnswers: () => {
      cluster.intercept = ({ type, generation, id, ...report }) => {
        if (inView(id) && !inView(id).ending) cluster.hear(id, report)
        return unanswered("unknown")
      }
    },
    restart: () => {
      runner.close()
      boot()
      cluster.confirm()
    },
  }
  const step = fc.tuple(fc.constantFrom(...Object.keys(mishaps)), fc.nat(), fc.constantFrom(0, 300, 3000))
  const property = fc.asyncProperty(fc.array(step, { maxLength: 40, size: "max" }), async (steps) => {
    reset()
    await placed()
    const isRunning = (id) => docker.workloads.get(id)?.state === "running"
    for (const [mishap, pick, ms] of steps) {
      mishaps[mishap]([...cluster.instances.keys()][pick % cluster.instances.size])
      await time.pass(ms)
      for (const { id, ending, template } of cluster.instances.values())
        if (ending && template.atMostOne) expect(isRunning(id)).toBe(false)
    }
    cluster.hasLeader = true
    cluster.intercept = () => undefined
    docker.sync()
    await time.pass(70_000)
    const live = [...cluster.instances.values()].filter(({ ending }) => !ending)
    expect([...docker.workloads.keys()].sort()).toEqual(live.map(({ id }) => id).sort())
    for (const one of live)
      expect(one).toMatchObject({ ready: true, stopRequested: false, whereabouts: whereaboutsOf(one.id) })
    expect([...docker.files].filter((id) => !inView(id))).toEqual([])
    expect(time.timers.size).toBe(0)
  })
  await fc.assert(property, { numRuns: 500 })
})
