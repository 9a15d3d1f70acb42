import { afterAll, beforeAll, expect, it } from "vitest"
import { TestCluster } from "../../support/cluster.ts"
import { describeWith } from "../../support/needs.ts"
import { sleeper } from "./workloads.ts"

describeWith(["nats-server"], "placement on two nodes", () => {
  let cluster: TestCluster
  beforeAll(async () => {
    cluster = new TestCluster()
    await cluster.add("server", "one", { address: "127.0.61.1" })
    await cluster.add("agent", "two", { address: "127.0.61.2" })
  })
  afterAll(async () => {
    // Workloads outlive their nodes.
    await cluster.rune(["delete", "namespace", "shop", "--force", "--timeout", "1m"])
    await cluster.destroy()
  })

  const must = (line) => cluster.must(...line.split(" "))
  const homes = async () =>
    (await cluster.json("get", "instances", "-n", "shop")).map(
      ({ serviceName, nodeName }) => `${serviceName}@${nodeName}`,
    )

  it("cordons, rebalances as previewed, and drains what can move", async () => {
    await must("node cordon two")
    await must("node label one disk=nvme spare=yes")
    await must("node label one spare-")
    expect(await must("describe node one")).toMatch(
      /labels:\n {2}disk: nvme\n\w[\s\S]*availability: Open[\s\S]*\ncpu +0m +\d+m +0%/,
    )
    const services = [sleeper("db", { affinity: { required: ["disk=nvme"] } }), sleeper("web", { scale: 3 })]
    await must(`cast ${cluster.write("shop.json", JSON.stringify({ services }))} -n shop`)
    expect(await homes()).toEqual(["db@one", "web@one", "web@one", "web@one"])

    await must("node uncordon two")
    const preview = await must("rebalance --dry-run --max-moves 1")
    expect(preview).toMatch(/^INSTANCE +FROM +TO\nshop\/web-\S+ +one +two\n$/)
    expect(await must("rebalance --max-moves 1")).toBe(preview)
    expect((await homes()).sort()).toEqual(["db@one", "web@one", "web@one", "web@two"])

    expect(await cluster.rune(["node", "drain", "one"])).toMatchObject({
      code: 1,
      stderr: expect.stringMatching(
        /1 instance cannot leave node one.*\n {2}shop\/db-0-\w+: Unplaceable.*not labelled disk=nvme/,
      ),
    })
    await must("node label two disk=nvme")
    expect(await must("node drain one")).toBe("node one is draining\nnode one is empty\n")
    expect(await homes()).toEqual(["db@two", "web@two", "web@two", "web@two"])
  })
})
