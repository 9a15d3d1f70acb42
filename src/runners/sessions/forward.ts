import { once } from "node:events"
import { connect } from "node:net"
import type { Instance, Whereabouts } from "../../../domain/instance/model.ts"
import { declaredPort } from "../../../domain/session/ports.ts"
import { splice } from "../../contract/splice.ts"
import { codeOf } from "../faults.ts"
import { accept, type StreamHandler } from "./answer.ts"

const CONNECT_TIMEOUT_MS = 10_000

/** A declared port has an endpoint, which works even where the node has no route to its containers. */
function addressOf({ template }: Instance, at: Whereabouts, port: number): { host: string; port: number } | undefined {
  const declared = declaredPort(template, port)
  const endpoint = at.endpoints.find(({ name }) => name === declared?.name)
  return endpoint ?? (at.containerId && at.ip ? { host: at.ip, port } : undefined)
}

/** Asks where the instance is for each connection, since its address may be another's once it has ended. */
export const serveForward =
  (instance: Instance, ports: readonly number[], locate: () => Promise<Whereabouts>): StreamHandler =>
  async (stream, target) => {
    const port = ports.find((granted) => target === `instance:${granted}`)
    const address = port === undefined ? undefined : addressOf(instance, await locate(), port)
    if (!address) throw new Error("The session does not reach that port.")
    const socket = connect({ host: address.host, port: address.port, allowHalfOpen: true })
    await once(socket, "connect", { signal: AbortSignal.timeout(CONNECT_TIMEOUT_MS) }).catch((error: unknown) => {
      socket.destroy()
      const cause = codeOf(error) === "ABORT_ERR" ? "no answer" : codeOf(error)
      throw new Error(`Instance ${instance.name} takes no connection on port ${port} (${cause}).`)
    })
    if (accept(stream)) splice(socket, stream)
    else socket.destroy()
  }
