import * as Schema from "effect/Schema"
import { VARIABLE_NAME } from "../config/reference-spec.ts"
import { AbsolutePath, MapOf, Port, rule, Sensitive, Whole, withDefault } from "../core/fields.ts"

const MAX_FORWARDED_PORTS = 64

const Word = Sensitive.check(rule((text: string) => !text.includes("\u0000"), "must not have NUL characters"))

export const TerminalSize = Schema.Struct({ rows: Whole(1, 65_535), columns: Whole(1, 65_535) })
export type TerminalSize = typeof TerminalSize.Type

export const ExecSpec = Schema.Struct({
  /** The executable and its arguments. With none, a shell. */
  command: withDefault(Schema.Array(Word), []),
  env: Schema.optionalKey(MapOf(VARIABLE_NAME, "is not a variable name: use printable ASCII without spaces", Word)),
  workdir: Schema.optionalKey(AbsolutePath),
  /** With it the command has a terminal, which carries both of its outputs. */
  terminal: Schema.optionalKey(TerminalSize),
})
export type ExecSpec = typeof ExecSpec.Type

export const ForwardedPorts = Schema.Array(Port).check(
  rule(
    ({ length }: readonly number[]) => length > 0 && length <= MAX_FORWARDED_PORTS,
    `must have 1 to ${MAX_FORWARDED_PORTS} ports`,
  ),
)

/** They are the record of who entered which instance, and change no state. */
export type SessionEvent =
  | ({ type: "ExecStarted"; instanceId: string } & ExecSpec)
  | { type: "PortForwardStarted"; instanceId: string; ports: readonly number[] }
