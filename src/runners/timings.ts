import * as Result from "effect/Result"
import { Histogram } from "prom-client"
import type { RuntimeName } from "../../domain/instance/template.ts"
import type { Attempt, Runtime } from "./runtime.ts"

const calls = new Histogram({
  name: "runelog_runner_call_seconds",
  help: "How long pulls (prepare), starts, stops, removals and probes took, by runtime and outcome.",
  labelNames: ["runtime", "call", "outcome"],
  buckets: [0.01, 0.05, 0.25, 1, 5, 30, 120],
})

/** The runtime, with its slow calls counted and timed. */
export function timed<Given extends Runtime>(name: RuntimeName, runtime: Given): Given {
  const timing =
    <Values extends unknown[], Value>(call: string, act: (...values: Values) => Attempt<Value>) =>
    async (...values: Values): Attempt<Value> => {
      const end = calls.startTimer({ runtime: name, call })
      const result = await act(...values)
      end({ outcome: Result.isSuccess(result) ? "ok" : result.failure.reason })
      return result
    }
  return {
    ...runtime,
    prepare: timing("prepare", runtime.prepare),
    start: timing("start", runtime.start),
    stop: timing("stop", runtime.stop),
    remove: timing("remove", runtime.remove),
    probe: timing("probe", runtime.probe),
  }
}
