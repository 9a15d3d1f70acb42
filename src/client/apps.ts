import type { AppForm } from "../../domain/app/form.ts"
import { appFormPath } from "../contract/apps.ts"
import type { Connection } from "./connection.ts"

interface FormOptions {
  readonly namespace?: string
  readonly spec?: string
  readonly version?: string
}

/** What there is to ask about apps. They are published, deployed and destroyed by submitting a command. */
export class Apps {
  constructor(
    private readonly connection: Connection,
    private readonly namespace: string,
  ) {}

  /** The questions to answer for a `DeployApp` of this name. */
  async form(name: string, { namespace = this.namespace, spec, version }: FormOptions = {}): Promise<AppForm> {
    return (await this.connection.json<AppForm>({ path: appFormPath(namespace, name), query: { spec, version } })).value
  }
}
