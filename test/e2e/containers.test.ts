import { afterAll, beforeAll, expect, it, onTestFinished } from "vitest"
import { BUSYBOX, createHost } from "../support/hosts.ts"
import { describeWith } from "../support/needs.ts"
import { startDev } from "../support/rune.ts"
import { until } from "../support/until.ts"
import { cast, clusterForTest, identities, instancesOf, logOf, places, untilReady } from "./support.ts"
import { startWriter } from "./writer.ts"

const WEB = {
  name: "web",
  image: BUSYBOX,
  scale: 3,
  command: "sh",
  args: ["-c", "trap exit TERM; echo $RUNE_INSTANCE_ID > /tmp/index.html; httpd -f -p 80 -h /tmp & wait"],
  ports: [{ name: "http", port: 80 }],
}

describeWith(["root", "ip", "dockerd", "busybox", "nats-server"], "containers on a real engine", () => {
  let host: Awaited<ReturnType<typeof createHost>>
  let engine: Awaited<ReturnType<typeof host.startDocker>>
  beforeAll(async () => {
    host = await createHost()
    engine = await host.startDocker()
  })
  afterAll(() => host.destroy())

  const containerIds = async () => (await engine.docker.listContainers({ all: true })).map(({ Id }) => Id).sort()
  const idsOf = (instances) => instances.map(({ containerId }) => containerId).sort()
  const networks = () => engine.docker.listNetworks({ filters: { type: ["custom"] } })

  async function expectAnswers(instances) {
    for (const { id, endpoints } of instances) {
      const url = `http://${endpoints[0].host}:${endpoints[0].port}/`
      const { stdout } = await until(`${url} answers`, () => host.exec("busybox", ["wget", "-qO-", url]))
      expect(stdout.trim()).toBe(id)
    }
  }

  it("outlive kill -9 of rune dev, and go with Ctrl-C", async () => {
    const dev = await startDev({ env: { DOCKER_HOST: engine.DOCKER_HOST } })
    onTestFinished(dev.destroy)
    await cast(dev, WEB)
    const before = await untilReady(dev, "web", 3)

    await dev.node.stop("SIGKILL")
    await expectAnswers(before)
    await dev.node.start()
    // A node that starts a further container has dealt with those that it found.
    await cast(dev, { ...WEB, scale: 4 })
    const after = await untilReady(dev, "web", 4)
    expect(identities(after)).toEqual(expect.arrayContaining(identities(before)))
    expect(await containerIds()).toEqual(idsOf(after))

    expect(await dev.node.stop("SIGINT")).toBe(0)
    expect(await containerIds()).toEqual([])
    expect(await networks()).toEqual([])
  })

  it("are kept running by three servers, through the loss of a container, the leader and every server", async () => {
    const cluster = clusterForTest({ env: { DOCKER_HOST: engine.DOCKER_HOST } })
    await cluster.addServers(places(80, 3))
    await cast(cluster, WEB)
    const first = await untilReady(cluster, "web", 3)
    expect(first.map(({ nodeName }) => nodeName).sort()).toEqual(["s1", "s2", "s3"])
    await expectAnswers(first)

    await engine.docker.getContainer(first[0].containerId).kill()
    const second = await untilReady(cluster, "web", 3, ({ id }) => id !== first[0].id)
    expect(identities(second)).toEqual(expect.arrayContaining(identities(first.slice(1))))
    await expectAnswers(second)

    await Promise.all(cluster.nodes.map((node) => node.crash()))
    await expectAnswers(second)
    await Promise.all(cluster.nodes.map((node) => node.start()))
    expect(identities(await untilReady(cluster, "web", 3))).toEqual(identities(second))

    const writer = await startWriter(cluster)
    await writer.progress(200)
    expect(await containerIds()).toEqual(idsOf(second))
    const leader = await cluster.leader()
    await Promise.all([leader.killNats(), leader.stop("SIGKILL")])
    await writer.progress(200)
    await writer.stop()
    writer.expectExactlyOnceIn(await logOf(cluster))

    await cluster.must("scale", "web", "5")
    await expectAnswers(await untilReady(cluster, "web", 5, ({ nodeName }) => nodeName !== leader.name))
    await cluster.must("delete", "service", "web", "--force")
    expect(await instancesOf(cluster, "web")).toEqual([])

    expect(await containerIds()).toEqual(idsOf(second.filter(({ nodeName }) => nodeName === leader.name)))
    await leader.start()
    await until("Docker holds nothing", async () => (await containerIds()).length + (await networks()).length === 0)
  })
})
