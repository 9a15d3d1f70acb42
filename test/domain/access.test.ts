import { hash } from "node:crypto"
import { describe, expect, it } from "vitest"
import { censored } from "../../domain/access/censor.ts"
import { ACCESS_LIFETIME_MS, ROTATION_GRACE_MS } from "../../domain/access/model.ts"
import { EVERYTHING, holds, right } from "../../domain/access/rights.ts"
import { findToken, IssueAdminToken, RotateToken } from "../../domain/access/tokens.ts"
import { tokenOfBearer } from "../../domain/access/validity.ts"
import { Configure } from "../../domain/cluster/decide.ts"
import { MAX_RECEIPTS, RESERVED_RECEIPTS } from "../../domain/receipt/model.ts"
import { Draft } from "../../projections/draft.ts"
import { transact } from "../../projections/transact.ts"
import { DENIAL_WINDOW_MS, DENIALS_PER_WINDOW, DenialBudget } from "../../src/engine/denial-budget.ts"
import { decoded, World } from "../../src/testing/world.ts"

const sha = (text) => hash("sha256", text)
const DAY_MS = 86_400_000

/** A cluster where `ada` has these rules. */
function cluster(...rules) {
  const world = new World()
  const as = (actor, command, more?) => world.decide({ actor, command: decoded(command), ...more }).refusal
  const admin = (command) => as("user:admin", command)
  const issue = (name, terms?) => admin({ type: "IssueToken", name, subjectId: "ada", secretHash: sha(name), ...terms })
  const setUp = { policies: [{ name: "own", rules }], users: [{ name: "ada", policies: ["own"] }] }
  expect(admin({ type: "Cast", ...setUp })).toBeUndefined()
  const bearer = (secret) => tokenOfBearer(world.state, sha(secret), world.now)?.name
  return { world, admin, issue, bearer, ada: (command, more?) => as("user:ada", command, more) }
}

const inShop = { resource: "services", verbs: ["get", "create"], namespace: "shop" }
const applyPolicy = (name, ...rules) => ({ type: "ApplyPolicy", spec: { name, rules } })
const applyUser = (name, ...policies) => ({ type: "ApplyUser", spec: { name, policies } })

describe("nobody grants more than they hold", () => {
  const managing = ["policies", "users", "serviceaccounts", "tokens", "admin"].map((resource) => ({
    resource,
    verbs: ["*"],
  }))
  const wider = { ...inShop, verbs: ["delete"] }

  it.each([
    ["another verb", applyPolicy("new", wider)],
    ["every verb", applyPolicy("new", { ...inShop, verbs: ["*"] })],
    ["every resource", applyPolicy("new", { ...inShop, resource: "*" })],
    ["another namespace", applyPolicy("new", { ...inShop, namespace: "bank" })],
    ["every namespace", applyPolicy("new", { ...inShop, namespace: "*" })],
    ["an edit of their own policy", applyPolicy("own", wider)],
    ["a stronger policy for themselves", applyUser("ada", "own", "readonly")],
    ["a stronger account", { type: "CreateServiceAccount", name: "ci", permissions: "admin" }],
    ["a stronger subject's token", { type: "IssueToken", name: "t", subjectId: "admin", secretHash: sha("t") }],
    [
      "a new subject's token",
      { type: "IssueToken", name: "t", subjectId: "t", policies: ["root"], secretHash: sha("t") },
    ],
    ["a server's join token", { type: "IssueJoinToken", role: "server", lifetimeSeconds: 9, secretHash: sha("t") }],
    ["a cast", { type: "Cast", policies: [{ name: "new", rules: [wider] }] }],
  ])("by %s", (_, command) => {
    const { ada, admin } = cluster(inShop, ...managing)
    expect(ada(command)?.reason).toBe("Forbidden")
    expect(admin(command)).toBeUndefined()
  })

  it("but may hand on what they do", () => {
    const { ada, world } = cluster(inShop, ...managing)
    expect(ada(applyPolicy("new", { ...inShop, verbs: ["get"] }))).toBeUndefined()
    expect(
      ada({ type: "IssueToken", name: "t", subjectId: "bo", policies: ["new"], secretHash: sha("t") }),
    ).toBeUndefined()
    const may = (verb, namespace) => holds(world.state, "user:bo", right(verb, "services", namespace))
    expect([may("get", "shop"), may("create", "shop"), may("get", "bank"), may("get", "")]).toEqual([
      true,
      false,
      false,
      false,
    ])
  })
})

it.each([
  ["a built-in policy's change", applyPolicy("readonly"), "Conflict"],
  ["a built-in policy's deletion", { type: "DeletePolicy", name: "cast" }, "Conflict"],
  ["the deletion of a policy in use", { type: "DeletePolicy", name: "own" }, "Conflict"],
  ["a policy that does not exist", applyUser("bo", "constructor"), "NotFound"],
  ["a token for nobody", { type: "IssueToken", name: "t", subjectId: "bo", secretHash: sha("t") }, "NotFound"],
  [
    "a token's own policies",
    { type: "IssueToken", name: "t", subjectId: "admin", policies: ["readonly"], secretHash: sha("t") },
    "Conflict",
  ],
  ["another token's name", { type: "IssueToken", name: "admin", subjectId: "ada", secretHash: sha("t") }, "Conflict"],
  [
    "another token's secret",
    { type: "IssueToken", name: "t", subjectId: "ada", secretHash: "0".repeat(64) },
    "Conflict",
  ],
])("%s is refused", (_, command, reason) => expect(cluster().admin(command)?.reason).toBe(reason))

