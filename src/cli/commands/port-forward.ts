import { once } from "node:events"
import { type AddressInfo, createServer, isIP, type Server } from "node:net"
import { hostPort } from "../../contract/address.ts"
import { asFailure, EXIT, Failure, misuse } from "../failure.ts"
import { note, print } from "../output.ts"
import { clientFor, type SessionOptions } from "../session.ts"
import { parseWorkload } from "../targets.ts"
import { detach, type Listening } from "./forwards.ts"

const MAX_PORT = 65_535

interface Options extends SessionOptions {
  readonly instance?: string
  readonly bind: string
  readonly detach?: boolean
}

interface Mapping {
  readonly local: number
  readonly remote: number
}

function mappingOf(text: string): Mapping {
  const [, left, right] = /^(?:(\d*):)?(\d+)$/.exec(text) ?? []
  const [local, remote] = [Number(left ?? right), Number(right)]
  if (!(local <= MAX_PORT && remote >= 1 && remote <= MAX_PORT))
    throw misuse(`"${text}" is not REMOTE, LOCAL:REMOTE or :REMOTE, with ports from 1 to ${MAX_PORT}.`)
  return { local, remote }
}

async function listen(host: string, port: number): Promise<Server> {
  const server = createServer({ allowHalfOpen: true }).listen({ host, port })
  await once(server, "listening").catch(({ code }: NodeJS.ErrnoException) => {
    const message = `Cannot listen on port ${port} of ${host} (${code}). LOCAL:REMOTE chooses another local port.`
    throw new Failure(message, code === "EADDRINUSE" ? EXIT.conflict : EXIT.failed)
  })
  return server
}

/** The options as flags again, but for `--detach`. */
const flagsOf = ({ config, context, apiServer, namespace, instance, bind }: Options): string[] =>
  Object.entries({ config, context, "api-server": apiServer, namespace, instance, bind }).flatMap(([flag, value]) =>
    value === undefined ? [] : `--${flag}=${value}`,
  )

export async function portForward(target: string, ports: readonly string[], options: Options): Promise<void> {
  const { bind, instance } = options
  if (!isIP(bind)) throw misuse("--bind takes an IP address, such as 127.0.0.1.")
  const { kind, name } = parseWorkload(target)
  const mappings = ports.map(mappingOf)
  if (options.detach) return detach([...flagsOf(options), "--", target, ...ports])
  const client = await clientFor(options)
  const session = await client.portForward(name, { kind, instance, ports: mappings.map(({ remote }) => remote) })
  for (const signal of ["SIGINT", "SIGTERM"]) process.on(signal, () => process.exit(EXIT.ok))
  const opened: Listening["ports"][number][] = []
  for (const { local, remote } of mappings) {
    const server = await listen(bind, local)
    server.on("connection", (socket) => session.carry(socket, remote).catch((error) => note(asFailure(error).message)))
    const { port } = server.address() as AddressInfo
    print(`Forwarding ${hostPort(bind, port)} to port ${remote} of instance ${session.instance}`)
    opened.push({ local: hostPort(bind, port), remote })
  }
  process.send?.({ namespace: client.namespace, instance: session.instance, ports: opened } satisfies Listening)
  throw new Failure((await session.ended).message)
}
