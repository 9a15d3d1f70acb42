import { titleOf } from "../../../domain/core/title.ts"
import type { Difference, Point, Verification } from "../../client/index.ts"
import { confirmed } from "../confirm.ts"
import { Failure } from "../failure.ts"
import { note, pourItems, print, printable, printData } from "../output.ts"
import { clientFor } from "../session.ts"
import { lineOfField } from "../steps.ts"
import { parseNamedTarget } from "../targets.ts"
import { lineOf, type ScopeOptions, scopeOf } from "./log.ts"

export async function why(
  first: string,
  second: string | undefined,
  options: ScopeOptions & { readonly at?: Point },
): Promise<void> {
  const { plural: kind, name } = parseNamedTarget(first, second)
  const client = await clientFor(options)
  const story = await client.history.why({ ...scopeOf(client, kind, name, options), kind, name, at: options.at })
  if (options.output !== "table") return printData(story, options.output)
  const steps = story.steps.map(({ index, time, text }) => lineOf(index, time, text))
  print([printable(story.standing), steps.join("\n"), story.cutShort].filter(Boolean).join("\n\n"))
}

const MARKS = { created: "+", updated: "~", deleted: "-" } as const

function linesOf(difference: Difference): string {
  const { action, fields } = difference
  const details = action === "deleted" ? [] : fields.map(lineOfField)
  return [`${MARKS[action]} ${titleOf(difference)}`, ...details].map(printable).join("\n")
}

export async function diff(
  kind: string | undefined,
  name: string | undefined,
  options: ScopeOptions & { readonly from: Point; readonly to?: Point },
): Promise<void> {
  const { from, to, output } = options
  const client = await clientFor(options)
  const count = await pourItems(
    client.history.diff({ ...scopeOf(client, kind, name, options), from, to }),
    output,
    linesOf,
  )
  if (count === 0 && output === "table") note("Nothing differs.")
}

export async function revert(
  index: number,
  options: ScopeOptions & { readonly yes?: boolean; readonly dryRun?: boolean },
): Promise<void> {
  const { output, dryRun, yes } = options
  const { history } = await clientFor(options)
  const preview = await history.revert(index, { dryRun: true })
  const hasWork = preview.changes.length > 0
  const asks = hasWork && !dryRun && !yes && process.stdin.isTTY
  const lines = preview.changes.map(linesOf).join("\n")
  if (output === "table") print(hasWork ? lines : `Entry ${index} is undone already.`)
  else if (asks) note(lines)
  if (asks && !(await confirmed(`Undo entry ${index}?`))) throw new Failure("Nothing was changed.")
  const result = hasWork && !dryRun ? await history.revert(index) : preview
  if (output !== "table") await printData(result, output)
  else if (result.index !== undefined) print(`Entry ${result.index} undoes entry ${index}.`)
}

function reportOn({ index, stateHash, servers }: Verification): string {
  const lines = servers.map(({ name, verdict, first, message }) =>
    verdict === "sound"
      ? `server ${name}: entries ${first} to ${index} are sound`
      : `server ${name} is ${verdict}: ${message}`,
  )
  return [...lines, `The state at index ${index} has the hash ${stateHash}.`].join("\n")
}

export async function verify(
  path: string | undefined,
  options: ScopeOptions & { readonly dataDir?: string },
): Promise<void> {
  if ((path ?? options.dataDir) !== undefined) return (await import("./replay.ts")).verify(path, options)
  const verification = await (await clientFor(options)).history.verify()
  const faults = verification.servers.filter(({ verdict }) => verdict === "faulty")
  const ok = faults.length === 0 && verification.servers.some(({ verdict }) => verdict === "sound")
  if (options.output === "table") print(reportOn(verification))
  else await printData({ ok, ...verification }, options.output)
  if (faults.length > 0) throw new Failure(faults.map(({ name, message }) => `Server ${name}: ${message}`).join("\n"))
  if (!ok) throw new Failure("No server could be checked.")
}