it("a service account of one namespace gets a pinned copy of its policy, and is not the user of its name", () => {
  const { admin, world } = cluster()
  const create = { type: "CreateServiceAccount", name: "ada", permissions: "cast", namespace: "shop" }
  expect([admin(create), admin(create)?.reason]).toEqual([undefined, "Conflict"])
  const may = (actor, namespace) => holds(world.state, actor, right("create", "services", namespace))
  expect([may("service:ada", "shop"), may("service:ada", "bank"), may("user:ada", "shop")]).toEqual([
    true,
    false,
    false,
  ])
  expect([admin({ type: "DeleteServiceAccount", name: "ada" }), admin(create)]).toEqual([undefined, undefined])
  expect(world.state.serviceAccounts.get("ada").spec.policies).toEqual(["ada-cast"])
})

describe("a command is denied if, by the time it is decided, its token", () => {
  it.each([
    ["was revoked", ({ admin }) => admin({ type: "RevokeToken", name: "t" })],
    ["has expired", ({ world }) => world.wait(60_000)],
    [
      "lost its user, who came back",
      ({ admin }) => [admin({ type: "DeleteUser", name: "ada" }), admin(applyUser("ada", "own"))],
    ],
  ])("%s", (_, happen) => {
    const scene = cluster({ resource: "admin", verbs: ["update"] })
    const { world, issue, ada, bearer } = scene
    issue("t", { lifetimeSeconds: 60 })
    const tokenId = findToken(world.state, "t").id
    expect([ada({ type: "ConfirmEpoch" }, { tokenId }), bearer("t")]).toEqual([undefined, "t"])
    happen(scene)
    const once = { key: "k", digest: "" }
    expect([ada({ type: "ConfirmEpoch" }, { tokenId, once })?.reason, bearer("t")]).toEqual([
      "Unauthenticated",
      undefined,
    ])
    expect(world.entries.at(-1).outcome).toBe("denied")
    expect(ada({ type: "ConfirmEpoch" }, { once })).toBeUndefined()
  })
})

it("an expired token goes when the next is issued, which may take its name", () => {
  const { world, issue } = cluster()
  issue("t", { lifetimeSeconds: 1 })
  world.wait(1_000)
  expect([issue("t", { secretHash: sha("other") }), world.state.tokens.size]).toEqual([undefined, 2])
})

describe("a refresh token", () => {
  function session() {
    const scene = cluster()
    scene.issue("r0", { kind: "refresh" })
    const rotate = (from) => {
      const hashes = { spentHash: sha(`r${from}`), refreshHash: sha(`r${from + 1}`), accessHash: sha(`a${from + 1}`) }
      scene.world.decide({ actor: "system:refresh", command: RotateToken.make({ firstHash: sha("r0"), ...hashes }) })
      const { refusal, events } = scene.world.entries.at(-1)
      return refusal?.reason ?? events[0]?.reason ?? events[0]?.type
    }
    return { ...scene, rotate, pass: (milliseconds) => (scene.world.now += milliseconds) }
  }

  it("is never a bearer's, and gives one that lasts a short while", () => {
    const { bearer, rotate, pass } = session()
    expect([bearer("r0"), rotate(0), bearer("r1"), bearer("a1")]).toEqual([undefined, "TokenRotated", undefined, "r0"])
    pass(ACCESS_LIFETIME_MS)
    expect([bearer("a1"), rotate(1), bearer("a1"), bearer("a2")]).toEqual([undefined, "TokenRotated", undefined, "r0"])
  })

  it("has the lifetimes that the cluster is configured with", () => {
    const { world, issue, bearer, rotate, pass } = session()
    const settings = { accessLifetimeMs: 2_000, refreshLifetimeSeconds: 60, rotationGraceMs: 1_000 }
    world.send("system:runefile", Configure.make({ settings }))
    issue("later", { kind: "refresh" })
    expect(findToken(world.state, "later").lifetimeSeconds).toBe(60)
    rotate(0)
    pass(1_999)
    expect(bearer("a1")).toBe("r0")
    pass(1)
    expect([bearer("a1"), rotate(0)]).toEqual([undefined, "Reused"])
  })

  it("may be repeated for a moment, and is revoked by a later reuse", () => {
    const { bearer, rotate, pass } = session()
    rotate(0)
    pass(ROTATION_GRACE_MS - 1)
    expect([rotate(0), rotate(1), bearer("a1")]).toEqual([undefined, undefined, "r0"])
    pass(1)
    expect([rotate(0), bearer("a1"), rotate(1)]).toEqual(["Reused", undefined, "Unauthenticated"])
  })

  it("slides with each use, and is revoked by a secret of any age", () => {
    const { rotate, pass } = session()
    for (const step of [0, 1, 2]) expect([pass(29 * DAY_MS), rotate(step)][1]).toBe("TokenRotated")
    expect(rotate(0)).toBe("Reused")
  })

  it("expires when it is not used", () => {
    const { rotate, pass } = session()
    pass(30 * DAY_MS)
    expect(rotate(0)).toBe("Unauthenticated")
  })
})

