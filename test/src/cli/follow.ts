import { onTestFinished } from "vitest"
import { spawnRune } from "../../support/rune.ts"
import { until } from "../../support/until.ts"

/** Runs a command until the test ends. Gives a way to wait for what it prints. */
export function follow(dev, line) {
  const child = spawnRune(line.split(" "), { home: dev.home, env: { RUNE_CLI_CONFIG: dev.config } })
  onTestFinished(() => void child.kill())
  let output = ""
  child.stdout.on("data", (text) => (output += text))
  return (pattern) => until(`${pattern} is printed`, () => pattern.test(output) && output)
}
