import * as Context from "effect/Context"

export type Cancel = () => void

/** The clock and its timers. Callbacks, because hot loops run in plain functions. */
export class Time extends Context.Service<
  Time,
  {
    /** Wall-clock milliseconds. It may jump. */
    now(): number
    /** Milliseconds that only move forward. */
    monotonic(): number
    after(delayMs: number, task: () => void): Cancel
    /** Runs once pending I/O has been read, so that work which arrived together is batched. */
    soon(task: () => void): void
  }
>()("runelog/Time") {}

/** Node fires a longer timer at once. */
export const LONGEST_TIMER_MS = 2 ** 31 - 1

export const systemTime: Time["Service"] = {
  now: Date.now,
  monotonic: () => performance.now(),
  after: (delayMs, task) => {
    const timer = setTimeout(task, Math.min(delayMs, LONGEST_TIMER_MS))
    return () => clearTimeout(timer)
  },
  soon: (task) => void setImmediate(task),
}

export const every = (time: Time["Service"], periodMs: number, task: () => void): Cancel => {
  const tick = (): void => {
    cancel = time.after(periodMs, tick)
    task()
  }
  let cancel = time.after(periodMs, tick)
  return () => cancel()
}

export const sleep = (time: Time["Service"], delayMs: number): Promise<void> =>
  new Promise((resolve) => time.after(delayMs, resolve))

/** A sleep that a signal ends. It says whether the time has passed. */
export function pause(time: Time["Service"], delayMs: number, signal: AbortSignal): Promise<boolean> {
  return new Promise((resolve) => {
    if (signal.aborted) return resolve(false)
    const end = (): void => {
      cancel()
      signal.removeEventListener("abort", end)
      resolve(!signal.aborted)
    }
    const cancel = time.after(Math.max(0, delayMs), end)
    signal.addEventListener("abort", end)
  })
}
