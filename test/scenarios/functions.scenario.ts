import { readdirSync, readFileSync, rmSync } from "node:fs"
import { join } from "node:path"
import { expect, it, onTestFinished } from "vitest"
import { clusterForTest, places } from "../e2e/support.ts"
import { BUSYBOX, createHost } from "../support/hosts.ts"
import { describeWith } from "../support/needs.ts"
import { fetchFrom, KERNEL_NEEDS, OverlaySite, webService } from "../support/overlay.ts"
import { until } from "../support/until.ts"

const shell = (name, inline, more = {}) => ({
  name,
  spec: { runtime: "shell", image: BUSYBOX, code: { inline }, ...more },
})
const blobsOn = ({ dataDir }) => readdirSync(join(dataDir, "blobs")).filter((name) => name !== "drafts")

describeWith(KERNEL_NEEDS, "functions in a cluster", () => {
  it("run once each through the loss of the leader, and their results outlive every server", async () => {
    const host = await createHost()
    onTestFinished(host.destroy)
    const { DOCKER_HOST } = await host.startDocker()
    const [first, second, third, fourth, fifth] = places(93, 5)
    const cluster = await clusterForTest().addServers([first, second, third])
    await cluster.add("agent", "a1", { ...fourth, env: { DOCKER_HOST } })
    const client = await cluster.client({ timeoutMs: 60_000 })
    const count = "echo >> /tmp/runs; wc -l < /tmp/runs"
    const mint =
      'until [ -e /tmp/go ]; do sleep 0.1; done; echo >> /tmp/runs; echo "{\\"data\\": {\\"runs\\": \\"$(wc -l < /tmp/runs)\\"}}"'
    await client.cast({
      functions: [shell("count", count, { maxInstances: 1 }), shell("mint", mint, { timeout: "5m" })],
      secretsengines: [{ name: "mint", type: "function", function: "mint" }],
      secrets: [{ name: "minted", type: "dynamic", engine: { name: "mint" } }],
    })
    const minting = await until("the engine runs", async () =>
      (await client.list("functionruns")).find(({ instanceId }) => instanceId),
    )

    const runs = []
    const caller = async () => {
      for (let turn = 0; turn < 25; turn++)
        runs.push(await client.functions.invoke("count", { turn, at: Math.random() }))
    }
    const calling = Promise.all([caller(), caller(), caller(), caller()])
    await until("some have run", () => runs.length >= 20)
    const lost = await cluster.leader()
    await lost.crash()
    await calling
    expect(runs.map(({ output }) => Number(output)).sort((a, b) => a - b)).toEqual(runs.map((_, at) => at + 1))

    const { containerId } = (await client.list("instances")).find(({ id }) => id === minting.instanceId)
    await host.exec("docker", ["exec", containerId, "touch", "/tmp/go"])
    await until("the new leader has collected it", async () => (await client.get("secrets", "minted")).version === 1)
    expect((await client.secrets.reveal("minted")).data).toEqual({ runs: "1" })

    const newcomer = await cluster.add("server", "s4", fifth)
    await until("the new server has the blobs", () => blobsOn(newcomer).length >= 2 * runs.length)
    const key = cluster.write("cluster.key", await cluster.must("cluster", "key", "export"))
    await cluster.must("cluster", "backup", "whole.backup")
    for (const node of cluster.nodes.filter(({ name }) => name !== "a1")) {
      await node.destroy()
      rmSync(node.dataDir, { recursive: true })
    }
    const founder = cluster.node("s1")
    const target = ["--data-dir", founder.dataDir, "--name", "s1", "--advertise", first.address]
    await cluster.must("cluster", "restore", "whole.backup", "--key-file", key, ...target)
    await founder.start()
    const restored = await cluster.client()
    for (const { name, output } of runs)
      expect(await restored.functions.result(name)).toMatchObject({ output, input: expect.stringContaining("turn") })
  })

  it("reach only what their allow-list names", async () => {
    const site = new OverlaySite()
    onTestFinished(() => site.destroy())
    await site.start({ a: ["server"] }, { spare: 1 })
    const { cluster } = site
    const [server, outside] = [cluster.node("a"), site.network.hosts[1]]
    const hosts = cluster.write("hosts", `${readFileSync("/etc/hosts")}\n${outside.address} api.example\n`)
    await server.stop()
    server.prefix = ["unshare", "--mount", "sh", "-c", 'mount --bind "$0" /etc/hosts && exec "$@"', hosts]
    await server.start()
    cluster.write("index.html", "outside")
    for (const port of [7000, 7001, 7002]) {
      outside.spawn("busybox", ["httpd", "-f", "-p", `0.0.0.0:${port}`, "-h", cluster.home])
      await until("it listens", async () => (await fetchFrom(outside, `http://127.0.0.1:${port}/`)) === "outside")
    }

    const probe =
      'for target in $(tr -d \\"); do timeout 2 wget -qO /dev/null "http://$target/" && echo $target; done; true'
    const allow = [
      { host: outside.address, ports: ["7000/tcp"] },
      { host: "api.example", ports: ["7001"] },
      { host: "web", ports: ["80"] },
    ]
    const functions = [
      shell("free", probe),
      shell("fenced", probe, { networkPolicy: { allow } }),
      shell("shut", probe, { networkPolicy: { allow: [] } }),
    ]
    await cluster.must(
      "cast",
      cluster.write("all.yaml", JSON.stringify({ functions, services: [webService("web"), webService("other")] })),
    )
    const reached = async (name, targets) =>
      (await cluster.must("function", "invoke", name, "-p", JSON.stringify(targets.join(" "))))
        .split("\n")
        .filter(Boolean)
    const [allowed, denied] = [
      [`${outside.address}:7000`, "web"],
      [`${outside.address}:7002`, "other"],
    ]
    expect(await reached("free", [...allowed, ...denied])).toEqual([...allowed, ...denied])
    expect(await reached("fenced", [...denied, ...allowed, "api.example:7001", "api.example:7002"])).toEqual([
      ...allowed,
      "api.example:7001",
    ])
    expect(await reached("shut", allowed)).toEqual([])
  })
})
