import * as Result from "effect/Result"
import { collect } from "../support/collect.ts"

export const bytes = (text) => new TextEncoder().encode(text)
export const text = (data) => new TextDecoder().decode(data)
export const voters = (...ids) => ids.map((id) => ({ id, role: "voter" }))
export const reasonOf = (result) => (Result.isFailure(result) ? result.failure.reason : "ok")

export async function* streamOf(chunks) {
  yield* chunks
}

/** A state machine whose state is the list of all data applied, and whose snapshot has a chunk for each. */
export class ListMachine {
  items = []
  records = []
  statuses = []
  restores = 0
  failure = undefined

  get texts() {
    return this.items.map(text)
  }

  apply(record) {
    this.records.push(record)
    if (record.kind === "data") this.items.push(record.data)
  }

  async restore(chunks) {
    this.items = await collect(chunks)
    this.restores++
  }

  changed(status) {
    this.statuses.push(status)
  }

  failed(error) {
    this.failure = error
  }
}
