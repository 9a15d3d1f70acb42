import { once } from "node:events"
import { createInterface } from "node:readline"
import { fileURLToPath } from "node:url"
import { afterAll, beforeAll, beforeEach, expect, it, onTestFailed } from "vitest"
import { describeWith } from "../../support/needs.ts"
import {
  fetchFrom,
  KERNEL_NEEDS,
  namesOf,
  OverlaySite,
  onNode,
  untilAnswers,
  webService,
} from "../../support/overlay.ts"
import { until } from "../../support/until.ts"

const LOAD = fileURLToPath(new URL("load.mjs", import.meta.url))
const MORE_REQUESTS = 100

const web = (version) =>
  webService("web", {
    scale: 3,
    env: { VERSION: version },
    drainSeconds: 2,
    expose: { port: "http", host: "shop.test" },
    networkPolicy: { ingress: [{ from: [{ service: "client" }] }] },
  })

/** It is not given up with its node, whose `rune` may be the one that is killed. */
const client = webService("client", { ...onNode("a"), atMostOne: true })

const asker = {
  name: "asker",
  ...onNode("b"),
  process: { command: "sh", args: ["-c", "until curl -s --noproxy '*' db; do sleep 1; done; exec sleep 3600"] },
}

function startLoad(place, path) {
  const child = place.spawn(process.execPath, [LOAD, JSON.stringify(path)])
  const lines = createInterface({ input: child.stdout })
  const counts = async () => {
    child.stdin.write("\n")
    return JSON.parse((await once(lines, "line"))[0])
  }
  return { counts, stop: () => child.kill("SIGKILL") }
}

