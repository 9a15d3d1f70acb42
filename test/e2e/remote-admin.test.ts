import { expect, it, onTestFinished } from "vitest"
import { TestCluster } from "../support/cluster.ts"
import { createNetwork } from "../support/hosts.ts"
import { describeWith } from "../support/needs.ts"

describeWith(["root", "ip", "nft", "nats-server"], "auth.allow_remote_admin: false", () => {
  it("takes an admin's commands only on the server's machine, and other commands from anywhere", async () => {
    const { hosts, destroy } = await createNetwork(2)
    const cluster = new TestCluster()
    onTestFinished(() => cluster.destroy().finally(destroy))
    const runefile = cluster.write("runefile.yaml", "auth: {allow_remote_admin: false}")
    await cluster.add("server", "s1", { host: hosts[0], args: ["--config", runefile] })
    const user = cluster.write("user.yaml", "service: {name: web, image: web, scale: 0}\nuser: {name: ada}")
    const service = cluster.write("service.yaml", "service: {name: web, image: web, scale: 0}")
    const codeOf = async (file, host) => (await cluster.rune(["cast", file], { host })).code
    expect([await codeOf(user, hosts[1]), await codeOf(service, hosts[1]), await codeOf(user, hosts[0])]).toEqual([
      3, 0, 0,
    ])
  })
})
