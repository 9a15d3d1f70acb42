import { expect, it } from "vitest"
import { KINDS } from "../../domain/kinds.ts"
import { ClaimRotation, CompleteRotation, FailRotation } from "../../domain/rotation/decide.ts"
import { decoded, World } from "../../src/testing/world.ts"

const ref = { namespace: "default", name: "db" }
const DYNAMIC = { name: "db", type: "dynamic", engine: { name: "builtin" } }

function site(rotation = {}) {
  const world = new World()
  world.submit({ type: "ApplySecret", spec: { ...DYNAMIC, rotation } })
  const secret = () => world.state.secrets.get("default/db")
  const send = (command) => world.send("system:rotation", command)
  const claim = (revision = secret().revision) => send(ClaimRotation.make({ ...ref, revision }))
  const complete = (index, password) => send(CompleteRotation.make({ ...ref, claim: index, data: { password } }))
  return {
    world,
    secret,
    claim,
    complete,
    fail: (index) => send(FailRotation.make({ ...ref, claim: index, message: "It broke." })),
    view: () => KINDS.secrets.view(world.state, secret()),
    rotate(password) {
      world.submit({ type: "RotateSecret", ...ref })
      complete(claim().index, password)
    },
  }
}

it("gives one claim at a time, and takes a result only under the present one", () => {
  const { secret, claim, complete, fail } = site()
  const { revision } = secret()
  const first = claim(revision).index
  expect([claim(revision).refusal.reason, claim().refusal.reason]).toEqual(["Conflict", "Conflict"])
  fail(first)
  const second = claim().index
  expect(complete(first, "stale").refusal.reason).toBe("Conflict")
  complete(second, "fresh")
  expect(complete(second, "again").refusal.reason).toBe("Conflict")
  expect(secret()).toMatchObject({ generation: 1, data: { password: "fresh" } })
})

it("keeps the version when a rotation fails, and tries again ever more slowly", () => {
  const { world, claim, fail, rotate, view } = site({ interval: "30d" })
  rotate("one")
  const waitSeconds = () => (Date.parse(view().nextRotation) - world.now) / 1000
  expect(waitSeconds()).toBe(30 * 86_400)
  const waits = [1, 2, 3].map(() => fail(claim().index) && waitSeconds())
  expect([view().version, view().status, ...waits]).toEqual([1, "Failed", 30, 60, 120])
})

it("holds services back until there are values, and rolls all but those that can reload", () => {
  const { world, rotate } = site({ onRotate: [{ reloadServices: ["files", "variables"] }] })
  const secretMounts = [{ name: "db", mountPath: "/db" }]
  const services = [
    { name: "files", secretMounts },
    { name: "variables", secretMounts, envFrom: ["secret:db"] },
    { name: "unlisted", secretMounts },
  ]
  world.submit({ type: "Cast", services: services.map((one) => ({ ...one, image: "app:1" })) })
  expect(world.live()).toEqual([])
  rotate("one")
  world.converge()
  const before = world.live().map(({ id }) => id)
  rotate("two")
  world.converge()
  const standing = services.flatMap(({ name }) =>
    world
      .live(name)
      .map(({ id, template, reload }) => [
        before.includes(id),
        template.inputs["secret default/db"].password,
        reload?.isDone,
      ]),
  )
  expect(standing).toEqual([
    [true, "two", false],
    [false, "two", undefined],
    [false, "two", undefined],
  ])
})

it("needs the privileged verb for a plugin, and for code that feeds a privileged service", () => {
  const world = new World()
  const code = { name: "mint", spec: { runtime: "shell", code: { inline: "true" } } }
  const engine = { name: "mint", type: "function", function: "mint" }
  world.submit({ type: "ApplyUser", spec: { name: "dev", policies: ["readwrite"] } })
  const refusalOf = (resources) => world.send("user:dev", decoded({ type: "Cast", ...resources })).refusal?.message
  expect(refusalOf({ secretsengines: [{ name: "own", type: "plugin", path: "/bin/sh" }] })).toContain("privileged")
  expect(
    refusalOf({ functions: [code], secretsengines: [engine], secrets: [{ ...DYNAMIC, engine: { name: "mint" } }] }),
  ).toBeUndefined()
  world.submit({ type: "ApplyService", spec: { name: "host", process: { command: "app" }, envFrom: ["secret:db"] } })
  expect(refusalOf({ functions: [code] })).toContain("privileged")
  expect(refusalOf({ secretsengines: [engine] })).toContain("privileged")
})

it.each([
  [{ engine: { name: "absent" } }, 'There is no secretsengine "absent"'],
  [{ engine: { name: "builtin", role: "pasword" } }, 'did you mean "password"'],
  [{ engine: { name: "builtin", config: { length: 4 } } }, "engine.config.length must be a whole number from 12"],
  [{ engine: { name: "builtin", config: { hosts: ["a"] } } }, "engine.config.hosts is not a known field"],
  [{ rotation: { interval: "monthly" } }, "rotation.interval must be a duration"],
  [{ type: "static" }, "type must be dynamic"],
  [{ data: { a: "b" } }, "cannot be dynamic when values are given"],
])("refuses %j", (fields, message) =>
  expect(() => {
    throw new Error(new World().submit({ type: "ApplySecret", spec: { ...DYNAMIC, ...fields } }).refusal?.message)
  }).toThrow(message),
)
