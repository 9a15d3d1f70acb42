import type { Applied, Client } from "../../client/index.ts"
import { print } from "../output.ts"
import { awaitRollout } from "../rollout.ts"
import { clientFor, type SessionOptions } from "../session.ts"
import { fullName, serviceName } from "../targets.ts"

interface Options extends SessionOptions {
  readonly wait: boolean
  readonly detach?: boolean
  readonly timeout?: number
}

export const scale = (service: string, count: number, options: Options): Promise<void> =>
  change(service, `scaled to ${count}`, options, (client, name) => client.scale(name, count))

export const stop = (service: string, options: Options): Promise<void> => scale(service, 0, options)

export const restart = (service: string, options: Options): Promise<void> =>
  change(service, "restarted", options, (client, name) => client.restart(name))

async function change(
  service: string,
  outcome: string,
  options: Options,
  submit: (client: Client, name: string) => Promise<Applied>,
): Promise<void> {
  const name = serviceName(service)
  const client = await clientFor(options)
  const { index, impacts } = await submit(client, name)
  const ref = { namespace: client.namespace, name }
  print(`service ${fullName(ref)} ${impacts[0]?.action === "unchanged" ? "was already " : ""}${outcome}`)
  if (options.wait && !options.detach) await awaitRollout(client, [ref], { from: index, timeoutMs: options.timeout })
}
