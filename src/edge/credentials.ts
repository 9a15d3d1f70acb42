import { createServer, type Server, type TLSSocket } from "node:tls"
import type { Termination } from "../../domain/ingress/sites.ts"
import { messageOf } from "../contract/thrown.ts"
import type { Credential } from "../ports/credentials.ts"
import { faultOfAuthority, faultOfPair } from "../ports/pem.ts"
import type { Line } from "./protocol.ts"
import type { VirtualHost } from "./router.ts"

/** Certificates and keys. They are held in memory only, and one that is unusable never displaces one that works. */
export class Credentials {
  private versions: ReadonlyMap<string, string> = new Map()
  private readonly held = new Map<string, Credential>()
  private readonly faults = new Map<string, string>()
  /** Each has its own session tickets, so that no session is resumed under other rules. */
  private readonly servers = new Map<string, Server | undefined>()

  constructor(private readonly onSecured: (socket: TLSSocket) => void) {}

  get lacking(): string[] {
    return [...this.versions]
      .filter(([name, version]) => this.held.get(name)?.version !== version)
      .map(([name]) => name)
  }

  get lines(): Line[] {
    return Array.from(this.held, ([name, credential]) => ({ name, credential }))
  }

  get complaints(): string[] {
    return [...this.faults.values()]
  }

  hold(name: string, credential: Credential): void {
    const { version, cert, key, ca } = credential
    const fault =
      (cert === undefined ? undefined : faultOfPair(cert, key ?? "")) ??
      (ca === undefined ? undefined : faultOfAuthority(ca))
    this.held.set(name, fault ? { ...this.held.get(name), version } : credential)
    if (fault) this.faults.set(name, `A TLS secret has changed and is unusable: ${fault}.`)
    else this.faults.delete(name)
    for (const profile of this.servers.keys()) if (profile.includes(JSON.stringify(name))) this.servers.delete(profile)
  }

  /** Takes the versions that the table names, and forgets every other credential. */
  expect(versions: ReadonlyMap<string, string>): void {
    this.versions = versions
    for (const name of this.held.keys()) {
      if (versions.has(name)) continue
      this.held.delete(name)
      this.faults.delete(name)
      this.servers.clear()
    }
  }

  /** The server that ends TLS for a host, if its credentials are here. */
  serverFor({ tls, isStrict, stream }: VirtualHost): Server | undefined {
    const profile = JSON.stringify([tls, isStrict, stream === undefined])
    if (tls && !this.servers.has(profile)) this.servers.set(profile, this.create(tls, isStrict, stream === undefined))
    return this.servers.get(profile)
  }

  private create(
    { certificate, authority, minVersion, maxVersion }: Termination,
    isStrict: boolean,
    isHttp: boolean,
  ): Server | undefined {
    const { cert, key } = this.held.get(certificate) ?? {}
    const ca = authority && this.held.get(authority)?.ca
    if (!cert || !key || (authority && !ca)) return undefined
    const clients = { ca, requestCert: authority !== undefined, rejectUnauthorized: isStrict }
    const protocols = { minVersion, maxVersion, ALPNProtocols: isHttp ? ["h2", "http/1.1"] : undefined }
    try {
      return createServer({ cert, key, ...clients, ...protocols }, this.onSecured)
    } catch (error) {
      this.faults.set(certificate, `A TLS secret is unusable: ${messageOf(error)}.`)
      return undefined
    }
  }
}
