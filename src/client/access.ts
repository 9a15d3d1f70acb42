import type { Right } from "../../domain/access/model.ts"
import { ACCESS_PATHS, type IssuedToken, type SignInCode, type TokenRequest, type Whoami } from "../contract/access.ts"
import type { Carrier } from "./carrier.ts"

/** The calls about the caller and about tokens. Users, service accounts and policies are kinds like any other. */
export class Access {
  readonly #connection: Carrier

  constructor(connection: Carrier) {
    this.#connection = connection
  }

  async whoami(): Promise<Whoami> {
    return (await this.#connection.json<Whoami>({ path: ACCESS_PATHS.whoami })).value
  }

  /** Without a namespace, it asks about the whole cluster. */
  async canI(verb: Right["verb"], resource: string, namespace?: string): Promise<boolean> {
    const request = { path: ACCESS_PATHS.canI, query: { verb, resource, namespace } }
    return (await this.#connection.json<{ allowed: boolean }>(request)).value.allowed
  }

  /** A code that signs one browser in to the dashboard of any server, as the caller. */
  async issueCode(): Promise<SignInCode> {
    return (await this.#connection.json<SignInCode>({ method: "POST", path: ACCESS_PATHS.codes })).value
  }

  async issueToken(terms: TokenRequest): Promise<IssuedToken> {
    const request = { method: "POST", path: ACCESS_PATHS.tokens, body: JSON.stringify(terms) } as const
    return (await this.#connection.json<IssuedToken>(request)).value
  }
}
