import { describe, it } from "vitest"
import { missing } from "./programs.ts"

/** A suite that needs root or programs. Without them it is skipped, with a note that says what to install. */
export function describeWith(needs, name, suite) {
  const remedy = missing(needs)
  if (remedy) it(name, ({ skip }) => skip(remedy))
  else describe(name, suite)
}
