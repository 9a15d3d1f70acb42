import { isoTime } from "../core/envelope.ts"

/** `data-db-0-20300101-020000`, with as much of the volume's name as leaves room for a suffix. */
export function snapshotNameFor(volume: string, time: number): string {
  const stamp = isoTime(time).slice(0, 19).replace(/[-:]/g, "").replace("T", "-")
  return `${volume.slice(0, 41).replace(/-$/, "")}-${stamp}`
}
