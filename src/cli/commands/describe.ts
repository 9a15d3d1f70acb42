import type { Point } from "../../client/index.ts"
import { detailsOf } from "../details.ts"
import { print, toYaml } from "../output.ts"
import { clientFor, type SessionOptions } from "../session.ts"
import { parseNamedTarget } from "../targets.ts"

interface Options extends SessionOptions {
  readonly stale?: boolean
  readonly at?: Point
}

const FIRST_FIELDS = ["name", "namespace", "status", "statusReason", "statusMessage"]

const blank = (fields: readonly string[]): object => Object.fromEntries(fields.map((field) => [field, undefined]))

export async function describe(kind: string, second: string | undefined, options: Options): Promise<void> {
  const { plural, name } = parseNamedTarget(kind, second)
  const client = await clientFor(options)
  const reading = { stale: options.stale, at: options.at }
  const view = await client.get(plural, name, reading)
  const { replaces = [], sections } = await detailsOf(client, plural, view, reading)
  const fields = await toYaml({ ...blank(FIRST_FIELDS), ...view, ...blank(replaces) })
  print([fields.trimEnd(), ...sections].join("\n\n"))
}
