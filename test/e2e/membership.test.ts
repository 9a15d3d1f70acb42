import { expect, it } from "vitest"
import { describeWith } from "../support/needs.ts"
import { until } from "../support/until.ts"
import {
  cast,
  clusterForTest,
  direct,
  expectRefusal,
  identities,
  isReady,
  isRunning,
  logOf,
  places,
  rolesIn,
  sleeper,
  untilNode,
  untilReady,
  withClient,
} from "./support.ts"
import { startWriter } from "./writer.ts"

const [first, second, third, fourth, fifth] = places(81, 5)
const ALL_VOTE = { s1: "voter", s2: "voter", s3: "voter" }

const untilCaughtUp = async (cluster, node) => {
  const { index } = await withClient(cluster, (client) => client.apply("namespaces", { name: "default" }))
  const server = await direct(cluster, node)
  await until(`${node.name} has caught up`, async () => (await server.log()).length >= index)
}

describeWith(["nats-server"], "membership", () => {
  it("keeps the second server a learner until there is a third", async () => {
    const cluster = clusterForTest()
    await cluster.add("server", "s1", first)
    const learner = await cluster.add("server", "s2", second)
    expect(await cluster.must("cluster", "promote", "s2")).toContain("is still a learner")
    expect(await rolesIn(cluster)).toEqual({ s1: "voter", s2: "learner" })
    await learner.crash()
    await cast(cluster, sleeper("idle", 0))

    await learner.start()
    await cluster.add("server", "s3", third)
    await cluster.untilVoters(3)
  })

  it("transfers, demotes, promotes, hands over and replaces servers under writes", async () => {
    const cluster = await clusterForTest().addServers([first, second, third])
    const writer = await startWriter(cluster)

    expect(await cluster.must("cluster", "transfer", "s2")).toBe("server s2 is the leader\n")
    await writer.progress()

    const demoted = await cluster.leader()
    await cluster.must("cluster", "demote", demoted.name)
    expect(await rolesIn(cluster)).toEqual({ ...ALL_VOTE, [demoted.name]: "learner" })
    expect(await cluster.leader()).not.toBe(demoted)
    expectRefusal(await cluster.rune(["cluster", "transfer", demoted.name]), /not handed over/, 5)
    await cluster.must("cluster", "promote", demoted.name)
    await cluster.untilVoters(3)

    // On a busy machine, leadership can move between asking who has it and the signal.
    const farewell = await until("a stopped leader has handed over", async () => {
      const leader = await cluster.leader()
      const left = { code: await leader.stop("SIGTERM"), nats: leader.nats, output: leader.output }
      await writer.progress()
      await leader.start()
      return left.output.includes("Handed leadership over") && left
    })
    expect(farewell).toMatchObject({ code: 0, nats: undefined })

    await cluster.add("server", "s4", fourth)
    await cluster.untilVoters(4)
    const removed = await cluster.leader()
    await cluster.must("cluster", "remove", removed.name)
    expectRefusal(await removed.outcome(), /not a member of this cluster/)
    expectRefusal(await removed.launch().outcome(), /not a member of this cluster/)
    expect(Object.keys(await rolesIn(cluster))).not.toContain(removed.name)

    await writer.progress()
    await writer.stop()
    writer.expectExactlyOnceIn(await logOf(cluster))
  })

  it("refuses a change that would lose quorum, and lets a server change its address", async () => {
    const cluster = await clusterForTest().addServers([first, second, third])
    await cast(cluster, sleeper("worker", 3))
    const before = await untilReady(cluster, "worker", 3)
    const mover = cluster.node("s3")
    await mover.stop()
    await until("s3 is seen to be down", async () =>
      (await cluster.json("cluster", "status")).members.some(({ name, reachable }) => name === "s3" && !reachable),
    )
    for (const change of ["demote", "remove"])
      expectRefusal(await cluster.rune(["cluster", change, "s2"]), /quorum|majority/, 5)
    expect(await rolesIn(cluster)).toEqual(ALL_VOTE)

    const moved = await cluster.define("server", "s3", fifth).start()
    await untilNode(cluster, "s3", (node) => isReady(node) && node.address === fifth.address)
    expect(identities(await untilReady(cluster, "worker", 3))).toEqual(identities(before))

    // From here on, nothing commits without the moved server.
    await cluster.node("s2").crash()
    await untilCaughtUp(cluster, moved)
  })

  it("admits no node with a bad token, and shuts a removed agent out", async () => {
    const cluster = clusterForTest()
    await cluster.add("server", "s1", first)
    const agent = cluster.define("agent", "a1", second)

    const expired = await cluster.joinFlags("agent", "expired", "--ttl", "1s")
    const [{ expiresAt }] = await cluster.json("get", "jointokens")
    await until("the token has expired", () => Date.now() > Date.parse(expiresAt))
    expectRefusal(await agent.launch(expired).outcome(), /expired or was revoked.*rune cluster token/)

    const revoked = await cluster.joinFlags("agent", "revoked")
    for (const { name } of await cluster.json("get", "jointokens")) await cluster.must("cluster", "revoke", name)
    expectRefusal(await agent.launch(revoked).outcome(), /expired or was revoked.*rune cluster token/)

    const forAgents = await cluster.joinFlags("agent", "a1")
    expectRefusal(await cluster.define("server", "s2", third).launch(forAgents).outcome(), /for the role "agent"/)
    expect((await cluster.json("get", "nodes")).map(({ name }) => name)).toEqual(["s1"])

    await agent.start(forAgents)
    await cast(cluster, sleeper("worker", 2))
    const own = (await untilReady(cluster, "worker", 2)).find(({ nodeName }) => nodeName === "a1")
    await cluster.must("node", "remove", "a1")
    await untilReady(cluster, "worker", 2, ({ nodeName }) => nodeName === "s1")
    expect(isRunning(own)).toBe(false)
    expectRefusal(await agent.outcome(), /not a member of this cluster. Join again with a new token/)
    expectRefusal(await agent.launch(forAgents).outcome(), /not a member of this cluster/)
  })
})
