export interface Backoff {
  readonly firstMs: number
  readonly maxMs: number
}

/** The wait after `failures` failures in a row. The first retry is immediate; then the wait doubles. */
export const delayAfter = (backoff: Backoff, failures: number): number =>
  failures <= 1 ? 0 : Math.min(backoff.maxMs, backoff.firstMs * 2 ** (failures - 2))