describeWith([...KERNEL_NEEDS, "curl"], "a network of three hosts", () => {
  const site = new OverlaySite()
  const all = {}
  const loads = {}
  const first = (name) => all[name].instances[0]
  const resurvey = async () => Object.assign(all, await site.survey())

  /** Every path goes on serving, and none has ever failed. */
  async function expectTraffic() {
    for (const [path, load] of Object.entries(loads)) {
      const before = await load.counts()
      const after = await until(`more requests pass ${path}`, async () => {
        const counts = await load.counts()
        return (counts.served >= before.served + MORE_REQUESTS || counts.failures.length > 0) && counts
      })
      expect({ path, failures: after.failures.slice(0, 10) }).toEqual({ path, failures: [] })
    }
  }

  const untilSettled = (isWanted = () => true) =>
    until("web has three ready instances, and no others", async () => {
      const { instances } = (await resurvey()).web
      return instances.length === 3 && instances.every((one) => one.ready && one.status === "Running" && isWanted(one))
    })

  beforeAll(async () => {
    await site.start({ a: ["server", "--label", "rune.io/role=edge"], b: ["server"], c: ["server"] }, { spare: 1 })
    await site.cluster.untilVoters(3)
    const store = webService("store", { ...onNode("c"), dnsAliases: ["db"] })
    await site.cast(web("1"), client, webService("stranger", onNode("b")), store, asker)
    await resurvey()
  })
  beforeEach(() => onTestFailed(() => site.printOutput()))
  afterAll(async () => {
    for (const load of Object.values(loads)) load.stop()
    await site.destroy()
  })

  it("leads a container to a service on another host, by name and by VIP", async () => {
    const { name } = first("store")
    await untilAnswers(await site.inside(first("client")), all.store.vip, all.store.instances)
    for (const host of [
      "store",
      "store.default.rune",
      "db",
      "store:9000",
      "store-0.store.default.rune:8080",
      all.store.vip,
    ])
      expect(await site.shell(first("client"), `timeout 30 wget -qO- ${host}`), host).toBe(name)
    await until("a process has found it by name", async () => (await site.cluster.must("logs", "asker")).includes(name))
  })

  it("keeps a denied peer out, by VIP and by direct address, on its own host and on others", async () => {
    const [friend, stranger] = await Promise.all(["client", "stranger"].map((name) => site.inside(first(name))))
    expect(new Set(all.web.instances.map(({ nodeName }) => nodeName)).size).toBe(3)
    for (const url of [all.web.vip, ...all.web.instances.map(({ ip }) => `${ip}:8080`)]) {
      expect(namesOf(all.web.instances)).toContain(await fetchFrom(friend, url))
      expect(await fetchFrom(stranger, url, 2), url).toBe("unanswered")
    }
    await site.cluster.must("delete", "service", "store", "--force")
  })

  it("takes load through ingress and through a VIP", async () => {
    const { nodes } = await site.cluster.json("get", "network")
    const outsider = site.network.hosts[3]
    loads.ingress = startLoad(outsider, { host: "shop.test", address: site.hostOf("a").address })
    loads.vip = startLoad(await site.inside(first("client")), { host: "web.default.rune", resolver: nodes[0].gateway })
    await expectTraffic()
  })

  it("fails no request in a rolling update", async () => {
    const old = namesOf(all.web.instances)
    await site.cast(web("2"))
    await untilSettled(({ name }) => !old.includes(name))
    await expectTraffic()
  })

  it("fails no request in a drain", async () => {
    expect(all.web.instances.map(({ nodeName }) => nodeName)).toContain("c")
    await site.cluster.must("node", "drain", "c")
    await untilSettled(({ nodeName }) => nodeName !== "c")
    await expectTraffic()
    await site.cluster.must("node", "uncordon", "c")
  })

  it("fails no request when the leader is killed", async () => {
    const leader = await site.cluster.leader()
    await leader.crash()
    await site.cluster.leader()
    await expectTraffic()
    await leader.start()
    await untilSettled()
    await expectTraffic()
  })

  it("fails no request as rune restarts on each host", async () => {
    for (const node of site.cluster.nodes) {
      await node.stop()
      await node.start()
      await expectTraffic()
    }
  })

  it("holds a rolling update's signals back while the client's own node is restarting", async () => {
    const old = namesOf((await resurvey()).web.instances)
    const file = site.cluster.write("next.yaml", JSON.stringify({ services: [web("3")] }))
    const node = site.cluster.node("a")
    await node.stop()
    await site.cluster.must("cast", file, "--detach")
    await until("an old instance is to stop", async () =>
      (await resurvey()).web.instances.some(({ status }) => status === "Terminating"),
    )
    await expectTraffic()
    await node.start()
    await untilSettled(({ name }) => !old.includes(name))
    await expectTraffic()
  })

  it("goes on with every server stopped", async () => {
    await Promise.all(site.cluster.nodes.map((node) => node.crash()))
    for (let round = 0; round < 5; round++) await expectTraffic()
    await Promise.all(site.cluster.nodes.map((node) => node.start()))
    await untilSettled()
    await expectTraffic()
    for (const [path, load] of Object.entries(loads)) console.log(`${(await load.counts()).served} requests by ${path}`)
  })

  it("answers for a headless service with its ready instances, after a replacement and after a disconnect", async () => {
    for (const load of Object.values(loads)) load.stop()
    const host = site.hostOf("b")
    const { gateway } = (await site.cluster.json("get", "network")).nodes[1]
    const untilCurrent = (count) =>
      until(`DNS on b has the ${count} instances`, async () => {
        const addresses = (await resurvey()).peers.instances.map(({ ip }) => ip).sort()
        const { stdout } = await host.exec("busybox", ["nslookup", "-type=a", "peers.default.rune", gateway])
        const answers = stdout.match(/(?<=Address: )[\d.]+$/gm).sort()
        return addresses.length === count && `${answers}` === `${addresses}`
      })
    await site.cast(webService("peers", { ...onNode("a"), discovery: { mode: "headless" } }))
    await untilCurrent(1)
    await site.cluster.must("restart", "peers")
    await untilCurrent(1)
    await site.network.isolate(host)
    await until("it is scaled without b", () => site.cluster.must("scale", "peers", "2").then(() => true))
    await site.network.heal()
    await untilCurrent(2)
  })

  it("forgets the way to a node that is removed", async () => {
    const routes = async () => (await site.hostOf("a").exec("ip", ["route"])).stdout
    const { cidr } = (await site.cluster.json("get", "network")).nodes[2]
    expect(await routes()).toContain(cidr)
    await site.cluster.must("node", "remove", "c")
    await until("the route has gone", async () => !(await routes()).includes(cidr))
    expect((await site.hostOf("a").exec("nft", ["list set ip rune members"])).stdout).not.toContain("10.77.0.3")
  })
})
