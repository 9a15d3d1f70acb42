import { createHash, randomBytes } from "node:crypto"
import { once } from "node:events"
import { totalmem } from "node:os"
import { join } from "node:path"
import { buffer } from "node:stream/consumers"
import { setTimeout as sleep } from "node:timers/promises"
import { join as quoted } from "shlex"
import { afterAll, beforeAll, describe, expect, it, onTestFinished } from "vitest"
import { TestCluster } from "../support/cluster.ts"
import { BUSYBOX, createHost, type Host } from "../support/hosts.ts"
import { describeWith } from "../support/needs.ts"
import { spawnRune } from "../support/rune.ts"
import { until } from "../support/until.ts"

const MB = 1_000_000
const IDLE = "trap exit TERM; sleep 600 & wait"
const ECHO_SERVER = 'net.createServer({ allowHalfOpen: true }, (s) => s.on("error", () => {}).pipe(s)).listen(7000)'

let host: Host
let cluster: TestCluster

const onAgent = {
  affinity: { required: ["side=far"] },
  env: { COLOUR: "teal" },
  stopGracePeriodSeconds: 0,
  drainSeconds: 0,
}
const container = (name, script, more = {}) => ({
  name,
  image: BUSYBOX,
  command: "sh",
  args: ["-c", script],
  ...onAgent,
  ...more,
})
const cast = (...services) => cluster.must("cast", cluster.write("cast.json", JSON.stringify({ services })))
const digest = (bytes) => createHash("sha256").update(bytes).digest("hex")
const exec = (target, script, flags = [], input = "") =>
  cluster.rune(["exec", target, "--no-tty", ...flags, "--", "sh", "-c", script], { input })

function start(args, { env = { RUNE_CLI_CONFIG: cluster.config }, wrap = undefined } = {}) {
  const child = spawnRune(args, { home: cluster.home, host, env, wrap })
  onTestFinished(() => void child.kill("SIGKILL"))
  return Object.assign(child, { code: once(child, "close").then(([code]) => code) })
}

function talk(args, options?) {
  const child = Object.assign(start(args, options), {
    text: "",
    says: (pattern) =>
      until(`it says ${pattern}`, () => child.text.match(pattern)).catch(() => expect(child.text).toMatch(pattern)),
  })
  for (const stream of [child.stdout, child.stderr]) stream.on("data", (text) => (child.text += text))
  return child
}

/** Containers' processes are visible from the host. */
const sleepers = async (seconds) =>
  (await host.exec("ps", ["-e", "-o", "args="])).stdout.split("\n").filter((line) => line === `sleep ${seconds}`).length
const uniqueSeconds = () => 1_000_000 + randomBytes(2).readUInt16BE()

