import type { IncomingHttpHeaders } from "node:http2"
import { PassThrough, type Writable } from "node:stream"
import { finished } from "node:stream/promises"
import type { ExecSpec } from "../../domain/session/model.ts"
import { EXEC_PATHS, EXIT_HEADER, type RunningCommand } from "../contract/session.ts"
import type { Connection } from "./connection.ts"
import { type Opened, type SessionTarget, Tunnel } from "./tunnel.ts"

export interface ExecOptions extends SessionTarget, Partial<ExecSpec> {}

/** It has `exited` only once all of its output has arrived. */
export interface Exec extends RunningCommand {
  readonly instance: string
  /** Leaves, which kills the command. */
  close(): void
}

export async function exec(connection: Connection, name: string, options: ExecOptions): Promise<Exec> {
  const { namespace, kind, instance, signal, ...spec } = options
  const tunnel = await Tunnel.dig(
    connection,
    { type: "StartExec", namespace, name, kind, instance, exec: spec },
    signal,
  )
  const post = (path: string): Promise<Opened> => tunnel.open({ ":method": "POST", ":path": path })

  async function call(path: string): Promise<IncomingHttpHeaders> {
    const { stream, headers } = await post(path)
    stream.resume().end()
    return headers
  }

  const [stdin, stdout, stderr] = [new PassThrough(), new PassThrough(), new PassThrough()]

  async function receive({ stream }: Opened, output: Writable): Promise<void> {
    stream.pipe(output)
    const isWhole = await finished(stream, { writable: false }).then(
      () => !stream.rstCode,
      () => false,
    )
    if (isWhole) return
    tunnel.close()
    throw await tunnel.ended
  }

  const started = await post(EXEC_PATHS.start).catch((error: unknown) => {
    tunnel.close()
    throw error
  })
  const exited = Promise.all([
    call(EXEC_PATHS.wait),
    receive(started, stdout),
    post(EXEC_PATHS.stderr).then((opened) => receive(opened, stderr)),
  ])
    .then(([headers]) => Number(headers[EXIT_HEADER]))
    .finally(() => {
      tunnel.close()
      stdin.unpipe().resume()
      stdout.end()
      stderr.end()
    })
  exited.catch(() => {})
  stdin.pipe(started.stream)
  return {
    instance: tunnel.instance,
    stdin,
    stdout,
    stderr,
    exited,
    signal: async (which) => void (await call(`${EXEC_PATHS.signal}?name=${which}`)),
    resize: async ({ rows, columns }) => void (await call(`${EXEC_PATHS.resize}?rows=${rows}&columns=${columns}`)),
    close: () => tunnel.close(),
  }
}
