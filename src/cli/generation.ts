import { type Named, titleOf } from "../../domain/core/title.ts"
import type { Client } from "../client/index.ts"
import { Failure } from "./failure.ts"
import { chances, DEFAULT_WAIT_MS, type Patience, timedOut } from "./waiting.ts"

/** Waits until a dynamic secret's engine has done what was asked of it, and gives the secret's version. */
export async function awaitGeneration(
  client: Client,
  { namespace, name }: Named,
  { from, timeoutMs = DEFAULT_WAIT_MS }: Patience,
): Promise<number> {
  const title = titleOf({ kind: "secret", namespace, name })
  for await (const _ of chances(client, { from, timeoutMs, namespace, kinds: ["secrets"] })) {
    const { status, statusMessage, version } = await client.get("secrets", name, { namespace })
    const outcome = version > 0 ? `was not rotated, and stays at version ${version}` : "was not generated"
    if (status === "Failed") throw new Failure(`The ${title} ${outcome}. ${statusMessage}`)
    if (status !== "Pending" && status !== "Rotating") return version
  }
  throw timedOut(`${title} to be generated`)
}
