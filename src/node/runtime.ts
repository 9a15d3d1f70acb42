import * as Cause from "effect/Cause"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Logger from "effect/Logger"
import * as References from "effect/References"
import type * as Scope from "effect/Scope"
import { monotonicFactory } from "ulid"
import { Entropy } from "../ports/entropy.ts"
import { systemTime, Time } from "../ports/time.ts"

export interface Logging {
  readonly level?: keyof typeof LEVELS
  readonly format?: "text" | "json"
}

const LEVELS = { debug: "Debug", info: "Info", warn: "Warn", warning: "Warn", error: "Error" } as const

const toStderr = (format: Logging["format"]): Logger.Logger<unknown, void> =>
  Logger.make(({ date, logLevel, message, fiber }) => {
    const record = { time: date.toISOString(), level: logLevel.toLowerCase(), message: [message].flat().join(" ") }
    const fields = fiber.getRef(References.CurrentLogAnnotations)
    process.stderr.write(
      `${format === "json" ? JSON.stringify({ ...record, ...fields }) : Object.values(record).join(" ")}\n`,
    )
  })

/** Runs a node's work on the real clock. It rejects with the failure itself. */
export async function runOnHost<Value, Failure>(
  effect: Effect.Effect<Value, Failure, Scope.Scope | Time | Entropy>,
  { level = "info", format }: Logging = {},
): Promise<Value> {
  // Ids are no secrets, and the default source makes a system call for each character.
  const nextId = monotonicFactory(Math.random)
  const exit = await effect.pipe(
    Effect.scoped,
    Effect.provideService(Time, systemTime),
    Effect.provideService(Entropy, { id: () => nextId(), random: Math.random }),
    Effect.provide(Logger.layer([toStderr(format)])),
    Effect.provideService(References.MinimumLogLevel, LEVELS[level]),
    Effect.runPromiseExit,
  )
  if (Exit.isSuccess(exit)) return exit.value
  throw Cause.squash(exit.cause)
}

const STOP_SIGNALS = ["SIGINT", "SIGTERM", "SIGHUP"] as const

/** Completes at the first signal to stop. Later ones are ignored: npm and a terminal both send one. */
export const stopSignal: Effect.Effect<void> = Effect.callback((resume) => {
  for (const signal of STOP_SIGNALS) process.on(signal, () => resume(Effect.void))
})
