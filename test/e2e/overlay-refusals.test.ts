import { expect, it, onTestFinished } from "vitest"
import { createNetwork } from "../support/hosts.ts"
import { describeWith } from "../support/needs.ts"
import { RuneNode } from "../support/rune.ts"
import { clusterForTest, expectRefusal } from "./support.ts"

describeWith(["root", "nats-server", "ip", "nft", "conntrack"], "the kernel network mode", () => {
  it("is the default for root, and refuses a host that it would harm", async () => {
    const network = await createNetwork(2)
    onTestFinished(network.destroy)
    const [near, far] = network.hosts
    const cluster = clusterForTest({ clientHost: near, network: "kernel" })
    const addAddress = (host, cidr) => host.exec("ip", ["address", "add", cidr, "dev", "eth0"])
    const attempt = (name, host, address, ...args) => {
      const node = new RuneNode({ home: cluster.home, name, host, args: ["server", "--advertise", address, ...args] })
      onTestFinished(() => node.destroy())
      return node.launch().outcome()
    }
    await addAddress(near, "198.51.100.1/24")
    expectRefusal(await attempt("public", near, "198.51.100.1"), /not encrypted.*--allow-public-overlay/)
    expectRefusal(
      await attempt("clash", near, near.address, "--instance-cidr", "10.77.0.0/16"),
      "The instance range 10.77.0.0/16 overlaps 10.77.0.0/24, which this host has on eth0.",
    )
    expect((await near.exec("nft", ["list tables"])).stdout).not.toContain("rune")

    await cluster.add("server", "s1", { host: near, args: ["--instance-cidr", "10.200.0.0/16"] })
    expectRefusal(await attempt("second", near, "198.51.100.1", "--allow-public-overlay"), "another node on this host")
    await addAddress(far, "10.96.7.1/24")
    const joiner = cluster.define("agent", "a1", { host: far }).launch(await cluster.joinFlags("agent", "a1"))
    expectRefusal(await joiner.outcome(), "The service range 10.96.0.0/16 overlaps 10.96.7.0/24")
    expect((await cluster.json("get", "network")).nodes).toMatchObject([{ mode: "local" }, { cidr: "10.200.0.0/24" }])
  })
})
