import { createInterface } from "node:readline"
import { fileURLToPath } from "node:url"
import { afterAll, beforeAll, beforeEach, expect, it, onTestFailed, onTestFinished } from "vitest"
import { isAlive } from "../../src/contract/process-table.ts"
import { BUSYBOX } from "../support/hosts.ts"
import { describeWith } from "../support/needs.ts"
import {
  answersFrom,
  fetchFrom,
  KERNEL_NEEDS,
  namesOf,
  OverlaySite,
  onNode,
  untilAnswers,
  webService,
} from "../support/overlay.ts"
import { until } from "../support/until.ts"

const DATAGRAMS = fileURLToPath(new URL("fixtures/datagrams.mjs", import.meta.url))

/** Long enough for an answer that is going to come, since the same path has just given one to somebody else. */
const SILENCE_SECONDS = 1

const http = { name: "http", port: 80, targetPort: 8080 }

const SERVICES = [
  webService("web", { scale: 3, ports: [http, { name: "echo", port: 53, targetPort: 5353, protocol: "udp" }] }),
  webService("near", {
    ...onNode("a"),
    labels: { team: "blue" },
    discovery: { localityPreference: "local-only" },
    ports: [
      { ...http, hostPort: "auto" },
      { name: "open", port: 9000, hostPort: 9090, hostIP: "0.0.0.0" },
    ],
  }),
  webService("far", { ...onNode("b"), namespace: "other" }),
  webService("vault", {
    ...onNode("b"),
    ports: [{ ...http, hostPort: 8088, hostIP: "0.0.0.0" }],
    networkPolicy: {
      ingress: [
        { from: [{ serviceSelector: { team: "blue" } }], ports: ["http"] },
        { from: [{ service: "far", namespace: "other" }], ports: ["9000/tcp"] },
      ],
      egress: [
        { to: [{ service: "web" }], ports: ["80"] },
        { to: [{ namespace: "other" }], ports: ["http"] },
        { to: [{ cidr: "10.77.0.3/32" }], ports: ["7000-7001"] },
      ],
    },
  }),
  {
    name: "plain",
    ...onNode("b"),
    process: {
      command: "busybox",
      args: ["sh", "-c", "echo plain > index.html; exec busybox httpd -f -p 0.0.0.0:7100"],
    },
    ports: [{ name: "http", port: 80, targetPort: 7100 }],
    health: { readiness: { type: "tcp", port: 7100, intervalSeconds: 1 } },
  },
  webService("idle", { scale: 0 }),
]

/** Starts a program for the length of the test, and gathers the lines that it prints. */
function background(place, command, ...args) {
  const child = place.spawn(command, args)
  onTestFinished(() => void child.kill("SIGKILL"))
  const lines = []
  createInterface({ input: child.stdout }).on("line", (line) => lines.push(line))
  return { child, lines }
}

