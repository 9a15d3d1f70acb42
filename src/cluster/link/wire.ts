import type { Cancel } from "../../ports/time.ts"

/** Carries messages of up to 900 KiB between nodes. It may lose, delay, duplicate and reorder them. */
export interface Wire {
  send(to: string, bytes: Uint8Array): void
  /** `from` is authenticated. */
  listen(receive: (from: string, bytes: Uint8Array) => void): Cancel
}
