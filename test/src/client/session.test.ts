import { describe, expect, it } from "vitest"
import { Client, RuneError } from "../../../src/client/index.ts"
import { MAX_COMMANDS_PER_CALL } from "../../../src/contract/api.ts"
import { problem } from "../../../src/contract/problem.ts"
import { until } from "../../support/until.ts"
import { applied, deadUrl, fakeServer, hangUp, noQuorum, rejectionOf } from "./fake-server.ts"

const clientOf = (servers, options = {}) =>
  new Client({ servers: servers.map((one) => one.url ?? one), token: "secret", ...options })
const echo = ({ body }) => body.map(({ scale }) => applied(scale))
const scaleAll = (client, count) => Array.from({ length: count }, (_, at) => client.scale("web", at))
const sequencesOf = ({ body }) => body.map(({ session }) => session.sequence)

describe("batching", () => {
  it("sends concurrent commands in one request, and gives each its own answer", async () => {
    const server = await fakeServer(echo)
    const answers = await Promise.all(scaleAll(clientOf([server]), 3))
    expect(answers.map(({ index }) => index)).toEqual([0, 1, 2])
    expect(server.calls).toHaveLength(1)
    expect(server.calls[0].headers.authorization).toBe("Bearer secret")
    expect(server.calls[0].body[2]).toEqual({
      type: "ScaleService",
      namespace: "default",
      name: "web",
      scale: 2,
      session: { id: expect.any(String), sequence: 3, acknowledged: 0 },
    })
  })

  it("bounds the commands in a request, and the requests in flight", async () => {
    let [open, mostOpen] = [0, 0]
    const server = await fakeServer(async (call) => {
      mostOpen = Math.max(mostOpen, ++open)
      await until("four requests have arrived", () => server.calls.length >= 4)
      open -= 1
      return echo(call)
    })
    const answers = await Promise.all(scaleAll(clientOf([server]), 9_500))
    expect(answers.every(({ index }, at) => index === at)).toBe(true)
    expect(Math.max(...server.calls.map(({ body }) => body.length))).toBe(MAX_COMMANDS_PER_CALL)
    expect(mostOpen).toBe(4)
  })

  it("bounds the bytes in a request, and refuses a command that no request can hold", async () => {
    const server = await fakeServer(({ body }) => body.map(() => applied(1)))
    const client = clientOf([server])
    const apply = (bytes) => client.apply("namespaces", { name: "a", description: "x".repeat(bytes) })
    await Promise.all([apply(300_000), apply(900_000), apply(10), apply(10)])
    expect(server.calls.map(sequencesOf).sort()).toEqual([[1], [2], [3, 4]])
    await expect(apply(17 << 20)).rejects.toThrow("over the limit of 16 MiB")
  })

  it("rejects only the command that was refused, without a retry", async () => {
    const refusal = problem("NotFound", "There is no such service.")
    const server = await fakeServer(() => [applied(7), refusal])
    const [first, second] = await Promise.allSettled(scaleAll(clientOf([server]), 2))
    expect(first.value.index).toBe(7)
    expect(second.reason).toBeInstanceOf(RuneError)
    expect(second.reason.problem).toEqual(refusal)
    expect(server.calls).toHaveLength(1)
  })

  it("sends a command as it was when it was submitted", async () => {
    const server = await fakeServer(echo)
    const command = { type: "ScaleService", name: "web", scale: 1 }
    const answer = clientOf([server]).submit(command)
    command.scale = 2
    expect((await answer).index).toBe(1)
  })
})

describe("numbering", () => {
  it("acknowledges up to the oldest command that has no answer yet", async () => {
    const server = await fakeServer(async (call, count) => {
      if (count === 1) await until("the others are through", () => server.calls.length >= 3)
      return echo(call)
    })
    const client = clientOf([server], { timeoutMs: 60_000 })
    const slow = client.scale("web", 1)
    await until("the first has arrived", () => server.calls.length === 1)
    await client.scale("web", 2)
    await client.scale("web", 3)
    await slow
    await client.scale("web", 4)
    const sessions = server.calls.map(({ body }) => body[0].session)
    expect(sessions.map(({ acknowledged }) => acknowledged)).toEqual([0, 0, 0, 3])
    expect(new Set(sessions.map(({ id }) => id)).size).toBe(1)
  })

  it("repeats a command under the same number when its answer is lost", async () => {
    const [first, second] = [await fakeServer(hangUp), await fakeServer(echo)]
    await clientOf([first, second]).scale("web", 5)
    expect(second.calls[0].body).toEqual(first.calls[0].body)
  })

  it("repeats only the commands that met an election or overload", async () => {
    const answers = [applied(0), noQuorum("unknown"), problem("Overloaded", "Busy."), applied(3)]
    const server = await fakeServer((call, count) => (count === 1 ? answers : echo(call)))
    await Promise.all(scaleAll(clientOf([server]), 4))
    expect(server.calls.map(sequencesOf)).toEqual([
      [1, 2, 3, 4],
      [2, 3],
    ])
    expect(server.calls[1].body[0].session.acknowledged).toBe(1)
  })
})

describe("the fate of a command that fails", () => {
  const fateOn = async (server, timeoutMs = 300) =>
    rejectionOf(clientOf([server], { timeoutMs }).scale("web", 1)).then((error) => [error.problem.fate, error.message])

  it("is not applied if no server took the connection", async () => {
    expect(await fateOn(await deadUrl())).toEqual(["not-applied", expect.stringContaining("was not applied")])
  })

  it("is not applied if every server said so", async () => {
    const server = await fakeServer(() => [noQuorum("not-applied")])
    expect(await fateOn(server, 2_000)).toEqual(["not-applied", "There is no leader. The change was not applied."])
  })

  it("is unknown if the server never answered", async () => {
    const server = await fakeServer(() => undefined)
    expect(await fateOn(server)).toEqual(["unknown", expect.stringContaining("may or may not have been applied")])
  })

  it("stays unknown after one doubtful try, whatever is said later", async () => {
    const busy = await fakeServer((_, count) => [noQuorum(count === 1 ? "unknown" : "not-applied")])
    expect((await fateOn(busy))[0]).toBe("unknown")
    const locked = await fakeServer((call, count) => (count === 1 ? hangUp(call) : problem("Unauthenticated", "No.")))
    expect(await fateOn(locked, 60_000)).toEqual(["unknown", expect.stringMatching(/^No\./)])
  })

  it("is told to commands that queued behind failing ones, without sending them all", async () => {
    const server = await fakeServer(() => noQuorum("not-applied"))
    const outcomes = await Promise.allSettled(scaleAll(clientOf([server], { timeoutMs: 300 }), 6_000))
    expect(outcomes.every(({ status }) => status === "rejected")).toBe(true)
    expect(outcomes.at(-1).reason.problem.fate).toBe("not-applied")
    expect(Math.max(...server.calls.map((call) => sequencesOf(call).at(-1) ?? 0))).toBeLessThanOrEqual(4_000)
  })
})
