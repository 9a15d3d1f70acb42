import { once } from "node:events"
import { readFileSync } from "node:fs"
import { afterAll, afterEach, beforeAll, expect, it } from "vitest"
import { identities } from "../../e2e/support.ts"
import { missing } from "../../support/programs.ts"
import { RUNE } from "../../support/rune.ts"
import { until } from "../../support/until.ts"
import { Search, watchArguments } from "./search.ts"
import { newPassword, REGISTRY, Site } from "./site.ts"
import { askEverything, callEveryRoute, causeSnapshots, lookOnDisk } from "./sweep.ts"
import { ASK, beginUpload, isServing, SCALES, underTraffic, visit } from "./visitors.ts"

const remedy = missing([
  ...["root", "ip", "nft", "dockerd", "busybox", "nats-server", "docker-registry", "htpasswd", "curl"],
  ...["nginx", "redis-server", "psql", "pg_createcluster"],
])
if (remedy) throw new Error(`The production test ${remedy}`)

const SERVICES = Object.keys(SCALES)
const PATIENCE_MS = 300_000

const FIRST = readFileSync(new URL("shop.yaml", import.meta.url), "utf8")
const SECOND = FIRST.replace(/(5000\/\w+):1/g, "$1:2").replace("Welcome", "Good day")

const site = new Site()
const passwords = [site.password, newPassword(), site.login.password]
// The control is a Redis argument, so it is in the log, in answers and in an argument list.
const search = new Search(passwords, "--maxmemory")
const processes = watchArguments()
let watched = ""

beforeAll(async () => {
  await site.open()
  for (const node of site.nodes) site.follow(node, "/v1/watch").on("data", (text) => (watched += text))
})
afterEach(async ({ task }) => {
  if (task.result.state !== "fail") return
  for (const { name, output } of site.nodes) console.error(`--- ${name}\n${output}`)
  for (const [command, output] of site.transcript.slice(-3)) console.error(`--- ${command}\n${output.slice(-5000)}`)
  console.error(await site.must("get", "instances", "--all"), await site.must("log", "list"))
})
afterAll(() => {
  processes.stop()
  return site.destroy()
})

const cast = (text, ...flags) => site.rune(["cast", site.write("shop.yaml", text), "--timeout", "5m", ...flags])

async function mustCast(text) {
  const { code, stderr } = await cast(text)
  expect(code, stderr).toBe(0)
}

/** Waits until each service has its scale and no more, and then uses every instance. */
async function untilAllServe(isWanted = () => true) {
  const isSettled = (instances) =>
    instances.every((one) => isServing(one) && isWanted(one)) &&
    SERVICES.every((name) => instances.filter(({ serviceName }) => serviceName === name).length === SCALES[name])
  const instances = await until(
    "every service has settled",
    () => site.instances().then((instances) => isSettled(instances) && instances),
    PATIENCE_MS,
  )
  for (const instance of instances) await visit(site, instance)
  return instances
}

const exec = (service, ...command) => site.must("exec", service, "--no-tty", "--", ...command)

/** Reaches each service from the operator's host, where none of them runs. */
async function expectReachable(release) {
  expect(await exec("cache", "redis-cli", "save")).toBe("OK\n")
  expect(await exec("db", "psql", "--host", "127.0.0.1", "-Atc", "select 6 * 7")).toBe("42\n")
  for (const service of SERVICES) {
    expect(await exec(service, "sh", "-c", "echo $RELEASE")).toBe(`${release}\n`)
    const instance = (await site.instances(service)).find(isServing)
    const [{ port, targetPort = port }] = instance.metadata.ports
    const forwarder = site.clientHost.spawn(
      process.execPath,
      [RUNE, "port-forward", `instance/${instance.name}`, `:${targetPort}`],
      { env: { HOME: site.home, RUNE_CLI_CONFIG: site.config } },
    )
    const closed = once(forwarder, "close")
    let output = ""
    for (const stream of [forwarder.stdout, forwarder.stderr]) stream.on("data", (text) => (output += text))
    const [, local] = await until("the port is forwarded", () => /127\.0\.0\.1:(\d+)/.exec(output))
    await visit(site, instance, { host: site.clientHost, port: local })
    forwarder.kill()
    await closed
    site.transcript.push([`rune port-forward ${service}`, output])
  }
}

/** Every upload that is under way on one of these nginx instances when `action` withdraws it must complete. */
async function withUploadsTo(instances, action) {
  const uploads = await Promise.all(instances.map((instance) => beginUpload(site, instance)))
  const [statuses] = await Promise.all([Promise.all(uploads.map((finish) => finish())), action()])
  expect(new Set(statuses)).toEqual(new Set(["201"]))
}

