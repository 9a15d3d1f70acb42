import type { Core } from "../core/core.ts"
import type { Store } from "../store.ts"
import type { Traffic } from "./wire.ts"

/** What the driver lends its parts. */
export interface Host {
  readonly core: Core
  readonly store: Store
  readonly stopped: boolean
  send(to: string, message: Traffic, term: number): void
  /** Asks for a flush soon. */
  wake(): void
  /** Never rejects: a failure stops the member. `stop` waits for the work, and a flush follows it. */
  background(work: () => Promise<void>): Promise<void>
}

/** Unwinds work whose result nobody needs any more. It is not a failure. */
export class Abandoned extends Error {}

export async function* untilStopped<A>(host: Host, items: AsyncIterable<A>): AsyncGenerator<A> {
  for await (const item of items) {
    if (host.stopped) throw new Abandoned()
    yield item
  }
}

export interface Deferred<A> {
  readonly promise: Promise<A>
  readonly resolve: (value: A) => void
}

export function deferred<A = void>(): Deferred<A> {
  let resolve: (value: A) => void = () => {}
  const promise = new Promise<A>((settle) => {
    resolve = settle
  })
  return { promise, resolve }
}