describeWith([...KERNEL_NEEDS, "curl"], "the kernel network", () => {
  const site = new OverlaySite()
  /** The services, and a place in the first instance of each. */
  const all = {}
  const from = {}
  const hosts = {}
  const first = (name) => all[name].instances[0]

  beforeAll(async () => {
    // One link is narrower than the other.
    const prepare = ([, b]) => b.exec("ip", ["link", "set", "eth0", "mtu", "1300"])
    await site.start({ a: ["server"], b: ["agent"] }, { spare: 1, prepare })
    const [a, b, outsider] = site.network.hosts
    Object.assign(hosts, { a, b, outsider })
    await site.cast(...SERVICES)
    Object.assign(all, await site.survey())
    for (const name of ["near", "far", "vault"]) from[name] = await site.inside(first(name))
    for (const host of [a, b]) await untilAnswers(host, all.web.vip, all.web.instances)
    for (const name of ["far", "vault", "plain"])
      await until(`${name} is routed to`, async () => (await fetchFrom(a, all[name].vip)).startsWith(name))
  })
  beforeEach(() => onTestFailed(() => site.printOutput()))
  afterAll(() => site.destroy())

  it("shows each node's subnet, route and use", async () => {
    const { instanceCidr, nodes } = await site.cluster.json("get", "network")
    expect(instanceCidr).toBe("10.112.0.0/12")
    expect(nodes).toMatchObject([
      { name: "a", mode: "kernel", cidr: "10.112.0.0/22", address: "10.77.0.1", mtu: 1450, capacity: 1021 },
      { name: "b", mode: "kernel", cidr: "10.112.4.0/22", address: "10.77.0.2", mtu: 1250 },
    ])
    expect(nodes[0].allocated + nodes[1].allocated).toBe(6)
    expect(await site.cluster.must("get", "network")).toMatch(/b +kernel +10\.112\.4\.0\/22 +10\.77\.0\.2 +1250/)
  })

  it("spreads a VIP over its endpoints, on declared and undeclared ports, for containers and its own instances", async () => {
    const { vip, instances } = all.web
    expect(await answersFrom(from.near, vip)).toEqual(namesOf(instances))
    expect(await answersFrom(from.far, `${vip}:9000`)).toEqual(namesOf(instances))
    expect(await answersFrom(await site.inside(instances[0]), vip)).toEqual(namesOf(instances))
  })

  it("shows a service its client's own address", async () => {
    for (const url of [all.far.vip, `${first("far").ip}:8080`])
      expect(await fetchFrom(from.near, `${url}/cgi-bin/peer`)).toBe(first("near").ip)
  })

  it("carries full packets both ways between links of different MTUs", async () => {
    expect(await fetchFrom(from.near, `${all.far.vip}/big`)).toHaveLength(200_000)
    expect(await fetchFrom(from.far, `${first("near").ip}:8080/big`)).toHaveLength(200_000)
    expect(await site.shell(first("far"), "ip link show eth0")).toContain("mtu 1250")
  })

  it("reaches a process by its VIP, on its declared ports only", async () => {
    for (const place of [from.near, from.far, hosts.b]) expect(await fetchFrom(place, all.plain.vip)).toBe("plain")
    expect(await fetchFrom(from.near, `${all.plain.vip}:7100`)).toBe("refused")
  })

  it("refuses at once where a VIP has no endpoint, or none that is local enough", async () => {
    for (const place of [from.near, hosts.a]) expect(await fetchFrom(place, all.idle.vip)).toBe("refused")
    expect(await fetchFrom(hosts.a, all.near.vip)).toBe(first("near").name)
    for (const place of [from.far, hosts.b]) expect(await fetchFrom(place, all.near.vip)).toBe("refused")
  })

  it("lets in only the peers and ports of a policy, on every path", async () => {
    const { vip } = all.vault
    const { ip, name } = first("vault")
    for (const url of [vip, `${ip}:8080`]) expect(await fetchFrom(from.near, url)).toBe(name)
    for (const url of [`${vip}:9000`, `${ip}:9000`]) expect(await fetchFrom(from.far, url)).toBe(name)
    expect(await fetchFrom(hosts.b, "127.0.0.1:8088")).toBe(name)
    const stranger = await site.inside(all.web.instances.find(({ nodeName }) => nodeName === "a"))
    const paths = [vip, `${ip}:8080`, "10.77.0.2:8088", "10.112.4.1:8088"]
    const denied = [
      ...[from.far, stranger].flatMap((place) => paths.map((url) => [place, url])),
      [from.near, `${vip}:9000`],
      [hosts.outsider, "10.77.0.2:8088"],
    ]
    const answers = await Promise.all(denied.map(([place, url]) => fetchFrom(place, url, SILENCE_SECONDS)))
    expect(answers).toEqual(denied.map(() => "unanswered"))
  })

  it("lets out only to the peers and ports of a policy, and others anywhere under their node's address", async () => {
    const serve = "require('http').createServer((q, a) => a.end(q.socket.remoteAddress))"
    const script = `for (const port of [7001, 7002]) ${serve}.listen(port, "0.0.0.0", () => console.log(port))`
    const { lines } = background(hosts.outsider, process.execPath, "-e", script)
    await until("the outsider listens", () => lines.length === 2)
    expect(await fetchFrom(from.near, "10.77.0.3:7002")).toBe("10.77.0.1")
    expect(await fetchFrom(from.vault, "10.77.0.3:7001")).toBe("10.77.0.2")
    expect(await answersFrom(from.vault, all.web.vip)).toEqual(namesOf(all.web.instances))
    expect(await fetchFrom(from.vault, all.far.vip)).toBe(first("far").name)
    const denied = [
      ...[`${all.web.vip}:9000`, `${all.far.vip}:9000`, `${first("near").ip}:8080`],
      ...["10.77.0.3:7002", all.plain.vip, "10.77.0.2:7100"],
    ]
    for (const url of denied) expect(await fetchFrom(from.vault, url), url).toBe("refused")
  })

  it("publishes a port no wider than it was asked to, and shows outsiders nothing else", async () => {
    const { name, ip, endpoints } = first("near")
    const [{ host, port }] = endpoints
    expect({ host, isAllotted: port >= 20_000 && port <= 30_000 }).toEqual({ host: "127.0.0.1", isAllotted: true })
    expect(await fetchFrom(hosts.a, `127.0.0.1:${port}`)).toBe(name)
    expect(await fetchFrom(hosts.outsider, "10.77.0.1:9090/cgi-bin/peer")).toBe("10.77.0.3")
    expect(await fetchFrom(hosts.outsider, `10.77.0.1:${port}`)).toBe("refused")
    await hosts.outsider.exec("ip", ["route", "add", "10.96.0.0/11", "via", "10.77.0.1"])
    const urls = [`${ip}:8080`, `${first("far").ip}:8080`, all.web.vip]
    const answers = await Promise.all(urls.map((url) => fetchFrom(hosts.outsider, url, SILENCE_SECONDS)))
    for (const answer of answers) expect(answer).toMatch(/^(unanswered|refused)$/)
  })

  it("takes overlay packets from members only", async () => {
    // An empty frame for the cluster's VNI, counted once Runelog's rules have let it through.
    const frame = `080000000${(7861).toString(16).padStart(5, "0")}00${"00".repeat(14)}`
    const chain = "type filter hook input priority 10; udp dport 4789 udp length 30 counter"
    await hosts.a.exec("nft", [`table ip watch { chain passed { ${chain}; }; }`])
    const send = (place) => place.exec(process.execPath, [DATAGRAMS, "send", "10.77.0.1", "4789", frame])
    const passed = async () => /packets (\d+)/.exec((await hosts.a.exec("nft", ["list table ip watch"])).stdout)[1]
    await Promise.all([hosts.outsider, from.near, from.far].map(send))
    expect(await passed()).toBe("0")
    await send(hosts.b)
    await until("a member's packet passes", async () => (await passed()) === "1")
  })

  it("takes from a container no address but its own, and leaves it ping", async () => {
    const [near, vault] = [first("near"), first("vault")]
    const ping = (name, address) => site.cluster.must("exec", name, "--no-tty", "--", "ping", "-c1", "-W20", address)
    expect(await ping("near", first("far").ip)).toContain("1 packets received")
    // It is no instance that the policy admits, but has the address of one.
    const stranger = await site.inside(all.web.instances.find(({ nodeName }) => nodeName === "a"))
    const gateway = near.ip.replace(/\d+$/, "1")
    await hosts.b.exec("nft", [
      `table ip seen { chain c { type filter hook forward priority 10; ip daddr ${vault.ip} tcp dport 8080 ct state new counter; }; }`,
    ])
    const passed = async () => /packets (\d+)/.exec((await hosts.b.exec("nft", ["list table ip seen"])).stdout)[1]
    await stranger.exec("ip", ["address", "add", `${near.ip}/32`, "dev", "lo"])
    await stranger.exec("ip", ["route", "add", vault.ip, "via", gateway, "src", near.ip])
    onTestFinished(() => stranger.exec("ip", ["address", "del", `${near.ip}/32`, "dev", "lo"]))
    await fetchFrom(stranger, gateway, SILENCE_SECONDS)
    expect([await fetchFrom(stranger, `${vault.ip}:8080`, SILENCE_SECONDS), await passed()]).toEqual([
      "unanswered",
      "0",
    ])
    expect([await fetchFrom(from.near, `${vault.ip}:8080`), await passed()]).toEqual([vault.name, "1"])
  })

  it("loses not even the first packet of a container", async () => {
    const template = { image: BUSYBOX, args: ["ping", "-c1", "-W20", first("far").ip], ...onNode("a") }
    const job = { name: "eager", suspend: true, template }
    await site.cluster.must("cast", site.cluster.write("eager.json", JSON.stringify({ job })))
    expect(await site.cluster.must("job", "run", "eager", "--wait")).toContain("1 packets received")
  })

  it("undoes a change that no count would show, and takes none of its own for one", async () => {
    expect(await hosts.b.exec("nft", ["list tables"])).toMatchObject({ stdout: expect.stringContaining("bridge rune") })
    expect(site.cluster.nodes.map(({ output }) => output).join()).not.toContain("Someone changed")
    const { ip } = first("vault")
    const policies = "ip rune ingress_policies"
    await hosts.b.exec("nft", [`delete element ${policies} { ${ip} }; add element ${policies} { ${ip} : accept }`])
    await until("it is back", async () =>
      (await hosts.b.exec("nft", [`list map ${policies}`])).stdout.includes(`${ip} : jump`),
    )
  })

  it("brings back what someone flushes, and keeps an idle connection meanwhile", async () => {
    const idle = background(from.near, "busybox", "nc", all.far.vip, "80")
    const isEstablished = async () => (await from.near.exec("ss", ["-Htn", "state", "established"])).stdout
    await until("the connection is made", isEstablished)
    await hosts.a.exec("ip", ["link", "del", "rune-vx"])
    await hosts.a.exec("nft", ["flush ruleset"])
    await hosts.b.exec("nft", ["flush chain ip rune inbound"])
    await until("the rules are back", async () => (await fetchFrom(from.near, all.far.vip, 1)) === first("far").name)
    await until("policy is back", async () => (await fetchFrom(from.far, all.vault.vip, 1)) === "unanswered")
    idle.child.stdin.write("GET / HTTP/1.0\r\n\r\n")
    await until("the idle connection answers", () => idle.lines.includes(first("far").name))
  })

  it("moves a UDP flow off an instance that has stopped", async () => {
    const { vip, instances } = all.web
    for (const one of instances)
      background(await site.inside(one), process.execPath, DATAGRAMS, "answer", "5353", one.name)
    // A flow stays with the endpoint that it first got, so among many there is one to each.
    const { lines } = background(hosts.b, process.execPath, DATAGRAMS, "ask", vip, "53")
    const answerers = () => new Map(lines.map((line) => line.split(" ")))
    await until("every flow has an answer", () => answerers().size === 64)
    expect([...new Set(answerers().values())].sort()).toEqual(namesOf(instances))
    await site.cluster.must("scale", "web", "2")
    const kept = namesOf(instances.slice(0, 2))
    await until("every flow has moved", () => [...answerers().values()].every((name) => kept.includes(name)))
  })

  it("leaves nothing of itself on a node that is removed", async () => {
    const node = site.cluster.node("b")
    const { edge } = node
    const listings = ["nft list tables", "iptables --list-rules | grep -o comment.runelog", "ip -brief link"]
    const traces = async () => (await hosts.b.exec("sh", ["-c", listings.join("; ")])).stdout.match(/rune\S*/g)
    expect(await traces()).toEqual(expect.arrayContaining(["rune", "rune0", "rune-vx", "runelog"]))
    await site.cluster.must("node", "remove", "b", "--force")
    expect((await node.outcome()).output).toContain("not a member")
    expect([await traces(), isAlive(edge)]).toEqual([null, false])
  })
})