describe("the last way in", () => {
  const closings = [
    ["revoking the token", { type: "RevokeToken", name: "admin" }],
    ["deleting its user", { type: "DeleteUser", name: "admin" }],
    ["taking the policy away", applyUser("admin", "readonly")],
  ]

  it.each(closings)("is not closed by %s, until there is another", (_, command) => {
    const { admin, issue } = cluster({ resource: "*", verbs: ["*"] })
    issue("brief", { lifetimeSeconds: 60 })
    expect(admin(command)?.reason).toBe("Conflict")
    issue("lasting")
    expect(admin(command)).toBeUndefined()
  })

  it.each(closings)("comes back with a recovered token, after %s", (_, command) => {
    const { world, admin, ada, issue, bearer } = cluster({ resource: "*", verbs: ["*"] })
    issue("lasting")
    admin(command)
    expect(ada(applyPolicy("own"))?.reason).toBe("Conflict")
    world.send("system:recover-token", IssueAdminToken.make({ secretHash: sha("recovered") }))
    expect(bearer("recovered")).toMatch(/^admin/)
    expect(holds(world.state, "user:admin", EVERYTHING)).toBe(true)
  })
})

it("the log shows no hash to anybody, and who has access only to those who may list it", () => {
  const { world } = cluster({ resource: "audit", verbs: ["list"] })
  world.join("n2")
  const shown = (reader) =>
    JSON.stringify(
      censored(
        world.state,
        reader,
        world.entries.flatMap(({ events }) => events),
      ),
    )
  expect(shown("user:admin")).toMatch(/UserCreated.*TokenIssued.*JoinTokenIssued/)
  expect(shown("user:admin")).not.toMatch(/[0-9a-f]{64}/)
  expect(shown("user:ada")).toContain("NodeJoined")
  expect(shown("user:ada")).not.toMatch(/Token|User|Policy/)
})

it("an actor that has filled the table of receipts leaves room for the others", () => {
  const { world, ada, admin } = cluster({ resource: "admin", verbs: ["update"] })
  const draft = new Draft(world.state)
  const receipt = { outcomes: [[0, { index: 1, impacts: [] }]], expiresAt: world.now + 1 }
  for (let key = 1; key < MAX_RECEIPTS; key++)
    draft.put("receipts", { ...receipt, key: `user:${key < RESERVED_RECEIPTS ? "ada" : "hog"} key ${key}` })
  world.state = draft.state
  const send = (key) => ada({ type: "ConfirmEpoch" }, { once: { key, digest: "" } })?.reason
  const other = world.decide({ actor: "user:admin", command: { type: "ConfirmEpoch" }, once: { key: "a", digest: "" } })
  expect([other.refusal, send("a"), send("b"), admin({ type: "ConfirmEpoch" })]).toEqual([
    undefined,
    undefined,
    "Overloaded",
    undefined,
  ])
})

describe("the leader logs only so many", () => {
  function logged(budget, world, actor, command) {
    const surroundings = { now: world.now, newId: () => "id", needsVoteOf: () => undefined }
    const tries = Array.from({ length: DENIALS_PER_WINDOW + 5 }, () =>
      transact(world.state, { actor, command }, surroundings),
    )
    const charged = tries.map((one) => budget.charge(one, world.state))
    expect(charged.map(({ outcome }) => outcome.refusal)).toEqual(tries.map(({ outcome }) => outcome.refusal))
    return charged.filter(({ entry, state }) => entry || state !== world.state).length
  }

  it.each([
    ["denials of a user", "user:ada", { type: "ConfirmEpoch" }],
    ["empty casts", "user:ada", { type: "Cast" }],
    ["refusals of a node", "node:n1", { type: "ReportInstance", id: "gone", generation: 1 }],
  ])("%s, each minute", (_, actor, command) => {
    const [{ world }, budget] = [cluster(), new DenialBudget()]
    expect([logged(budget, world, actor, command), logged(budget, world, actor, command)]).toEqual([
      DENIALS_PER_WINDOW,
      0,
    ])
    expect(logged(budget, world, "user:bo", { type: "ConfirmEpoch" })).toBe(DENIALS_PER_WINDOW)
    expect(logged(budget, world, "user:admin", { type: "Disclose", what: "key" })).toBe(DENIALS_PER_WINDOW + 5)
    world.now += DENIAL_WINDOW_MS
    expect(logged(budget, world, actor, command)).toBe(DENIALS_PER_WINDOW)
  })
})
