import { expect, it } from "vitest"
import { negotiate } from "../../../src/runners/docker/engine.ts"

it.each([
  ["1.12", "1.41", "v1.41"],
  ["1.44", "1.52", "v1.52"],
  ["1.44", "1.60", "v1.52"],
  ["1.55", "1.60", "v1.55"],
])("speaks to an engine that knows %s to %s in %s", async (MinAPIVersion, ApiVersion, spoken) => {
  const dial = (options) => ({ options, version: async () => ({ MinAPIVersion, ApiVersion }) })
  expect((await negotiate(dial)).options.version).toBe(spoken)
})
