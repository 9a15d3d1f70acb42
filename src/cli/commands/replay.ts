import type { Kind } from "../../../domain/kind.ts"
import { ALL_KINDS, KINDS } from "../../../domain/kinds.ts"
import { DEFAULT_NAMESPACE } from "../../../domain/namespace/model.ts"
import type { State } from "../../../domain/state.ts"
import { replayOffline, verifyOffline } from "../../node/replay.ts"
import { EXIT, Failure, misuse } from "../failure.ts"
import { type Format, print, printData, toYaml } from "../output.ts"
import { parseNamedTarget, parseTarget } from "../targets.ts"

interface Options {
  readonly output: Format
  readonly dataDir?: string
  readonly namespace?: string
  readonly until?: string
  readonly print?: string
}

function sourceOf(path: string | undefined, { dataDir }: Options): string {
  const source = path ?? dataDir
  if (!source || (path && dataDir)) throw misuse("Give one of a backup, an export, or --data-dir.")
  return source
}

function viewOf(kind: Kind, state: State, name: string, namespace = DEFAULT_NAMESPACE): unknown {
  const row = kind.find(state, { namespace: kind.namespaced ? namespace : "", name })
  return row && kind.view(state, row)
}

/** A status, or a reason for one, in any letter case. A resource without either is present or absent. */
function goalOf({ until, namespace }: Options): ((state: State) => boolean) | undefined {
  if (until === undefined) return undefined
  if (/^\d{1,15}$/.test(until)) return ({ index }) => index >= Number(until)
  const [, resource, wanted] = /^([^=]+)=(\w+)$/.exec(until) ?? []
  if (!resource || !wanted) throw misuse("--until takes an index, or KIND/NAME=STATUS such as service/web=Failed.")
  const { plural, name } = parseNamedTarget(resource)
  let hasExisted = false
  return (state) => {
    const view = viewOf(KINDS[plural], state, name, namespace) as Record<string, string> | undefined
    hasExisted ||= view !== undefined
    const words = view ? ["Created", view.status, view.statusReason] : hasExisted ? ["Deleted"] : []
    return words.some((word) => word?.toLowerCase() === wanted.toLowerCase())
  }
}

function printerOf({ print: wanted, namespace }: Options): (state: State) => object {
  if (wanted === undefined) return () => ({})
  const { plural, name } = wanted === "all" ? { plural: undefined, name: undefined } : parseTarget(wanted)
  const viewsOf = (kind: Kind, state: State): unknown[] =>
    name === undefined
      ? Array.from(kind.list(state, namespace ?? ""), (row) => kind.view(state, row))
      : [viewOf(kind, state, name, namespace) ?? []].flat()
  const kinds = ALL_KINDS.filter((kind) => (plural ?? kind.plural) === kind.plural)
  return (state) => Object.fromEntries(kinds.map((kind) => [kind.plural, viewsOf(kind, state)]))
}

export async function replay(path: string | undefined, options: Options): Promise<void> {
  const { until, output } = options
  const [isGoal, resourcesIn] = [goalOf(options), printerOf(options)]
  const { origin, state, stateHash } = await replayOffline(sourceOf(path, options), isGoal)
  const { index } = state
  if (Number(until) < origin)
    throw new Failure(
      `That is older than the history that is kept. The earliest index is ${origin + 1}.`,
      EXIT.notFound,
    )
  if (isGoal && !isGoal(state))
    throw new Failure(`The log ends at index ${index} without reaching ${until}.`, EXIT.notFound)
  if (output !== "table") return printData({ index, stateHash, ...resourcesIn(state) }, output)
  print(`The state at index ${index}, ${new Date(state.time).toISOString()}, has the hash ${stateHash}.`)
  if (options.print !== undefined) print(`\n${(await toYaml(resourcesIn(state))).trimEnd()}`)
}

export async function verify(path: string | undefined, options: Options): Promise<void> {
  const result = await verifyOffline(sourceOf(path, options))
  const { output } = options
  if (result instanceof Error) {
    if (output !== "table") await printData({ ok: false, index: result.index, message: result.message }, output)
    throw new Failure(result.message)
  }
  if (output !== "table") return printData({ ok: true, ...result }, output)
  const { first, index, stateHash } = result
  const outcome = stateHash ? `The state has the hash ${stateHash}.` : "They are a selection, and give no state."
  print(`Entries ${first} to ${index} are sound. ${outcome}`)
}
