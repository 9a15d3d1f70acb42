import type { Time } from "../ports/time.ts"
import type { Ledger } from "./ledger.ts"

/** Calls back once: when the ledger has entry `index`, or when patience runs out. */
export function whenApplied(
  ledger: Ledger,
  time: Time["Service"],
  index: number,
  patienceMs: number,
  then: () => void,
): void {
  const finish = (): void => {
    unsubscribe()
    cancel()
    then()
  }
  const check = (): void => (ledger.edition.state.index >= index ? finish() : undefined)
  const cancel = time.after(patienceMs, finish)
  const unsubscribe = ledger.subscribe(check)
  check()
}
