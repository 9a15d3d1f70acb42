import { useEffect, useState } from "preact/hooks"
import { isTransient, RuneError } from "../../client/error.ts"
import { head } from "./api.ts"
import { isVisible, sleep } from "./cell.ts"

const RETRY_MS = 3_000

/** While it loads, it has the value of the question before, so that nothing flickers. */
export interface Answer<Value> {
  readonly value?: Value
  readonly error?: unknown
  readonly isLoading: boolean
}

export interface Refresh {
  readonly everyMs: number
  /** The answer cannot change unless the log has grown. */
  readonly followsLog?: true
}

export const WITH_THE_LOG: Refresh = { everyMs: 1_000, followsLog: true }

/** Asks when the key changes, and then as `refresh` says while the page is seen. `false` asks nothing. */
export function useAsk<Value>(
  key: readonly unknown[],
  ask: false | ((signal: AbortSignal) => Promise<Value>),
  refresh?: Refresh | false,
): Answer<Value> {
  const question = JSON.stringify([key, refresh, !ask])
  const [answer, setAnswer] = useState<{ question?: string; value?: Value; error?: unknown }>({})
  useEffect(() => {
    const asking = new AbortController()
    const { signal } = asking
    async function keepAsking(): Promise<void> {
      while (ask && !signal.aborted) {
        const askedAt = head.value
        const outcome = await ask(signal).then(
          (value) => ({ value }),
          (error: unknown) => ({ error }),
        )
        if (signal.aborted) return
        setAnswer({ question, ...outcome })
        const hasFailed = "error" in outcome
        if (!refresh && !(hasFailed && isPassing(outcome.error))) return
        const { everyMs = RETRY_MS, followsLog } = (!hasFailed && refresh) || {}
        do await sleep(everyMs)
        while (!signal.aborted && (!isVisible.value || (followsLog && head.value === askedAt)))
      }
    }
    void keepAsking()
    return () => asking.abort()
  }, [question])
  if (!ask) return { isLoading: false }
  return answer.question === question ? { ...answer, isLoading: false } : { value: answer.value, isLoading: true }
}

export const isPassing = (error: unknown): boolean => !(error instanceof RuneError) || isTransient(error.problem)
