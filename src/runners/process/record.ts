import { readFileSync, renameSync, writeFileSync } from "node:fs"
import * as Option from "effect/Option"
import * as Schema from "effect/Schema"
import { Whereabouts } from "../../../domain/instance/model.ts"
import { Template } from "../../../domain/instance/template.ts"

export const RECORD_FILE = "process.json"

const ProcessId = Schema.Struct({ pid: Schema.Int.check(Schema.isGreaterThan(1)), startTime: Schema.String })

/** Written before the spawn without a leader, after it with one, and again with the exit. */
const ProcessRecord = Schema.Struct({
  whereabouts: Whereabouts,
  stopSignal: Template.fields.stopSignal,
  leader: Schema.optionalKey(ProcessId),
  /** The leader's parent, if it has one that keeps its exit code. */
  witness: Schema.optionalKey(ProcessId),
  exit: Schema.optionalKey(
    Schema.Struct({
      code: Schema.optionalKey(Schema.Int),
      signal: Schema.optionalKey(Schema.String),
      outOfMemory: Schema.optionalKey(Schema.Boolean),
    }),
  ),
})
export type ProcessRecord = typeof ProcessRecord.Type

const decode = Schema.decodeUnknownOption(Schema.fromJsonString(ProcessRecord))

/** Not synced: it only has to outlive rune, since no process outlives the machine. */
export function writeRecord(path: string, record: ProcessRecord): void {
  writeFileSync(`${path}.new`, JSON.stringify(record), { mode: 0o600 })
  renameSync(`${path}.new`, path)
}

/** One that a power cut left unreadable names no leader. */
export const readRecord = (path: string): ProcessRecord =>
  Option.getOrElse(decode(readFileSync(path, "utf8")), () => ({ whereabouts: { ip: "", endpoints: [] } }))
