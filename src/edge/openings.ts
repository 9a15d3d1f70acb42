import type { Socket as UdpSocket } from "node:dgram"
import { once } from "node:events"
import type { Server } from "node:net"
import { hostPort } from "../contract/address.ts"
import type { Address } from "./protocol.ts"

const REMEDIES: Readonly<Record<string, string>> = {
  EADDRINUSE: "another program has it",
  EACCES: "that needs root or CAP_NET_BIND_SERVICE",
  EADDRNOTAVAIL: "this host has no such address",
}

const BACKLOG = 4096

export type Listener = Server | UdpSocket

export interface Opened {
  readonly port: number
  readonly listener: Listener
  close(): void
}

export interface Wanted {
  /** What listens, as the start of a sentence. It names the listener together with its address. */
  readonly purpose: string
  readonly address: Address
  /** An inherited listener is already taking traffic, so it must be attended to before any wait. */
  open(inherited?: Listener): Promise<Opened>
}

export async function listenOn(server: Server, { host, port }: Address, inherited?: Listener): Promise<Opened> {
  await once(server.listen(inherited ?? { host, port }, BACKLOG), "listening")
  // Such as running out of descriptors, which passes.
  server.on("error", () => {})
  return {
    port: (server.address() as { readonly port: number }).port,
    listener: server,
    close: () => void server.close(),
  }
}

/** Gets a listener from the process that has it now. */
export type Inherit = (name: string) => Promise<Listener | undefined>

const nameOf = ({ purpose, address }: Omit<Wanted, "open">): string =>
  `${purpose} cannot listen on ${hostPort(address.host, address.port)}`

/** The process's listeners. One that fails disturbs no other, and is tried again at the next call. */
export class Openings {
  faults: readonly string[] = []
  private readonly opened = new Map<string, Opened>()

  async keep(wanted: readonly Wanted[], inherit?: Inherit): Promise<void> {
    const names = new Set(wanted.map(nameOf))
    for (const [name, opened] of this.opened) if (!names.has(name) && this.opened.delete(name)) opened.close()
    const faults: string[] = []
    for (const one of wanted.filter((each) => !this.opened.has(nameOf(each))))
      await one.open(await inherit?.(nameOf(one))).then(
        (opened) => this.opened.set(nameOf(one), opened),
        ({ code = "", message }: NodeJS.ErrnoException) => faults.push(`${nameOf(one)}: ${REMEDIES[code] ?? message}.`),
      )
    this.faults = faults
  }

  listenerNamed(name: string): Listener | undefined {
    return this.opened.get(name)?.listener
  }

  portOf(purpose: string, address: Address): number | undefined {
    return this.opened.get(nameOf({ purpose, address }))?.port
  }
}
