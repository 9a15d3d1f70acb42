import type { CommandInput } from "../../domain/commands.ts"
import type { Step } from "../../domain/release/model.ts"
import { PLAN_PATH, type ReleaseValues, releaseDiffPath, releaseValuesPath, type Steps } from "../contract/releases.ts"
import type { Carrier } from "./carrier.ts"

export type Plannable = Extract<
  CommandInput,
  { readonly type: "Cast" | "CastRelease" | "RollbackRelease" | "UninstallRelease" | "DeployApp" | "DestroyApp" }
>

interface Where {
  readonly namespace?: string
}

/** What there is to ask about releases. They are made, rolled back and uninstalled by submitting a command. */
export class Releases {
  readonly #connection: Carrier
  readonly #namespace: string

  constructor(connection: Carrier, namespace: string) {
    this.#connection = connection
    this.#namespace = namespace
  }

  /** What the command would do. It fails as the command would. */
  async plan(command: Plannable): Promise<readonly Step[]> {
    const request = { method: "POST", path: PLAN_PATH, body: JSON.stringify(command) } as const
    return (await this.#connection.json<Steps>(request, { extraMs: 10_000 })).value.steps
  }

  /** The steps to revision `to`, by default the latest: from revision `from`, or from what is there, which is drift. */
  async diff(
    name: string,
    { namespace = this.#namespace, from, to }: Where & { readonly from?: number; readonly to?: number } = {},
  ): Promise<readonly Step[]> {
    const request = { path: releaseDiffPath(namespace, name), query: { from, to } }
    return (await this.#connection.json<Steps>(request)).value.steps
  }

  /** The values that a revision was given, by default the latest. The call is logged. */
  async values(
    name: string,
    { namespace = this.#namespace, revision }: Where & { readonly revision?: number } = {},
  ): Promise<unknown> {
    const body = JSON.stringify({ revision })
    const request = { method: "POST", path: releaseValuesPath(namespace, name), body } as const
    return JSON.parse((await this.#connection.json<ReleaseValues>(request)).value.values)
  }
}