describeWith(["root", "nats-server", "dockerd", "busybox", "ip"], "through a server to an agent, over TLS", () => {
  beforeAll(async () => {
    host = await createHost()
    await host.exec("ip", ["address", "add", "10.91.0.0/24", "dev", "lo"])
    const { DOCKER_HOST } = await host.startDocker()
    cluster = new TestCluster({ clientHost: host })
    await cluster.add("server", "near", { host, address: "10.91.0.1" })
    await cluster.add("agent", "far", {
      host,
      address: "10.91.0.2",
      env: { DOCKER_HOST },
      args: ["--label", "side=far"],
    })
    await cast(container("box", "nc -ll -p 7000 -e cat"), {
      name: "plain",
      process: { command: process.execPath, args: ["-e", ECHO_SERVER] },
      ports: [{ name: "echo", port: 7000 }],
      ...onAgent,
    })
  })
  afterAll(async () => {
    await cluster?.destroy()
    await host?.destroy()
  })

  describe.each(["box", "plain"])("exec in %s", (target) => {
    it("runs as the instance does, and passes on its outputs and status", async () => {
      const flags = ["--workdir", "/tmp", "--env", "WORD=a 'b' $c"]
      const script = 'echo "$COLOUR $RUNE_SERVICE_NAME $PWD $WORD"; cat; echo oops >&2; exit 42'
      const [ran, killed, missing, shell] = await Promise.all([
        exec(target, script, flags, "input"),
        exec(target, "kill -KILL $$"),
        cluster.rune(["exec", target, "--no-tty", "--", "no-such-program"]),
        cluster.rune(["exec", target], { input: "echo $((6 * 7))" }),
      ])
      expect(ran).toEqual({ code: 42, stdout: `teal ${target} /tmp a 'b' $c\ninput`, stderr: "oops\n" })
      expect(killed.code).toBe(137)
      expect([126, 127]).toContain(missing.code)
      expect(shell).toEqual({ code: 0, stdout: "42\n", stderr: "" })
    })

    it("gives a terminal that is resized, and takes Ctrl-C", async () => {
      const wrap = (words) => ["script", "-qec", `tty; stty rows 30 cols 90; exec ${quoted(words)}`, "/dev/null"]
      const terminal = talk(["exec", target], { wrap })
      const [device] = await terminal.says(/\/dev\/pts\/\d+/)
      await terminal.says(/[#$] /)
      const hasSize = (size) =>
        until(
          `its size is ${size}`,
          () => terminal.text.includes(size) || (terminal.stdin.write("stty size\r") && sleep(200)),
        )
      await hasSize("30 90")
      await host.exec("stty", ["-F", device, "rows", "41", "cols", "123"])
      await hasSize("41 123")
      const seconds = uniqueSeconds()
      terminal.stdin.write(`env sleep ${seconds}\r`)
      await until("it sleeps", () => sleepers(seconds))
      terminal.stdin.write("\u0003")
      await until("it is interrupted", async () => (await sleepers(seconds)) === 0)
      terminal.stdin.write("exit 9\r")
      expect(await terminal.code).toBe(9)
    })

    it("carries 50 MB both ways, and no faster than they are read", async () => {
      const sent = randomBytes(50 * MB)
      const child = start(["exec", target, "--", "cat"])
      let written = 0
      const writing = (async () => {
        for (; written < sent.length; written += MB / 10)
          await new Promise((resolve) => child.stdin.write(sent.subarray(written, written + MB / 10), resolve))
        child.stdin.end()
      })()
      await once(child.stdout, "readable")
      for (let before = -1; before !== written; await sleep(300)) before = written
      expect(written).toBeLessThan(10 * MB)
      const [received] = await Promise.all([buffer(child.stdout), writing])
      expect([digest(received), await child.code]).toEqual([digest(sent), 0])
    })

    it("passes a signal on past input that nobody reads", async () => {
      const child = talk(["exec", target, "--", "sh", "-c", "trap 'exit 7' TERM; echo up; while :; do sleep 1; done"])
      child.stdin.write(Buffer.alloc(20 * MB))
      await child.says(/up/)
      child.kill("SIGTERM")
      expect(await child.code).toBe(7)
    })

    it("kills all of the command when the caller vanishes, and at the timeout", async () => {
      const seconds = uniqueSeconds()
      const script = `trap '' TERM HUP; env sleep ${seconds} & env sleep ${seconds}; true`
      const children = ["--no-tty", "-t"].map((flag) => talk(["exec", target, flag, "--", "sh", "-c", script]))
      await until("they sleep", async () => (await sleepers(seconds)) === 4)
      for (const child of children) child.kill("SIGKILL")
      expect((await exec(target, script, ["--timeout", "200ms"])).code).toBe(124)
      await until("they are gone", async () => (await sleepers(seconds)) === 0)
    })

    it("forwards 50 MB no faster than they are read, and many connections, with half-close", async () => {
      const forward = talk(["port-forward", target, ":7000"])
      const [, port] = await forward.says(/Forwarding 127\.0\.0\.1:(\d+) to port 7000/)
      const client = join(import.meta.dirname, "fixtures/echo-client.mjs")
      const echo = async (...numbers) =>
        JSON.parse((await host.exec(process.execPath, [client, port, ...numbers.map(String)])).stdout)
      const { whole, stalledAt } = await echo(1, 50 * MB)
      expect(whole).toBe(1)
      // The kernel's own buffers take most of this.
      expect(stalledAt).toBeLessThan(45 * MB)
      // Busybox has a short backlog.
      const connections = target === "box" ? 4 : 100
      expect((await echo(connections, MB / 10)).whole).toBe(connections)
      forward.kill("SIGINT")
      expect(await forward.code).toBe(0)
    })
  })

  it("confines a command as its process is confined, with a terminal too", async () => {
    await cluster.must("create", "secret", "pin", "--data", "code=4711")
    const securityContext = { user: "nobody", readOnlyFS: true }
    await cast({
      name: "caged",
      process: { command: "sleep", args: ["600"], workingDir: "/usr", securityContext },
      ulimits: { nofile: 99 },
      ...onAgent,
      env: { PIN: "{{ secret: pin/code }}" },
    })
    const script = `echo $(id -un) $PWD $PIN $(ulimit -n); touch /tmp/${host.name}.probe`
    const [piped, onTerminal] = await Promise.all([
      exec("caged", `cat; ${script}`, [], "in\n"),
      exec("caged", script, ["-t"]),
    ])
    expect(piped).toEqual({
      code: 1,
      stdout: "in\nnobody /usr 4711 99\n",
      stderr: expect.stringContaining("Read-only"),
    })
    expect(onTerminal).toEqual({
      code: 1,
      stdout: expect.stringMatching(/nobody \/usr 4711 99\r\n.*Read-only/),
      stderr: "",
    })
  })

  it("keeps a container command's last output for a reader that is late", async () => {
    // Enough to fill every buffer on the way, of which only the last is dropped by the engine.
    const script = "timeout 1 dd if=/dev/zero bs=4096 2>/dev/null; (echo end &); touch /tmp/written"
    const child = start(["exec", "box", "--", "sh", "-c", script])
    await until("it has ended", async () => (await exec("box", "test -e /tmp/written")).code === 0)
    // The engine's own patience is two seconds.
    await sleep(3000)
    expect(String((await buffer(child.stdout)).subarray(-4))).toBe("end\n")
  })

  it("logs each session without its words, and ends it when its token is revoked", async () => {
    const token = (await cluster.must("admin", "token", "create", "--name", "guest", "--policy", "readwrite")).trim()
    const env = { RUNE_TOKEN: token }
    const seconds = uniqueSeconds()
    const child = talk(["exec", "box", "-e", `PIN=pin${seconds}`, "--", "env", "sleep", String(seconds)], { env })
    await until("it sleeps", () => sleepers(seconds))
    const refused = [talk(["exec", "plain", "--", "true"], { env }), talk(["port-forward", "box", ":7000"], { env })]
    expect(await Promise.all(refused.map(({ code }) => code))).toEqual([3, 3])
    expect(refused[0].text).toContain("privileged")

    await cluster.must("delete", "token", "guest", "--yes")
    expect(await child.code).toBe(1)
    expect(child.text).toContain("token")
    await until("it is gone", async () => (await sleepers(seconds)) === 0)

    const entries = (await cluster.json("log", "list")).filter(({ actor }) => actor.includes("guest"))
    expect(entries.map(({ command, outcome }) => `${command.type} ${command.kind} ${outcome}`).sort()).toEqual([
      "StartExec instance denied",
      "StartExec instance success",
      "StartPortForward instance denied",
    ])
    const found = await host.exec("grep", ["-rlE", `(pin|sleep.{1,4})${seconds}`, cluster.home]).catch((error) => error)
    expect(found).toMatchObject({ code: 1, stdout: "" })
  })

  it("says when a port is closed, and ends when the instance does", async () => {
    await cast(container("brief", IDLE))
    const forward = talk(["port-forward", "brief", ":7001"])
    const [, port] = await forward.says(/:(\d+) to/)
    await host.exec("busybox", ["nc", "127.0.0.1", port, "-e", "true"]).catch(() => {})
    await forward.says(/takes no connection on port 7001/)
    await cluster.must("delete", "service", "brief", "--yes")
    expect(await forward.code).toBe(1)
    expect(forward.text).toContain("has stopped")
  })

  it("merges, filters and finds earlier output", async () => {
    const script = `for n in 1 2 3; do echo $HOSTNAME line $n; sleep 0.4; done; echo done; ${IDLE}`
    await cast(container("chat", script, { scale: 2 }))
    const logs = async (...flags) =>
      (await cluster.must("logs", "chat", "-o", "json", ...flags))
        .split("\n")
        .filter(Boolean)
        .map((line) => JSON.parse(line))
    const all = await until("both are done", async () => (await logs("-p", "^done$")).length === 2 && logs())
    expect(all.map(({ time }) => time)).toEqual(all.map(({ time }) => time).sort())
    expect(all.length).toBe(8)
    const middle = new Date(all[4].time).toISOString()
    const [early, late, last, none] = await Promise.all([
      logs("--until", middle),
      logs("--since", middle),
      cluster.must("logs", "chat", "--pattern", "line [12]", "--tail", "1"),
      cluster.rune(["logs", "chat", "--previous"]),
    ])
    expect([...early, ...late]).toEqual(all)
    expect(late).toContainEqual(all[4])
    expect(early).toContainEqual(all[0])
    expect(last).toMatch(/^(\[(chat-\S+)\] \2 line 2\n){2}$/)
    expect(none).toMatchObject({ code: 4, stderr: "No earlier instance is kept.\n" })

    await cluster.must("delete", "instance", all[0].instance, "--yes", "--detach")
    const earlier = await until("it has ended", () => logs("--previous"))
    expect(earlier.map(({ instance }) => instance)).toEqual(Array(4).fill(all[0].instance))
  })

  it("measures instances, services and nodes, and names a node that does not answer", async () => {
    const spin = "while :; do :; done"
    await cast(container("hot", spin), {
      name: "warm",
      process: { command: "sh", args: ["-c", `(${spin}); true`] },
      ...onAgent,
    })
    const [instances, services, nodes] = await Promise.all(
      ["instances", "services", "nodes"].map((kind) => cluster.json("top", kind)),
    )
    for (const name of ["hot", "warm"]) {
      const usage = instances.find(({ serviceName }) => serviceName === name)
      expect(usage).toMatchObject({ nodeName: "far", memLimitBytes: totalmem() })
      expect(usage.cpuPercent).toBeGreaterThan(0)
      expect(usage.memUsedBytes).toBeGreaterThan(0)
      expect(services).toContainEqual(expect.objectContaining({ name, instances: 1, cpuPercent: expect.any(Number) }))
    }
    expect(nodes).toMatchObject(["far", "near"].map((name) => ({ name, memLimitBytes: totalmem() })))

    cluster.node("far").signal("SIGSTOP")
    const { code, stdout, stderr } = await cluster.rune(["top", "nodes"])
    expect([code, stderr]).toEqual([7, "These nodes did not answer: far.\n"])
    expect(stdout).toMatch(/far +\d+ +- +- +-\nnear +0 +[\d.]+%/)
  })
})
