import { defineConfig } from "vitest/config"

export default defineConfig({
  test: {
    include: ["test/scenarios/**/*.scenario.ts"],
    reporters: ["verbose"],
    // Each stage starts from what the last one left.
    bail: 1,
    fileParallelism: false,
    testTimeout: 900_000,
    hookTimeout: 900_000,
  },
})
