import { setImmediate as nextTurn } from "node:timers/promises"
import { crc32 } from "node:zlib"
import { seeded } from "../support/seeded.ts"

/** The name of a failure that no check foresaw: an exception, or a server that stopped itself. */
export const CRASH = "crash"

const MAX_TASKS_PER_INSTANT = 100_000
const RESOLVED = Promise.resolve()

/** Simulated time and chance, and the record of one run. Nothing else may decide what happens next. */
export class World {
  now = 0
  /** A checksum of every message and note, with its time. */
  trace = 0
  notes = []
  counts = {}
  failure = undefined
  /** The next to run is last. */
  #tasks = []
  #ids = 0

  constructor(seed) {
    this.random = seeded(seed)
  }

  chance = (probability) => this.random() < probability
  between = (low, high) => low + Math.floor(this.random() * (high - low + 1))
  pick = (items) => items[this.between(0, items.length - 1)]
  id = () => String(++this.#ids).padStart(26, "0")

  shuffled(items) {
    const left = [...items]
    return items.map(() => left.splice(this.between(0, left.length - 1), 1)[0])
  }

  after(ms, run) {
    const task = { at: this.now + Math.max(0, Math.ceil(ms)), run }
    const tasks = this.#tasks
    let place = tasks.length
    for (; place > 0 && tasks[place - 1].at <= task.at; place--) tasks[place] = tasks[place - 1]
    tasks[place] = task
    return () => {
      task.run = undefined
    }
  }

  sleep(ms) {
    return new Promise((resolve) => this.after(ms, resolve))
  }

  /** Gives nothing if the promise takes longer, as one of a crashed process does. */
  within(ms, promise) {
    return new Promise((resolve) => {
      const cancel = this.after(ms, resolve)
      promise.then(resolve).then(cancel)
    })
  }

  witness(bytes) {
    this.trace = crc32(bytes, (this.trace ^ this.now) >>> 0)
  }

  note(text) {
    this.witness(text)
    this.notes.push(`${(this.now / 1000).toFixed(3).padStart(8)}  ${text}`)
  }

  count(path) {
    this.counts[path] = (this.counts[path] ?? 0) + 1
  }

  /** Ends the run. It does not throw, because the code under test might catch that. */
  fail(check, message) {
    this.failure ??= { check, message, at: this.now }
  }

  async run(script) {
    const crash = (error) => this.fail(CRASH, error?.stack ?? String(error))
    let isOver = false
    process.on("unhandledRejection", crash)
    script()
      .catch(crash)
      .then(() => {
        isOver = true
      })
    await this.#runTasks(() => isOver, crash)
    // Node reports unhandled rejections only between turns of its own loop.
    await nextTurn()
    process.off("unhandledRejection", crash)
  }

  #runTasks(isOver, crash) {
    return new Promise((resolve) => {
      let tasksThisInstant = 0
      // A tick that is queued from a microtask runs once every microtask has, at a fraction of a turn's cost.
      const stepWhenSettled = () => process.nextTick(step)
      const step = () => {
        if (isOver() || this.failure) return resolve()
        try {
          const { at, run } = this.#tasks.pop()
          tasksThisInstant = at === this.now ? tasksThisInstant + 1 : 0
          if (tasksThisInstant > MAX_TASKS_PER_INSTANT) this.fail("liveness", "a loop spins without letting time pass")
          this.now = at
          run?.()
        } catch (error) {
          crash(error)
        }
        RESOLVED.then(stepWhenSettled)
      }
      RESOLVED.then(stepWhenSettled)
    })
  }
}
