import { accessSync, constants } from "node:fs"
import { connect, createServer } from "node:net"
import { delimiter, resolve } from "node:path"
import * as Effect from "effect/Effect"
import * as Result from "effect/Result"
import { hostPort } from "../../contract/join.ts"
import { NodeError } from "../../ports/node-error.ts"

const INSTALL = process.platform === "darwin" ? "brew install nats-server" : "sudo apt-get install nats-server"

/** Debian puts it in /usr/sbin, which an ordinary user's PATH lacks. */
export const findNatsServer = (
  folders: readonly string[] = [...(process.env.PATH ?? "").split(delimiter).filter(Boolean), "/usr/sbin"],
): Result.Result<string, NodeError> =>
  Result.fromNullishOr(
    folders
      .map((folder) => resolve(folder, "nats-server"))
      .find((path) => Result.isSuccess(Result.try(() => accessSync(path, constants.X_OK)))),
    () => new NodeError({ message: `A server needs nats-server, which is not installed. Run: ${INSTALL}` }),
  )

const explain = ({ code, message }: NodeJS.ErrnoException, host: string, port: number): string => {
  const cannot = `NATS cannot listen on ${hostPort(host, port)}`
  if (code === "EADDRINUSE") return `${cannot}: the port is in use. Stop what holds it, or advertise another address.`
  if (code === "EADDRNOTAVAIL") return `${cannot}: this host has no such address. Give --advertise one of its own.`
  return `${cannot}: ${message}`
}

export const checkPortIsFree = (host: string, port: number): Effect.Effect<void, NodeError> =>
  Effect.callback((resume) => {
    const server = createServer((socket) => socket.destroy())
    server.on("error", (error) => resume(Effect.fail(new NodeError({ message: explain(error, host, port) }))))
    server.listen(port, host, () => server.close(() => resume(Effect.void)))
  })

export const isListening = (host: string, port: number): Effect.Effect<boolean> =>
  Effect.callback((resume) => {
    const answer = (listening: boolean): void => {
      socket.destroy()
      resume(Effect.succeed(listening))
    }
    const socket = connect({ host, port, timeout: 1000 }, () => answer(true))
    socket.on("error", () => answer(false)).on("timeout", () => answer(false))
  })
