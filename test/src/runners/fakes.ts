import { setImmediate as settle } from "node:timers/promises"
import * as Result from "effect/Result"

export class FakeTime {
  timers = new Set()
  private at = 0
  now = () => this.at
  monotonic = () => this.at
  soon = (task) => void this.after(0, task)
  after = (delayMs, task) => {
    const timer = { at: this.at + Math.max(0, delayMs), task }
    this.timers.add(timer)
    return () => void this.timers.delete(timer)
  }

  /** Runs all that falls due in that time, and all that follows from it. */
  async pass(ms = 0) {
    const end = this.at + ms
    for (;;) {
      await settle()
      const [next] = [...this.timers].filter(({ at }) => at <= end).sort((a, b) => a.at - b.at)
      this.at = next?.at ?? end
      if (!next) return
      this.timers.delete(next)
      next.task()
    }
  }
}

export const fault = (reason, message = "It failed.") => Result.fail({ reason, message })

export class FakeRuntime {
  workloads = new Map()
  files = new Set()
  /** As "start I1", for the calls that change something. */
  calls = []
  releases = 0
  /** By call name. It may delay the call, or give an answer in its place. */
  before = {}
  /** By path, what a probe sees. */
  answers = {}
  paths = new Set()
  launches = new Map()
  graceMs
  watcher
  private busy = new Set()
  private pids = 0

  watch(watcher) {
    this.watcher = watcher
    return () => {
      this.watcher = undefined
    }
  }

  sync() {
    this.watcher.available([...this.workloads.keys(), ...this.files])
  }

  run(id, localRestarts = 0) {
    const whereabouts = { pid: ++this.pids, ip: "127.0.0.1", endpoints: [], ...(localRestarts && { localRestarts }) }
    this.workloads.set(id, { state: "running", whereabouts })
    return this.workloads.get(id)
  }

  exit(id, exit = { code: 1 }) {
    this.workloads.set(id, { state: "ended", exit })
    this.watcher.changed(id)
  }

  prepare = async (instance) => (await this.before.prepare?.(instance)) ?? Result.void
  inspect = (id) => this.call("inspect", id, () => this.workloads.get(id))
  stop = (id, graceMs) =>
    this.call("stop", id, () => {
      this.graceMs = graceMs
      this.exit(id, { code: 143 })
    })
  forget = (id) => this.call("forget", id, () => void this.files.delete(id))
  sees = async (_instance, _supplies, path) => Result.succeed(this.paths.has(path))
  probe = async (_, probe) => this.answers[probe.path]()
  start = (instance, launch) =>
    this.call("start", instance.id, () => {
      const { id } = instance
      const { localRestarts } = launch
      this.launches.set(id, { ...launch, instance })
      if (this.workloads.has(id)) throw new Error(`${id} was started twice`)
      return this.run(id, localRestarts)
    })
  remove = (id) =>
    this.call("remove", id, () => {
      if (this.workloads.get(id)?.state === "running") throw new Error(`${id} was removed while running`)
      this.workloads.delete(id)
      this.files.add(id)
    })
  release = async () => Result.succeed(void this.releases++)

  async *output(id, query) {
    yield [{ stream: "stdout", text: `${id} ${JSON.stringify(query)}` }]
  }

  private async call(name, id, act) {
    if (this.busy.has(id)) throw new Error(`${name} overlaps another call for ${id}`)
    this.busy.add(id)
    if (name !== "inspect") this.calls.push(`${name} ${id}`)
    const answer = (await this.before[name]?.(id)) ?? Result.succeed(act())
    this.busy.delete(id)
    return answer
  }
}

/** Holds up whoever waits on it, until it is opened. */
export function gate() {
  let open: (answer?: unknown) => void
  const opened = new Promise((resolve) => {
    open = resolve
  })
  return { wait: () => opened, open }
}
