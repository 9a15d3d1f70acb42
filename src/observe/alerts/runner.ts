import { whileLeading } from "../../ports/leading.ts"
import { type Cancel, every } from "../../ports/time.ts"
import { Courier } from "./courier.ts"
import { Evaluator } from "./evaluator.ts"
import type { Office } from "./office.ts"

const TICK_MS = 250

export function runAlerts(office: Office): Cancel {
  const { replica, time } = office
  // It outlasts a term, so that a leader which is elected again remembers what it has sent.
  const courier = new Courier(office)
  return whileLeading(replica, time, (signal) => {
    const evaluator = new Evaluator(office, signal)
    const stop = every(time, TICK_MS, () => {
      for (const rule of replica.state().alertRules.values()) {
        evaluator.tend(rule)
        courier.tend(rule)
      }
    })
    signal.addEventListener("abort", stop)
  })
}
