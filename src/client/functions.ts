import { type InvocationRequest, invokePath, type RunDetails, resultPath } from "../contract/functions.ts"
import type { Connection } from "./connection.ts"

/** A call comes back this often, so that a long run is not taken for a silent server. */
const WAIT_SECONDS = 2
const PATIENT = { extraMs: WAIT_SECONDS * 1000 }

interface RunOptions {
  readonly namespace?: string
  readonly signal?: AbortSignal
}

export interface InvokeOptions extends RunOptions, Pick<InvocationRequest, "timeout" | "async"> {}

/** Runs functions. They are otherwise a kind like any other. A run that fails resolves too, with its `status`. */
export class Functions {
  readonly #connection: Connection
  readonly #namespace: string

  constructor(connection: Connection, namespace: string) {
    this.#connection = connection
    this.#namespace = namespace
  }

  /** Makes one run, however often the call is retried, and waits for its end unless `async`. */
  async invoke(name: string, payload?: unknown, options: InvokeOptions = {}): Promise<RunDetails> {
    const { namespace = this.#namespace, timeout, async, signal } = options
    const body = JSON.stringify({ payload, timeout, async, waitSeconds: WAIT_SECONDS } satisfies InvocationRequest)
    const headers = { "idempotency-key": crypto.randomUUID() }
    const request = { method: "POST", path: invokePath(namespace, name), headers, body, signal } as const
    const { value: run } = await this.#connection.json<RunDetails>(request, PATIENT)
    return async || run.endTime ? run : this.result(run.name, { namespace, signal, wait: true })
  }

  async result(run: string, options: RunOptions & { readonly wait?: boolean } = {}): Promise<RunDetails> {
    const { namespace = this.#namespace, wait, signal } = options
    const request = { path: resultPath(namespace, run), query: { waitSeconds: wait ? WAIT_SECONDS : 0 }, signal }
    for (;;) {
      const { value } = await this.#connection.json<RunDetails>(request, PATIENT)
      if (!wait || value.endTime) return value
    }
  }
}
