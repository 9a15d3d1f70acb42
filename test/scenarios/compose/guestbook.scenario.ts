import { cpSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { expect, it } from "vitest"
import { BUSYBOX, createHost } from "../../support/hosts.ts"
import { describeWith } from "../../support/needs.ts"
import { fetchFrom, KERNEL_NEEDS, OverlaySite } from "../../support/overlay.ts"
import { startDev } from "../../support/rune.ts"
import { writeTree } from "../../support/tree.ts"
import { until } from "../../support/until.ts"
import { recipes, tarballOf } from "../production/images.ts"

const PASSWORD = "c0rrect $horse"
const REGISTRY = "127.0.0.1:5000"

/** Answers every question with one address. */
const RESOLVER = `
const { decode, encode } = require("dns-packet"), socket = require("dgram").createSocket("udp4")
socket.bind(53, process.argv[1]).on("message", (message, from) => {
  const { id, questions } = decode(message)
  const answers = questions.filter(({ type }) => type === "A").map((one) => ({ ...one, data: "192.0.2.7" }))
  socket.send(encode({ type: "response", id, questions, answers }), from.port, from.address)
})`

/** This machine's own builds, under the names of the official images, and with a data folder as theirs has. */
async function standIn(host) {
  const docker = (...args) => host.exec("docker", args)
  for (const [name, tag] of [
    ["nginx", "nginx:1.27-alpine"],
    ["postgres", "postgres:bare"],
  ]) {
    const recipe = recipes()[name]
    await docker("import", ...recipe.changes.map((change) => `--change=${change}`), tarballOf(name, recipe), tag)
  }
  const Dockerfile = `FROM postgres:bare
RUN for folder in $PGDATA /var/run/postgresql; do mkdir -p -m 700 $folder && chown postgres $folder; done
USER postgres`
  await docker("build", "--tag=postgres:17-alpine", writeTree(join(host.dir, "postgres"), { Dockerfile }))
  await docker("tag", BUSYBOX, "busybox:1.36-musl")
}

/** `rune(env, ...args)` runs the CLI beside an engine, and `hostOf` gives a node's host. */
async function lifeOfGuestbook({ directory, rune, hostOf, flags = [] }) {
  cpSync("examples/compose", directory, { recursive: true })
  const must = async (env, ...args) => {
    const result = await rune(env, ...args)
    expect(result.code, result.stdout + result.stderr).toBe(0)
    return result
  }
  const json = async (...args) => JSON.parse((await must({}, ...args, "-o", "json")).stdout)
  const instanceOf = async (name) => (await json("get", "instances", "--service", name))[0]
  const cast = (env, ...more) => must(env, "cast", directory, ...flags, ...more)

  const installed = await cast({ DB_PASSWORD: PASSWORD })
  const [web, db] = [await instanceOf("web"), await instanceOf("guest-db")]
  expect(installed.stdout).toContain(`http://0.0.0.0:8090, on every address of node ${web.nodeName}`)
  const host = hostOf(web.nodeName)
  const url = `http://${host.address}:8090/entries`
  const shows = (...lines) =>
    until(`it shows ${lines}`, async () => (await fetchFrom(host, url, 10)) === lines.join("\n"))
  const sign = (text) => host.exec("curl", ["--silent", "--fail", "--noproxy", "*", "--data", text, url])
  await shows("Guestbook 1")
  await sign("first")
  await shows("Guestbook 1", "first")

  const dials = async (from) =>
    (await rune({}, "exec", from, "--no-tty", "--", "nc", "-w", "3", db.ip, "5432", "-e", "true")).code === 0
  expect({ api: await dials("api"), web: await dials("web") }).toEqual({ api: true, web: false })

  const forgetful = await rune({ VERSION: "2" }, "cast", directory, ...flags)
  expect(forgetful).toMatchObject({ code: 6, stderr: expect.stringContaining("omits: DB_PASSWORD") })

  // The upgrade replaces the database too.
  const pinned = `  web: { deploy: { placement: { constraints: [node.hostname == ${web.nodeName}] } } }\n`
  const override = (text) => writeFileSync(join(directory, "compose.override.yaml"), `services:\n${pinned}${text}`)
  const tuned = "  guest_db: { command: [-c, max_connections=50] }\n"
  override(tuned)
  await cast({ VERSION: "2" }, "--reuse-values")
  await shows("Guestbook 2", "first")
  expect((await instanceOf("guest-db")).id).not.toBe(db.id)
  await sign("second")

  override(`${tuned}  api: { command: [sh, -c, "echo broken; exit 3"] }\n`)
  const failed = await rune({ VERSION: "3" }, "cast", directory, ...flags, "--reuse-values")
  expect(failed).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("Revision 3 of release default/guestbook failed"),
  })
  await shows("Guestbook 2", "first", "second")

  await must({}, "release", "rollback", "guestbook", "--to", "1")
  await shows("Guestbook 1", "first", "second")

  await must({}, "release", "uninstall", "guestbook", "--yes")
  expect(await json("get", "services")).toEqual([])
  expect((await json("get", "volumes")).map(({ name }) => name)).toContain("guestbook-data")

  override(tuned)
  await cast({ DB_PASSWORD: PASSWORD, VERSION: "2" })
  await shows("Guestbook 2", "first", "second")
  const log = (await must({}, "log", "list", "-o", "json")).stdout
  expect(log).toContain("guestbook-db-password")
  for (const spelling of [PASSWORD, btoa(PASSWORD)]) expect(log).not.toContain(spelling)
  return { web: await json("get", "service", "web") }
}

