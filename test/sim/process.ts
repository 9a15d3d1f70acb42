const WALL_CLOCK_START = Date.UTC(2030, 0, 1)

/** One run of `rune` on a host. Nothing of it runs while it is paused, or ever again once it is killed. */
export class Process {
  isAlive = true
  #held = undefined

  /** `afterSoon` follows each task that was asked for with `soon`, which is where Raft acts. */
  constructor(world, host, afterSoon) {
    const startedAt = world.now
    this.world = world
    this.time = {
      now: () => WALL_CLOCK_START + world.now + host.clockErrorMs,
      monotonic: () => world.now - startedAt,
      after: (ms, task) => {
        let isCancelled = false
        // As with Node's timers, no delay is shorter than a millisecond.
        const cancel = world.after(Math.max(1, ms), () => this.run(() => isCancelled || task()))
        return () => {
          isCancelled = true
          cancel()
        }
      },
      soon: (task) => {
        const observed = () => {
          task()
          afterSoon()
        }
        world.after(0, () => this.run(observed))
      },
    }
  }

  get isRunning() {
    return this.isAlive && !this.#held
  }

  run(task) {
    if (this.#held) this.#held.push(task)
    else if (this.isAlive) task()
  }

  sleep(ms) {
    return new Promise((resolve) => this.time.after(ms, resolve))
  }

  pause() {
    this.#held ??= []
  }

  resume() {
    for (const task of this.#held ?? []) this.world.after(0, () => this.run(task))
    this.#held = undefined
  }

  kill() {
    this.isAlive = false
  }
}
