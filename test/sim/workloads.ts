import * as Result from "effect/Result"

const MAX_CALL_MS = 30

/** What runs on one host. Workloads outlive `rune`, as containers do, and end with the host's power. */
export class Workloads {
  #held = new Map()
  #notify = () => {}

  constructor(world, onStart) {
    this.world = world
    this.onStart = onStart
  }

  get running() {
    return [...this.#held.values()].filter(({ workload }) => workload.state === "running").map((held) => held.instance)
  }

  end(id, exit) {
    const held = this.#held.get(id)
    if (held?.workload.state !== "running") return
    held.workload = { state: "ended", exit }
    this.#notify(id)
  }

  /** A `Runtime` for one process. A call takes effect a while before it answers, so a crash can come between. */
  runtime(process) {
    const pause = () => process.sleep(this.world.between(1, MAX_CALL_MS))
    const call =
      (act) =>
      async (...inputs) => {
        await pause()
        const value = act(...inputs)
        await pause()
        return Result.succeed(value)
      }
    const nothing = async () => Result.void
    return {
      watch: (watcher) => {
        this.#notify = (id) => process.time.after(1, () => watcher.changed(id))
        process.time.after(1, () => watcher.available([...this.#held.keys()]))
        return () => {}
      },
      prepare: nothing,
      start: call((instance, { localRestarts }) => this.#start(instance, localRestarts)),
      inspect: call((id) => this.#held.get(id)?.workload),
      stop: call((id) => this.end(id, { code: 0 })),
      remove: call((id) => void (this.#held.get(id)?.workload.state === "running" || this.#held.delete(id))),
      forget: nothing,
      release: nothing,
    }
  }

  #start(instance, localRestarts) {
    this.onStart(instance)
    if (localRestarts > 0) this.world.count("workload restarted in place")
    const whereabouts = { containerId: this.world.id(), ip: "10.0.0.1", endpoints: [] }
    const workload = { state: "running", whereabouts: localRestarts ? { ...whereabouts, localRestarts } : whereabouts }
    this.#held.set(instance.id, { instance, workload })
    return workload
  }
}