describeWith([...KERNEL_NEEDS, "docker-registry", "nginx", "psql"], "the Compose example", () => {
  it.concurrent("keeps its data through a release's whole life under rune dev", async ({ onTestFinished }) => {
    const host = await createHost()
    onTestFinished(() => host.destroy(), 120_000)
    const { DOCKER_HOST } = await host.startDocker()
    await standIn(host)
    const dev = await startDev({ env: { DOCKER_HOST }, host })
    onTestFinished(dev.destroy, 120_000)
    const rune = (env, ...args) => dev.rune(args, { env: { DOCKER_HOST, ...env } })
    const directory = join(dev.home, "project")
    const { web } = await lifeOfGuestbook({ directory, rune, hostOf: () => host })
    expect(web.volumes[0].hostPath).toBe(join(directory, "web/nginx.conf"))
  }, 900_000)

  it.concurrent("and on two hosts in kernel mode, with a registry and an upload", async ({ onTestFinished }) => {
    const site = new OverlaySite()
    onTestFinished(() => site.destroy(), 120_000)
    await site.start({ a: ["server"], b: ["agent"] })
    const { hosts } = site.network
    // One store behind each host's loopback, which an engine trusts without TLS.
    const storage = { filesystem: { rootdirectory: join(hosts[0].dir, "registry") } }
    const config = site.cluster.write(
      "registry.yml",
      JSON.stringify({ version: "0.1", storage, http: { addr: REGISTRY } }),
    )
    for (const host of hosts) host.spawn("docker-registry", ["serve", config], { stdio: "ignore" })
    await Promise.all(hosts.map(standIn))
    const { DOCKER_HOST } = site.engines.get("a")
    const rune = (env, ...args) => site.cluster.rune(args, { env: { DOCKER_HOST, ...env } })
    const unpushed = await rune({ DB_PASSWORD: PASSWORD }, "cast", join(process.cwd(), "examples/compose"))
    expect(unpushed).toMatchObject({ code: 6, stderr: expect.stringContaining("services.api.build needs --registry") })
    // The agent has to fetch the upload from the server.
    const directory = writeTree(join(hosts[0].dir, "project"), {
      "compose.override.yaml": "services:\n  web: { deploy: { placement: { constraints: [node.role == worker] } } }\n",
    })
    const { web } = await lifeOfGuestbook({
      directory,
      rune,
      hostOf: (name) => site.hostOf(name),
      flags: ["--registry", REGISTRY],
    })
    expect(web.volumes[0]).toMatchObject({ archive: expect.any(String), readOnly: true })

    hosts[1].spawn(process.execPath, ["-e", RESOLVER, hosts[1].address], { stdio: "ignore" })
    const own = `services: { asker: { image: "${BUSYBOX}", command: sleep 3600, dns: ${hosts[1].address} } }`
    await site.cluster.must("cast", site.cluster.write("compose.yaml", own), "--release", "own-dns")
    const answer = async (name) => (await rune({}, "exec", "asker", "--no-tty", "--", "nslookup", name)).stdout
    await until(
      "a service's own DNS server answers",
      async () => (await answer("outside.test")).includes("192.0.2.7"),
      60_000,
    )
    expect(await answer("web.default.rune")).toContain(web.discovery.vip)
  }, 900_000)
})
