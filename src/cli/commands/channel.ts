import { Failure } from "../failure.ts"
import { print } from "../output.ts"
import { clientFor, type SessionOptions } from "../session.ts"

export async function test(name: string, options: SessionOptions): Promise<void> {
  const { isDelivered, message } = await (await clientFor(options)).observe.testChannel(name)
  if (!isDelivered) throw new Failure(`The channel "${name}" did not take the test: ${message}.`)
  print(`channel ${name} took the test: ${message}`)
}