const nodeOfDatabase = async () => site.node((await site.instances("db"))[0].nodeName)

async function expectNoStrayContainers() {
  const idsOn = (instances, { name }) => instances.flatMap((one) => (one.nodeName === name ? one.containerId : []))
  for (const node of site.nodes)
    await until(`${node.name} has only its instances' containers`, async () => {
      expect(await site.containersOn(node)).toEqual(idsOn(await site.instances(), node).sort())
      return true
    })
}

it("says that the registry wants credentials, and starts by itself once it has them", async () => {
  const { code, stderr } = await cast(FIRST)
  expect(stderr).toMatch(/ImageUnreachable.*credentials/)
  expect(code).toBe(1)

  const { username, password } = site.login
  const flags = ["--registry", REGISTRY, "--username", username, "--password-file", "-"]
  expect(await site.rune(["admin", "registries", "add", "shop", ...flags], { input: password })).toMatchObject({
    code: 0,
  })
  const instances = await untilAllServe()
  await expectReachable(1)

  const web = instances.filter(({ serviceName }) => serviceName === "web")
  expect(web.map(({ nodeName }) => nodeName).sort()).toEqual(["s1", "s2", "s3"])
  expect(web[0].initStates).toMatchObject([{ name: "check-config", status: "Succeeded" }])
  const [database] = await site.instances("db")
  for (const { createdAt } of web) expect(createdAt > database.startedAt).toBe(true)
})

it("confines each program as its spec says", async () => {
  for (const service of SERVICES) {
    expect(await exec(service, "id", "-u")).toBe("999\n")
    expect(await exec(service, "cat", "/proc/mounts")).toMatch(/^\S+ \/ \S+ ro,/m)
  }
  expect(await exec("web", "cat", "/proc/1/limits", "/proc/1/status")).toMatch(/open files +4096 .*CapBnd:\s0+\n/s)
  const mounts = await exec("db", "cat", "/proc/mounts")
  expect(mounts).toMatch(/ \/var\/lib\/postgresql tmpfs .*size=262144k/)
  expect(mounts).toMatch(/ \/dev\/shm tmpfs .*size=131072k/)
  expect(mounts).toMatch(/ \/run\/secrets \S+ ro,/)
  const [web] = await site.instances("web")
  const { HostConfig } = await site.engines.get(site.hostOf(web)).docker.getContainer(web.containerId).inspect()
  expect(HostConfig).toMatchObject({ Memory: 64 << 20, CpuQuota: 50_000 })
})

it("updates all three with no failed request, and lets slow ones finish", async () => {
  await underTraffic(site, async () => {
    await withUploadsTo(await site.instances("web"), () => mustCast(SECOND))
    await untilAllServe(({ metadata }) => metadata.image.endsWith(":2"))
  })
  for (const instance of await site.instances("web")) expect(await visit(site, instance)).toMatch(/^Good day/)
  await expectReachable(2)
})

it.each([
  {
    fault: "crashes",
    service: "cache",
    edit: (text) => text.replace("32mb", "plenty"),
    says: /exit status 1.*argument must be a memory value/s,
  },
  {
    fault: "never becomes ready",
    service: "web",
    edit: (text) =>
      text.replace("return 200;", "return 503;").replace("    user: nginx", "    readyTimeoutSeconds: 10\n$&"),
    says: /GET \/healthz on port 8080: status 503/,
  },
  {
    fault: "fails its init step",
    service: "web",
    edit: (text) => text.replace("listen 8080", "lissen 8080"),
    says: /check-config.*unknown directive "lissen"/s,
  },
])("goes on serving through an update that $fault, and says why", async ({ service, edit, says }) => {
  const before = await untilAllServe()
  await underTraffic(site, async () => {
    const { code, stderr } = await cast(edit(SECOND))
    expect(stderr).toMatch(says)
    expect(stderr).toContain(`${SCALES[service]} serving`)
    expect(code).toBe(1)
    expect(await site.json("get", "service", service)).toMatchObject({ status: "Failed" })
    expect(identities((await site.instances()).filter(isServing))).toEqual(identities(before))
    await mustCast(SECOND)
    await untilAllServe()
  })
  await expectReachable(2)
})

