import { isDeepStrictEqual } from "node:util"
import * as Result from "effect/Result"
import { keyOf } from "../../../domain/core/envelope.ts"

/** Holds what clients are told against the committed log. */
export class AnswerCheck {
  #commands = new Map()
  #entries = new Map()
  #disowned = new Set()
  #acknowledged = 0

  constructor(world, log) {
    this.world = world
    this.log = log
    log.entryListeners.push((entry, before) => this.#committed(entry, before))
  }

  /** Returns a function to call with the answer to this attempt. */
  sending({ id, command, once, dryRun }) {
    const { world, log } = this
    const known = log.state.index
    this.#commands.set(id, command)
    this.#acknowledged = once?.acknowledged ?? this.#acknowledged
    if (dryRun) this.disown(id)
    return (answer) => {
      if (Result.isFailure(answer)) return world.count(`answered ${answer.failure.fate}`)
      const { index, refusal } = answer.success
      if (dryRun) return this.#checkSeen("a dry run", known, index)
      // The session has moved on without this attempt, and so given up its receipt.
      if (once?.sequence <= this.#acknowledged && refusal?.reason === "Conflict") return
      const entry = this.#entries.get(id)
      if (entry?.index !== index || !isDeepStrictEqual(entry.refusal, refusal))
        world.fail(
          "exactly once",
          `${command.type} was answered with entry ${index}, and the log has it at ${entry?.index}`,
        )
      if (index <= known) world.count("repeat answered from a receipt")
    }
  }

  /** Every attempt was answered as not applied, and there will be no other. */
  disown(id) {
    this.#disowned.add(id)
    this.#checkAbsent(id)
  }

  /** Returns a function to call with the state that was read. */
  reading(host) {
    const known = this.log.state.index
    return ({ index }) => this.#checkSeen(`a read on ${host.id}`, known, index)
  }

  #checkSeen(what, known, index) {
    if (index < known) this.world.fail("fresh reads", `${what} saw entry ${index}, after ${known} had committed`)
    if (index > this.log.state.index) this.world.fail("fresh reads", `${what} saw entry ${index} before it committed`)
  }

  #checkAbsent(id) {
    const entry = this.#entries.get(id)
    if (entry && this.#disowned.has(id))
      this.world.fail("exactly once", `entry ${entry.index} is a command that was answered as not applied`)
  }

  #committed(entry, before) {
    const { world } = this
    const earlier = this.#entries.get(entry.id)
    if (earlier) world.fail("exactly once", `entries ${earlier.index} and ${entry.index} are the same command`)
    this.#entries.set(entry.id, entry)
    this.#checkAbsent(entry.id)
    const command = this.#commands.get(entry.id)
    if (command?.ifGeneration === undefined) return
    const holds = before.services.get(keyOf(command))?.generation === command.ifGeneration
    if (!holds) world.count("conditional write overtaken")
    if (!holds && !entry.refusal) world.fail("conditional writes", `entry ${entry.index} ignores its condition`)
  }
}
