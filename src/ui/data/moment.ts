import { Cell, useCell } from "./cell.ts"
import { useParams } from "./place.ts"

const TICK_MS = 5_000

/** The index that the slider is at, unless it is live. */
export function useAt(): number | undefined {
  const { at = "" } = useParams()
  return /^\d{1,15}$/.test(at) ? Number(at) : undefined
}

/** When the slider's entry was decided, if it is in the past and the caller may read that entry. */
export const pastTime = new Cell<number | undefined>(undefined)

const tick = new Cell(0)
setInterval(() => tick.set(tick.value + 1), TICK_MS)

/** The time that ages are counted to. */
export function useNow(): number {
  useCell(tick)
  return useCell(pastTime) ?? Date.now()
}
