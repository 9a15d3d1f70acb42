import { denial } from "../../domain/access/rights.ts"
import { hasSameAccess, lapse } from "../../domain/access/validity.ts"
import type { State } from "../../domain/state.ts"
import { type Cancel, every } from "../ports/time.ts"
import { type Caller, nowOf } from "./access.ts"
import type { Backend } from "./route.ts"

/** A token expires without an entry in the log. */
const EXPIRY_CHECK_MS = 1_000

/** Calls back, until cancelled, whenever it finds that the caller has lost its token or a right that it relied on. */
export function onLostAccess(backend: Backend, { actor, tokenId, needs }: Caller, close: () => void): Cancel {
  const { engine, time } = backend
  const rights = needs.flatMap((need) => need(engine.state()))
  let checked: State
  const check = (): void => {
    checked = engine.state()
    if (lapse(checked, tokenId, nowOf(backend, checked)) ?? denial(checked, actor, rights)) close()
  }
  check()
  const stopTicking = every(time, EXPIRY_CHECK_MS, check)
  const unsubscribe = engine.subscribe(() => hasSameAccess(checked, engine.state()) || check())
  return () => {
    stopTicking()
    unsubscribe()
  }
}
