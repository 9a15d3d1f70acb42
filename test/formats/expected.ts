import { fileURLToPath } from "node:url"
import { everyRow } from "../../domain/state.ts"
import { encodeBatch } from "../../src/engine/batch.ts"
import { Ledger } from "../../src/engine/ledger.ts"

/** Has a folder for each format, with a server's `data`, and the `entries.txt` and `state.jsonl` that it must give. */
export const WRITTEN = fileURLToPath(new URL("written", import.meta.url))

export const MEMBER = "n1-1"
export const NO_PEERS = { send() {}, listen: () => () => {} }

/** A line for each entry, with the hash of the state after it. That holds each reducer to what it did. */
export function entryLines(entries) {
  const ledger = new Ledger()
  return entries.map((entry) => {
    const { stateHash } = ledger.apply(encodeBatch([entry], ledger.edition.chainHash)).edition
    return [entry.index, stateHash, `${entry.command.type}:`, ...new Set(entry.events.map(({ type }) => type))].join(
      " ",
    )
  })
}

export const rowLines = (state) => Array.from(everyRow(state), ({ kind, after }) => JSON.stringify([kind, after]))
