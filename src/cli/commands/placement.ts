import { fullName, type Named } from "../../../domain/core/title.ts"
import type { Move } from "../../../domain/instance/rebalance.ts"
import type { Availability } from "../../../domain/node/model.ts"
import type { Client, ViewOf } from "../../client/index.ts"
import { asFailure, Failure, misuse } from "../failure.ts"
import { unlessHidden } from "../outlook.ts"
import { type Format, note, print, printData } from "../output.ts"
import { awaitRollout } from "../rollout.ts"
import { clientFor, type SessionOptions } from "../session.ts"
import { type Column, table } from "../table.ts"
import { awaitVacancy } from "../vacancy.ts"
import { DEFAULT_WAIT_MS } from "../waiting.ts"
import { awaitMoves } from "./volumes.ts"

interface Options extends SessionOptions {
  readonly detach?: boolean
  readonly timeout?: number
}

async function setAvailability(client: Client, name: string, availability: Availability): Promise<number> {
  const { index } = await client.submit({ type: "SetNodeAvailability", name, availability })
  print(`node ${name} is ${availability.toLowerCase()}`)
  return index
}

export async function cordon(name: string, options: Options): Promise<void> {
  await setAvailability(await clientFor(options), name, "Cordoned")
}

export async function uncordon(name: string, options: Options): Promise<void> {
  await setAvailability(await clientFor(options), name, "Open")
}

export async function drain(name: string, options: Options & { moveVolumes?: boolean }): Promise<void> {
  const client = await clientFor(options)
  const from = await setAvailability(client, name, "Draining")
  if (options.moveVolumes) await client.submit({ type: "EvacuateVolumes", name })
  if (options.detach) return
  const waiting = { from, timeoutMs: options.timeout ?? DEFAULT_WAIT_MS }
  const volumes = async (): Promise<ViewOf<"volumes">[]> =>
    (await client.list("volumes", { allNamespaces: true }).catch(unlessHidden)) ?? []
  const moving = (await volumes()).filter(({ move }) => move?.status === "in_progress" && move.from === name)
  await awaitMoves(client, moving, waiting)
  await awaitVacancy(client, await client.get("nodes", name), waiting)
  const left = (await volumes()).filter(({ nodeName, path }) => nodeName === name && path !== undefined)
  if (left.length > 0) note(`Warning: these volumes stay on node ${name}: ${left.map(fullName).join(", ")}.`)
  print(`node ${name} is empty`)
}

export async function label(name: string, changes: readonly string[], options: Options): Promise<void> {
  const removals = changes.filter((change) => !change.includes("="))
  const unclear = removals.find((change) => !change.endsWith("-"))
  if (unclear !== undefined) throw misuse(`"${unclear}" must be KEY=VALUE to set a label, or KEY- to remove one.`)
  const set = Object.fromEntries(changes.filter((one) => one.includes("=")).map((one) => one.split(/=(.*)/s, 2)))
  const unset = removals.map((change) => change.slice(0, -1))
  await (await clientFor(options)).submit({ type: "LabelNode", name, set, unset })
  print(`node ${name} labelled`)
}

const MOVE_COLUMNS: readonly Column<Move>[] = [
  ["INSTANCE", fullName],
  ["FROM", ({ from }) => from],
  ["TO", ({ to }) => to],
]

interface RebalanceOptions extends Options {
  readonly maxMoves?: number
  readonly dryRun?: boolean
  readonly output: Format
}

export async function rebalance(options: RebalanceOptions): Promise<void> {
  const client = await clientFor(options)
  const moves = await client.movesToRebalance(options.maxMoves)
  if (options.output !== "table") await printData(moves, options.output)
  else if (moves.length > 0) print(table(MOVE_COLUMNS, moves))
  if (moves.length === 0) return note("No move would even out the nodes.")
  if (options.dryRun) return note("Nothing was moved (dry run).")

  const services = new Map<string, Named>()
  const refusals: Failure[] = []
  let from = 0
  const make = async ({ namespace, name, to }: Move): Promise<void> => {
    try {
      const { serviceName } = await client.get("instances", name, { namespace })
      const { index } = await client.submit({ type: "MoveInstance", namespace, name, to })
      from = Math.max(from, index)
      services.set(fullName({ namespace, name: serviceName }), { namespace, name: serviceName })
    } catch (error) {
      const { message, exitCode } = asFailure(error)
      refusals.push(new Failure(`Instance ${fullName({ namespace, name })} is not moving. ${message}`, exitCode))
    }
  }
  await Promise.all(moves.map(make))
  for (const { message } of refusals) note(message)
  if (!options.detach && services.size > 0)
    await awaitRollout(client, [...services.values()], { from, timeoutMs: options.timeout })
  if (refusals[0]) throw new Failure("", refusals[0].exitCode)
}
