import { describe, expect, it } from "vitest"
import { KINDS } from "../../domain/kinds.ts"
import { admit } from "../../domain/stack/admission.ts"
import { ReportStack } from "../../domain/stack/decide-runs.ts"
import { World } from "../../src/testing/world.ts"

const ref = { namespace: "default", name: "dns" }
const blob = (digit) => ({ digest: String(digit).repeat(64), size: 1 })
const DEFAULTS = { create: "allow", update: "allow", replace: "approve", delete: "approve" }
const adopted = (isIntact) => ({ adopted: { id: "7", isIntact } })

function site(spec = {}) {
  const world = new World()
  world.describe("n1", { hasTofu: true })
  const row = () => world.state.stacks.get("default/dns")
  const view = () => KINDS.stacks.view(world.state, row())
  const tell = (report, { id, nodeId } = row().run.lease) =>
    world.send(`node:${nodeId}`, ReportStack.make({ ...ref, lease: id, report }))
  const cast = (text, more = spec) =>
    world.submit({ type: "ApplyStack", spec: { ...ref, files: { "main.tf": text }, ...more } })
  function plan(action) {
    tell({ step: "Initialised", lock: "pins", rootDigest: blob(0).digest })
    tell({ step: "Planned", changes: [{ address: "a.b", action }], plan: blob(1) })
  }
  function apply(digit, outputs = {}) {
    tell({ step: "Starting" })
    tell({ step: "Applied", saved: { state: blob(digit) } })
    tell({ step: "Verified", resources: ["a.b"], outputs, secrets: {} })
  }
  const ask = (type, fields) => world.submit({ type, ...ref, ...fields })
  return { world, row, view, tell, cast, plan, apply, ask }
}

function applied(spec) {
  const stack = site(spec)
  stack.cast("one")
  stack.plan("create")
  stack.apply(2, { host: "a" })
  expect(stack.view().status).toBe("Ready")
  return stack
}

describe("admission", () => {
  it.each([
    ["create", {}, {}, "allow"],
    ["update", {}, {}, "allow"],
    ["replace", {}, {}, "approve"],
    ["delete", {}, {}, "approve"],
    ["forget", {}, {}, "approve"],
    ["create", {}, { create: "approve" }, "approve"],
    ["replace", {}, { replace: "allow" }, "allow"],
    ["replace", {}, { replace: "allow", delete: "refuse" }, "refuse"],
    ["keep", adopted(true), {}, "allow"],
    ["update", adopted(true), {}, "allow"],
    ["update", adopted(false), {}, "refuse"],
    ["create", adopted(true), {}, "refuse"],
    ["replace", adopted(true), { replace: "allow" }, "refuse"],
    ["delete", adopted(true), { delete: "allow" }, "refuse"],
  ])("rules %s of %o under %o as %s", (action, more, policy, verdict) => {
    const changes = [
      { address: "x.first", action: "keep" },
      { address: "x.y", action, ...more },
    ]
    expect(admit(changes, { ...DEFAULTS, ...policy }).verdict).toBe(verdict)
  })
})

it("publishes outputs, and then writes nothing: not for time, a new leader or the same cast", () => {
  const { world, cast } = applied()
  expect(world.state.configmaps.get("default/dns").data).toEqual({ host: "a" })
  const before = world.entries.length
  world.changeLeader()
  world.wait(60_000)
  cast("one")
  expect(world.entries.slice(before).map(({ events }) => events)).toEqual([[]])
})

it("approves only the plan that was seen", () => {
  const { cast, plan, ask, view } = applied()
  cast("two")
  plan("replace")
  expect(view()).toMatchObject({ status: "AwaitingApproval", run: { number: 2 } })
  cast("three")
  plan("delete")
  expect(ask("ApproveStack", { run: 2 }).refusal.reason).toBe("Conflict")
  ask("DiscardStackPlan", { run: 3 })
  expect(view()).toMatchObject({ status: "Refused", statusReason: "Discarded" })
  expect(view().history.map(({ outcome }) => outcome)).toEqual(["Succeeded", "Superseded", "Discarded"])
})

it("moves a run that has changed nothing to another node, and fences the first", () => {
  const { world, cast, row, tell } = site()
  world.join("n2", "agent", { hasTofu: true })
  cast("one")
  const { lease } = row().run
  world.silence(lease.nodeId)
  world.wait(15_000)
  expect(row().run.lease.nodeId).not.toBe(lease.nodeId)
  expect(tell({ step: "Planned", changes: [] }, lease).refusal.reason).toBe("Conflict")
})

