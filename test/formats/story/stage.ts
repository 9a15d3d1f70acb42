import * as Result from "effect/Result"
import { DECIDERS, senderOf } from "../../../domain/commands.ts"
import { decoder, explain } from "../../../domain/core/decode.ts"
import { StorageWorld } from "../../domain/volume-support.ts"

export const hex = (digit) => digit.repeat(64)

/** A world in which commands are given by name, and must be accepted. */
export class Stage extends StorageWorld {
  /** Its sender is the admin, the system or the node `n1`, as the command needs, unless `by` says otherwise. */
  do(type, fields = {}, by?) {
    const decider = DECIDERS.get(type)
    const actor = by ?? { user: "user:admin", system: "system:story", node: "node:n1" }[senderOf(decider)]
    const command = Result.getOrThrowWith(
      decoder(decider.schema)({ type, ...fields }),
      (problems) => new Error(`${type}: ${problems.map(explain).join("; ")}`),
    )
    const { index, refusal } = this.send(actor, command)
    if (refusal) throw new Error(`${type}: ${refusal.message}`)
    return index
  }

  /** Leaves one resource that was created and then updated, and deletes another. */
  lifeOf(noun, spec, change) {
    this.do(`Apply${noun}`, { spec })
    this.do(`Apply${noun}`, { spec: { ...spec, ...change } })
    this.do(`Apply${noun}`, { spec: { ...spec, name: "brief" } })
    this.do(`Delete${noun}`, { name: "brief" })
  }

  /** A row of the default namespace. */
  row(table, name) {
    return this.state[table].get(`default/${name}`)
  }

  report({ id, generation, nodeId }, news) {
    this.do("ReportInstance", { id, generation, ...news }, `node:${nodeId}`)
  }

  /** Time passes while nodes do all that they are asked, but the image `app:bad` crashes at its start. */
  run(seconds = 10) {
    for (let left = seconds; left > 0; left--) {
      for (const [node, command] of this.duties()) this.send(`node:${node}`, command)
      for (const one of this.chores())
        if (one.template.image === "app:bad" && !one.stopRequested) this.end(one)
        else this.obey(one)
      this.wait(1_000)
    }
  }
}
