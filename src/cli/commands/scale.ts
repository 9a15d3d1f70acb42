import { MAX_SCALE } from "../../../domain/core/limits.ts"
import { fullName } from "../../../domain/core/title.ts"
import { type Applied, type Client, type CommandInput, isProblem } from "../../client/index.ts"
import { EXIT, Failure, misuse } from "../failure.ts"
import { print } from "../output.ts"
import { awaitRollout } from "../rollout.ts"
import { clientFor, type SessionOptions } from "../session.ts"
import { parseNamedTarget, serviceName } from "../targets.ts"

interface Options extends SessionOptions {
  readonly wait: boolean
  readonly detach?: boolean
  readonly timeout?: number
  readonly mode?: "immediate" | "gradual"
  readonly step?: number
  readonly interval?: number
  readonly rollbackOnFail?: boolean
}

type Gradual = Extract<CommandInput, { type: "ScaleService" }>["gradual"]

function gradualOf({ mode, step, interval, rollbackOnFail }: Options): Gradual {
  const isPaced = step !== undefined || interval !== undefined
  if (mode === "immediate" && isPaced) throw misuse("--step and --interval go with --mode gradual.")
  if (mode === "gradual" || isPaced) return { step, intervalSeconds: interval, rollbackOnFail }
  // Only a scaling that the cluster follows can be rolled back, so this one takes a single step.
  return rollbackOnFail ? { step: MAX_SCALE, intervalSeconds: 0, rollbackOnFail } : undefined
}

export async function scale(service: string, count: number, options: Options): Promise<void> {
  const [name, gradual] = [serviceName(service), gradualOf(options)]
  const client = await clientFor(options)
  const { namespace } = client
  const isScaling = gradual && (await client.get("services", name)).scale !== count
  const applied = await client.submit({ type: "ScaleService", namespace, name, scale: count, gradual })
  const outcome = isScaling
    ? "is scaling"
    : applied.impacts[0]?.action === "unchanged"
      ? "was already scaled"
      : "scaled"
  print(`service ${fullName({ namespace, name })} ${outcome} to ${count}`)
  await follow(client, name, applied, options, isScaling ? count : undefined)
}

export const stop = (service: string, options: Options): Promise<void> => scale(service, 0, options)

/** A bare name is a service's, or failing that an instance's. */
export async function restart(target: string, options: Options): Promise<void> {
  const { plural, name } = parseNamedTarget(target.includes("/") ? target : `service/${target}`)
  if (plural !== "services" && plural !== "instances") throw misuse("Only a service or an instance can be restarted.")
  const client = await clientFor(options)
  if (plural === "instances") return restartInstance(client, name, options)
  let applied: Applied
  try {
    applied = await client.restart(name)
  } catch (error) {
    const mayBeInstance = isProblem(error, "NotFound") && !target.includes("/")
    if (!mayBeInstance || !(await client.get("instances", name).catch(() => undefined))) throw error
    return restartInstance(client, name, options)
  }
  print(`service ${fullName({ namespace: client.namespace, name })} restarted`)
  await follow(client, name, applied, options)
}

async function restartInstance(client: Client, name: string, options: Options): Promise<void> {
  const instance = await client.get("instances", name)
  const title = `instance ${fullName(instance)}`
  if (instance.ownerKind !== "service")
    throw new Failure(
      `The ${title} belongs to a ${instance.ownerKind}. Only a service's can be restarted.`,
      EXIT.conflict,
    )
  if (instance.endedAt)
    throw new Failure(
      `The ${title} has ended. \`rune restart ${instance.serviceName}\` restarts its service.`,
      EXIT.conflict,
    )
  const applied = await client.delete("instances", instance.id)
  print(`${title} is being replaced`)
  await follow(client, instance.serviceName, applied, options)
}

async function follow(
  client: Client,
  name: string,
  { index }: Applied,
  options: Options,
  scalingTo?: number,
): Promise<void> {
  if (options.wait && !options.detach)
    await awaitRollout(client, [{ namespace: client.namespace, name }], {
      from: index,
      timeoutMs: options.timeout,
      scalingTo,
    })
}
