import { chmodSync, chownSync, mkdirSync, readFileSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { text } from "node:stream/consumers"
import { afterAll, beforeAll, expect, it, onTestFinished } from "vitest"
import { createHost, type Host } from "../support/hosts.ts"
import { describeWith } from "../support/needs.ts"
import { KERNEL_NEEDS, OverlaySite, webService } from "../support/overlay.ts"
import { RuneNode, removeDir, runRune, scratchDir } from "../support/rune.ts"
import { until } from "../support/until.ts"
import { certificateFor } from "../support/web.ts"

const HOST = "shop.example"
const NOBODY = 65_534

describeWith([...KERNEL_NEEDS, "pebble", "curl"], "certificates on three hosts", () => {
  const site = new OverlaySite()
  const folder = scratchDir()
  const file = (name, content?) => {
    if (content !== undefined) writeFileSync(join(folder, name), content)
    return join(folder, name)
  }
  let outside: Host

  /** The authority lives on a fourth host, and finds the name at `b`. */
  async function startAuthority([, b, , host]) {
    const own = certificateFor([host.address])
    const pebble = {
      ...{ listenAddress: `${host.address}:14000`, managementListenAddress: `${host.address}:15000` },
      ...{ certificate: file("ca.crt", own["tls.crt"]), privateKey: file("ca.key", own["tls.key"]) },
      ...{ httpPort: 80, tlsPort: 443, certificateValidityPeriod: 30 },
    }
    const idle = ["-http01", "-https01", "-tlsalpn01", "-defaultIPv6"].flatMap((flag) => [flag, ""])
    const options = { stdio: "ignore", env: { PEBBLE_VA_NOSLEEP: "1", PEBBLE_AUTHZREUSE: "0" } }
    host.spawn("pebble-challtestsrv", [...idle, "-defaultIPv4", b.address], options)
    host.spawn(
      "pebble",
      ["-config", file("pebble.json", JSON.stringify({ pebble })), "-dnsserver", "127.0.0.1:8053"],
      options,
    )
    const root = ["--silent", "--noproxy", "*", "--cacert", file("ca.crt"), `https://${host.address}:15000/roots/0`]
    file("root.crt", (await until("pebble listens", () => host.exec("curl", root))).stdout)
    file(
      "runefile.yaml",
      `acme: { email: ops@example.com, directory: "https://${host.address}:14000/dir" }\ndns: { forwarders: ["${host.address}:8053"] }`,
    )
    outside = host
  }

  /** The serial number of the certificate with which an edge serves the service, over HTTP/2. */
  async function serialAt(name) {
    const to = `${HOST}:443:${site.hostOf(name).address}`
    const flags = ["--silent", "--fail", "--noproxy", "*", "--cacert", file("root.crt"), "--resolve", to]
    const { stdout } = await outside.exec("curl", [
      ...flags,
      "--write-out",
      "HTTP/%{http_version}\n%{certs}",
      `https://${HOST}/`,
    ])
    expect(stdout).toMatch(/^web-\S+\nHTTP\/2\n/)
    return /Serial Number:(.*)/.exec(stdout)[1]
  }

  beforeAll(async () => {
    const server = ["server", "--config", file("runefile.yaml"), "--label", "rune.io/role=edge"]
    const env = { NODE_EXTRA_CA_CERTS: file("ca.crt") }
    await site.start({ a: server, b: server, c: server }, { spare: 1, prepare: startAuthority, env })
    await site.cluster.untilVoters(3)
  })

  afterAll(async () => {
    await site.destroy()
    removeDir(folder)
  })

  it("one is issued, and a new leader renews it", async () => {
    await site.cast(webService("web", { scale: 2, expose: { port: "http", host: HOST, tls: { auto: true } } }))
    const first = await until("it is issued", () => serialAt("a"))
    for (const name of "bc") await until(`${name} serves one`, () => serialAt(name))
    const leader = await site.cluster.leader()
    // The authority now asks an edge that hears nothing more.
    await outside.exec("curl", [
      "--silent",
      "--noproxy",
      "*",
      "--data",
      `{"ip":"${leader.address}"}`,
      "127.0.0.1:8055/set-default-ipv4",
    ])
    await leader.crash()
    const survivor = leader.name === "a" ? "c" : "a"
    await until("it is renewed", async () => (await serialAt(survivor)) !== first, 120_000)
    await leader.start()
    await until("every edge has the same new one", async () => {
      const serials = new Set(await Promise.all([..."abc"].map(serialAt)))
      return serials.size === 1 && !serials.has(first)
    })
    expect((await site.cluster.json("get", "service", "web")).ingressCert).toMatchObject({
      host: HOST,
      state: "Issued",
    })
  })

  it("a container's other names are forwarded, and a stranger's query is not answered", async () => {
    const [instance] = (await site.survey()).web.instances
    expect(await site.shell(instance, `nslookup -type=a ${HOST}.`)).toMatch(/Address: 10.77.0.\d/)
    const gateway = instance.ip.replace(/\d+$/, "1")
    await outside.exec("ip", ["route", "add", gateway, "via", site.hostOf(instance.nodeName).address])
    const asking = outside.exec("busybox", ["nslookup", "-type=a", "-timeout=2", "web.default.rune.", gateway])
    await expect(asking).rejects.toMatchObject({ stdout: expect.stringContaining("timed out") })
  })
})

describeWith(["root", "dockerd", "busybox", "ip", "wrk", "curl"], "rune dev without root", () => {
  it("fails no request through rollouts of containers", async () => {
    const host = await createHost()
    const home = join(host.dir, "home")
    const node = new RuneNode({ home, name: "data", args: ["dev"], host })
    onTestFinished(async () => {
      await node.destroy()
      await host.destroy()
    })
    const { DOCKER_HOST, socketPath } = await host.startDocker()
    mkdirSync(home)
    chmodSync(host.dir, 0o755)
    for (const path of [home, socketPath]) chownSync(path, NOBODY, NOBODY)
    node.env = { DOCKER_HOST }
    node.prefix = ["setpriv", `--reuid=${NOBODY}`, `--regid=${NOBODY}`, "--clear-groups"]
    await node.start()

    const cast = async (version) => {
      const service = webService("web", {
        scale: 2,
        drainSeconds: 1,
        env: { VERSION: version },
        expose: { port: "http" },
      })
      writeFileSync(join(home, "web.json"), JSON.stringify({ service }))
      const result = await runRune(["cast", "web.json"], { home, host, env: { RUNE_CLI_CONFIG: node.config } })
      expect(result).toMatchObject({
        code: 0,
        stdout: expect.stringContaining("is exposed at http://127.0.0.1:8080\n"),
      })
    }
    await cast("1")
    expect(readFileSync(`/proc/${node.edge.pid}/status`, "utf8")).toMatch(`Uid:\t${NOBODY}`)
    const load = host.spawn("wrk", ["-t1", "-c2", "-d300", "--timeout", "30", "http://127.0.0.1:8080/"])
    const summary = text(load.stdout)
    for (const version of ["2", "3"]) await cast(version)
    load.kill("SIGINT")
    expect(await summary).toMatch(/[1-9]\d+ requests in/)
    expect(await summary).not.toMatch(/Non-2xx|Socket errors/)
  })
})
