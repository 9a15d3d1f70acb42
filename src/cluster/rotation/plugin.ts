import { spawn } from "node:child_process"
import { once } from "node:events"
import * as Result from "effect/Result"
import { MAX_OBJECT_BYTES } from "../../../domain/core/limits.ts"
import { PLUGIN_TIMEOUT_MS } from "../../../domain/rotation/model.ts"
import type { Time } from "../../ports/time.ts"
import { complaintIn } from "./protocol.ts"

/** Runs a plugin on this server, with the request as its input, and gives its output. Its other stream may be secret. */
export async function runPlugin(path: string, request: string, time: Time["Service"]): Promise<string> {
  const child = spawn(path, {
    cwd: "/",
    env: { PATH: process.env.PATH },
    detached: true,
    stdio: ["pipe", "pipe", "ignore"],
  })
  const chunks: Buffer[] = []
  let bytes = 0
  let cutShort: string | undefined
  const end = (why: string): void => {
    cutShort ??= why
    Result.try(() => child.pid && process.kill(-child.pid, "SIGKILL"))
    child.stdout.destroy()
  }
  child.stdin.on("error", () => {}).end(request)
  child.stdout.on("data", (chunk: Buffer) => {
    chunks.push(chunk)
    bytes += chunk.length
    if (bytes > MAX_OBJECT_BYTES) end("wrote more than 1 MiB")
  })
  const cancel = time.after(PLUGIN_TIMEOUT_MS, () => end(`took more than ${PLUGIN_TIMEOUT_MS / 1000} s`))
  const [code, signal] = await once(child, "close")
    .catch(({ code }: NodeJS.ErrnoException) => {
      throw new Error(`The plugin ${path} cannot be run (${code}). Every server needs it, as an executable.`)
    })
    .finally(cancel)
  const output = Buffer.concat(chunks).toString()
  if (cutShort) throw new Error(`The plugin ${path} ${cutShort}.`)
  if (code !== 0) throw new Error(complaintIn(output) ?? `The plugin ${path} ended with ${signal ?? `code ${code}`}.`)
  return output
}
