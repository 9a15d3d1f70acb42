import { titleOf } from "../../../domain/core/title.ts"
import { awaitGeneration } from "../generation.ts"
import { print } from "../output.ts"
import { clientFor, type SessionOptions } from "../session.ts"

interface Options extends SessionOptions {
  readonly detach?: boolean
  readonly timeout?: number
}

export async function rotate(name: string, options: Options): Promise<void> {
  const client = await clientFor(options)
  const ref = { namespace: client.namespace, name }
  const { index } = await client.submit({ type: "RotateSecret", ...ref })
  const title = titleOf({ kind: "secret", ...ref })
  if (options.detach) return print(`${title} is being rotated`)
  print(`${title} rotated, version ${await awaitGeneration(client, ref, { from: index, timeoutMs: options.timeout })}`)
}
