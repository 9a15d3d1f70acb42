export const CALM = { loss: 0, duplication: 0, straggling: 0, maxDelayMs: 2 }

export const MAX_STRAGGLE_MS = 800

/** Carries messages between hosts, as badly as its weather and its cuts say. */
export class Network {
  weather = CALM
  #cuts = new Set()

  constructor(world) {
    this.world = world
  }

  /** Loses what goes from one host to another while `isCut` holds. Returns a function that mends it. */
  cut(isCut) {
    this.#cuts.add(isCut)
    return () => this.#cuts.delete(isCut)
  }

  heal() {
    this.#cuts.clear()
    this.weather = CALM
  }

  send(from, to, bytes, deliver) {
    const { world } = this
    const { loss, duplication, straggling, maxDelayMs } = this.weather
    world.witness(bytes)
    if (world.chance(loss)) return
    const arrive = () => {
      for (const isCut of this.#cuts) if (isCut(from, to)) return
      deliver()
    }
    for (let copies = world.chance(duplication) ? 2 : 1; copies > 0; copies--)
      world.after(world.between(1, world.chance(straggling) ? MAX_STRAGGLE_MS : maxDelayMs), arrive)
  }
}