describe("an apply whose node falls silent", () => {
  function interrupted() {
    const stack = applied()
    stack.world.join("n2", "agent", { hasTofu: true })
    stack.cast("two")
    stack.plan("update")
    stack.tell({ step: "Starting" })
    stack.tell({ step: "Saved", saved: { state: blob(3) } })
    stack.world.silence("n1")
    stack.world.wait(15_000)
    return { ...stack, lease: stack.row().run.lease }
  }

  it("is not tried again, whatever happens, until it is resolved, and the next plan is held", () => {
    const { world, view, cast, ask, row, plan, tell, lease } = interrupted()
    world.changeLeader()
    cast("three")
    world.wait(600_000)
    expect(view()).toMatchObject({ status: "Uncertain", stateDigest: blob(3).digest, run: { number: 2 } })
    for (const type of ["PlanStack", "RollbackStack", "DestroyStack", "DeleteStack", "ResolveStack"])
      expect(ask(type).refusal.reason).toBe("Conflict")
    ask("ResolveStack", { force: true })
    expect(row().run.lease.nodeId).toBe("n2")
    expect(tell({ step: "Applied", saved: { state: blob(4) } }, lease).refusal.reason).toBe("Conflict")
    plan("create")
    expect(view()).toMatchObject({ status: "AwaitingApproval", stateDigest: blob(3).digest })
  })

  it("is settled by its node's late word", () => {
    const { world, view, tell } = interrupted()
    world.hear("n1")
    world.wait(1_000)
    tell({ step: "Applied", saved: { state: blob(4) } })
    tell({ step: "Verified", resources: [], outputs: {}, secrets: {} })
    expect(view()).toMatchObject({ status: "Ready", stateDigest: blob(4).digest })
  })
})

it("rolls back to the last other configuration, keeps ten checkpoints, and restores a state only when asked", () => {
  const { world, cast, plan, apply, ask, view } = applied()
  for (let round = 0; round < 12; round++) {
    cast(`text ${round}`)
    plan("update")
    apply(round % 10)
  }
  expect(world.state.checkpoints.size).toBe(10)
  expect(ask("RollbackStack", { to: 1 }).refusal.reason).toBe("NotFound")
  ask("RollbackStack")
  expect(view()).toMatchObject({ status: "Planning", files: { "main.tf": "text 10" }, stateDigest: blob(1).digest })
  ask("RollbackStack", { to: 8, withState: true })
  expect(view()).toMatchObject({ files: { "main.tf": "text 6" }, stateDigest: blob(6).digest })
})

it("waits for a configmap, runs again when it changes, and keeps it from being deleted", () => {
  const { world, cast, plan, apply, view } = site({ variables: { zone: "{{ configmap:site/zone }}" } })
  const define = (zone) => world.submit({ type: "ApplyConfigmap", spec: { name: "site", data: { zone } } })
  cast("one")
  expect(view()).toMatchObject({ status: "Pending", statusReason: "ConfigMissing" })
  define("a")
  plan("create")
  apply(2)
  define("b")
  expect(view()).toMatchObject({ status: "Planning", run: { number: 2 } })
  expect(world.submit({ type: "DeleteConfigmap", name: "site" }).refusal.message).toContain('stack "dns"')
})

it("never writes its outputs over another's configmap", () => {
  const { world, cast } = site()
  world.submit({ type: "ApplyConfigmap", spec: { name: "dns", data: { mine: "1" } } })
  expect(cast("one").refusal.reason).toBe("Conflict")
})

it("fails with the cause when no node has tofu, and tries again at the next cast", () => {
  const { world, cast, view } = site()
  world.describe("n1")
  cast("one")
  expect(view()).toMatchObject({ status: "Failed", statusReason: "TofuMissing" })
  world.describe("n1", { hasTofu: true })
  cast("one")
  expect(view().status).toBe("Planning")
})

describe("deletion", () => {
  it("destroys first, and takes the outputs and checkpoints along", () => {
    const { world, ask, plan, apply } = applied()
    ask("DeleteStack")
    plan("delete")
    apply(3)
    expect([world.state.stacks.size, world.state.checkpoints.size, world.state.configmaps.size]).toEqual([0, 0, 0])
  })

  it("is off when admission refuses it", () => {
    const { ask, plan, view } = applied({ admission: { delete: "refuse" } })
    ask("DeleteStack")
    plan("delete")
    expect(view()).toMatchObject({ status: "Refused", resources: ["a.b"] })
    expect(view().isDeleting).toBeUndefined()
  })
})
