import { CODE_MARK } from "../../contract/dashboard.ts"
import { note, print } from "../output.ts"
import { clientFor, type SessionOptions } from "../session.ts"

/** It starts no browser, since the code would be in that process's arguments for any user of the machine to read. */
export async function ui(options: SessionOptions): Promise<void> {
  const client = await clientFor(options)
  const { code, path, lifetimeSeconds } = await client.access.issueCode()
  print(`${client.server}${path}${CODE_MARK}${code}`)
  note(`Open this link within ${lifetimeSeconds} seconds. It signs one browser in as you.`)
}