it("drains the host of the lone database with no failed request", async () => {
  const node = await nodeOfDatabase()
  const web = (await site.instances("web")).filter(({ nodeName }) => nodeName === node.name)
  await underTraffic(site, () => withUploadsTo(web, () => site.must("node", "drain", node.name)))
  expect(await site.containersOn(node)).toEqual([])
  await untilAllServe(({ nodeName }) => nodeName !== node.name)
  await expectReachable(2)
  await site.must("node", "uncordon", node.name)
})

it("rolls the consumers of a secret that changes, and no others", async () => {
  const web = await site.instances("web")
  site.password = passwords[1]
  await mustCast(SECOND)
  await untilAllServe()
  expect(identities(await site.instances("web"))).toEqual(identities(web))
  for (const instance of [...(await site.instances("cache")), ...(await site.instances("db"))]) {
    const asked = ASK[instance.serviceName](site.hostOf(instance), instance.endpoints[0].port, passwords[0])
    await expect(asked).rejects.toThrow(/WRONGPASS|password authentication failed/)
  }
})

it("replaces what a restart of a Docker engine stops, and nothing else", async () => {
  const node = await nodeOfDatabase()
  const before = await site.instances()
  const [struck, spared] = [true, false].map((isOn) =>
    before.filter(({ nodeName }) => (nodeName === node.name) === isOn),
  )
  await node.host.stopDocker()
  for (const instance of spared) await visit(site, instance)
  await site.startEngine(node.host)
  const after = await untilAllServe(({ id }) => !struck.some((one) => one.id === id))
  expect(identities(after)).toEqual(expect.arrayContaining(identities(spared)))
  await expectReachable(2)
  await expectNoStrayContainers()
})

it("moves the work of a lost host that led the cluster, and does not start it again there", async () => {
  const node = await nodeOfDatabase()
  if ((await site.leader()) !== node) await site.must("cluster", "transfer", node.name)
  const spared = (await site.instances()).filter(({ nodeName }) => nodeName !== node.name)
  await site.powerOff(node)
  for (const instance of spared) await visit(site, instance)
  const after = await untilAllServe(({ nodeName }) => nodeName !== node.name)
  expect(identities(after)).toEqual(expect.arrayContaining(identities(spared)))
  await expectReachable(2)

  const since = Date.now() / 1000
  await site.powerOn(node)
  await expectNoStrayContainers()
  expect(identities(await untilAllServe())).toEqual(identities(after))
  const events = ["events", "--since", String(since), "--until", String(Date.now() / 1000), "--format", "{{.Action}}"]
  const actions = (await node.host.exec("docker", events)).stdout.split("\n")
  expect(actions).toContain("destroy")
  expect(actions).not.toContain("start")
})

it("shows the passwords only where they are revealed", async () => {
  const reveals = [
    "secret reveal passwords redis",
    "secret reveal passwords postgres --version 1",
    "exec cache --no-tty -- env",
    "exec cache --no-tty -- base64 /run/secrets/redis.conf",
    "exec db --no-tty -- xxd -p /run/secrets/password",
  ]
  for (const command of reveals) await site.must(...command.split(" "))
  // What is typed into a session is not kept either.
  const typed = await site.rune(["exec", "cache", "--no-tty", "--", "redis-cli"], { input: `auth ${site.password}\n` })
  expect(typed.stdout).toBe("OK\n")
  const refused = await cast(SECOND.replace(/postgres: \$.*/, `postgres: [${site.password}]`))
  expect(refused.code).toBe(6)

  await askEverything(site, site.write("shop.yaml", SECOND))
  expect(await callEveryRoute(site, search)).toEqual([])
  // Once before the snapshot trims Raft's log, and once after.
  await lookOnDisk(site, search)
  await causeSnapshots(site)
  await lookOnDisk(site, search)
  search.look("GET /v1/watch", watched)
  search.look("process arguments", [...processes.seen].join("\n"))
  for (const { name, output } of site.nodes) search.look(`output of ${name}`, output)
  for (const [place, text] of site.transcript) search.look(place, text)
  console.log(`Searched ${search.places.size} places.`)

  expect([...search.withSecret].sort()).toEqual(reveals.map((command) => `rune ${command}`).sort())
  expect([...search.withControl]).toEqual(
    expect.arrayContaining([
      ...site.nodes.flatMap(({ name }) => [
        `${name}/raft/log (decoded)`,
        `${name}/history (decoded)`,
        expect.stringContaining(`${name}/raft/snapshots/`),
      ]),
      ...["backup", "process arguments", "rune log list -o json", "GET /v1/watch", "GET /v1/log"],
    ]),
  )
  expect(search.places).toContain("s1/nats/nats.log")
})
