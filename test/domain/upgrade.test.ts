import { expect, it, vi } from "vitest"
import { formatOf } from "../../domain/cluster/model.ts"
import { AnnounceRestart } from "../../domain/node/decide.ts"
import { World } from "../../src/testing/world.ts"

const program = vi.hoisted(() => ({ FORMAT_VERSION: 1, FORMAT_NEEDED: {} }))
vi.mock("../../domain/cluster/format.ts", () => program)

const NEXT = { version: "2.0.0", format: 2 }

/** Founded by this version, and now led by a next one in which draining is new. */
function upgrading() {
  program.FORMAT_VERSION = 1
  const world = new World()
  world.join("n2", "agent", { format: 1 })
  program.FORMAT_VERSION = 2
  program.FORMAT_NEEDED.NodeAvailabilityChanged = ({ availability }) => (availability === "Draining" ? 2 : 1)
  world.describe("n1", NEXT)
  const finalize = () => world.submit({ type: "FinalizeUpgrade" }).refusal?.message
  return { world, finalize }
}

it("is finalized only when every node is ready on one version, and only once", () => {
  const { world, finalize } = upgrading()
  expect(finalize()).toBe("Every node must run the same version, but n1 runs 2.0.0, n2 runs 0.")
  world.describe("n2", NEXT)
  world.send("node:n2", AnnounceRestart.make({}))
  expect(finalize()).toBe("Every node must be ready. Bring back or remove n2.")
  world.describe("n2", NEXT)
  expect(formatOf(world.state)).toBe(1)
  expect([finalize(), finalize(), formatOf(world.state)]).toEqual([undefined, undefined, 2])
  expect(world.entries.slice(-2).map(({ events }) => events)).toEqual([
    [{ type: "UpgradeFinalized", release: "2.0.0", format: 2 }],
    [],
  ])
})

it("is not finalized by a leader that has gone back", () => {
  const { world, finalize } = upgrading()
  world.describe("n2", NEXT)
  program.FORMAT_VERSION = 1
  expect(finalize()).toContain("older version")
})

it("holds back what the old version could not fold until then, and the old version after", () => {
  const { world, finalize } = upgrading()
  const set = (availability) => world.submit({ type: "SetNodeAvailability", name: "n2", availability }).refusal
  expect(set("Cordoned")).toBeUndefined()
  expect(set("Draining").message).toContain("rune cluster upgrade finalize")
  expect(world.state.nodes.get("n2").availability).toBe("Cordoned")
  world.describe("n2", NEXT)
  finalize()
  expect(set("Draining")).toBeUndefined()
  world.describe("n2", { version: "1.0.0", format: 1 })
  expect(world.entries.at(-1).refusal.message).toContain("Upgrade this node")
})
