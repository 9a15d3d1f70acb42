import {
  type NewKey,
  type RegistryCheck,
  ROTATE_KEY_PATH,
  type Rotation,
  registryTestPath,
  type Values,
  valuesPath,
} from "../contract/secrets.ts"
import type { Connection } from "./connection.ts"

/** These calls wait for other servers, or for a registry. */
const PATIENT = { extraMs: 10_000 }

export interface ValuesOptions {
  readonly namespace?: string
  /** The default is the present one. */
  readonly version?: number
}

/** The calls that touch secret material. Secrets, configmaps and registries are otherwise kinds like any other. */
export class Secrets {
  readonly #connection: Connection
  readonly #namespace: string

  constructor(connection: Connection, namespace: string) {
    this.#connection = connection
    this.#namespace = namespace
  }

  /** The call is logged. */
  reveal(name: string, { namespace = this.#namespace, version }: ValuesOptions = {}): Promise<Values> {
    return this.#post(valuesPath("secrets", namespace, name), { version })
  }

  async configmapData(name: string, { namespace = this.#namespace, version }: ValuesOptions = {}): Promise<Values> {
    const request = { path: valuesPath("configmaps", namespace, name), query: { version } }
    return (await this.#connection.json<Values>(request)).value
  }

  /** A registry whose pattern has a wildcard needs a host. */
  testRegistry(name: string, host?: string): Promise<RegistryCheck> {
    return this.#post(registryTestPath(name), { host })
  }

  rotateKey(newKey: NewKey = {}): Promise<Rotation> {
    return this.#post(ROTATE_KEY_PATH, newKey)
  }

  async #post<Value>(path: string, body: object): Promise<Value> {
    return (await this.#connection.json<Value>({ method: "POST", path, body: JSON.stringify(body) }, PATIENT)).value
  }
}
