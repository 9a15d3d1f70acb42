import { once } from "node:events"
import { existsSync, mkdirSync, readlinkSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { afterAll, afterEach, beforeAll, describe, expect, it, onTestFinished, vi } from "vitest"
import { systemTime } from "../../../src/ports/time.ts"
import { UNUSED_GRACE_MS } from "../../../src/runners/docker/collector.ts"
import { BUSYBOX } from "../../support/hosts.ts"
import { describeWith } from "../../support/needs.ts"
import { RuneNode, runRune } from "../../support/rune.ts"
import { until } from "../../support/until.ts"
import { boot, engine, host, IDLE, leavesNothing, noContainers, script, setUp } from "./docker-node.ts"
import { FakeCluster, instanceOf, probeOf } from "./support.ts"

const REGISTRY = "127.0.0.1:5000"
const LOGIN = { username: "ada", password: "planted" }
const HTPASSWD = "ada:$2b$04$abcdefghijklmnopqrstuu5hQ1hsLyB/x6rjC/rRRb9pzLB8xWV.G"

const printedBy = async (node, instance) => (await node.fail(instance)) && node.output(instance.id)

describeWith(["root", "dockerd", "busybox", "ip", "docker-registry"], "a container", () => {
  beforeAll(setUp)
  afterEach(leavesNothing)
  afterAll(() => host?.destroy())

  it("gets all that its template says", async () => {
    const node = boot()
    const profile = join(host.dir, "seccomp.json")
    const syscalls = [{ names: ["mkdir", "mkdirat"], action: "SCMP_ACT_ERRNO" }]
    writeFileSync(profile, JSON.stringify({ defaultAction: "SCMP_ACT_ALLOW", syscalls }))
    const text = `trap 'echo got USR1; exit' USR1
      echo $(id -u):$(id -g) $PWD $(ulimit -Sn) $(ulimit -Hn) $(cat /scratch/db/pass) $(grep CapBnd /proc/self/status)
      for path in /scratch /dev/shm; do echo $(($(stat -f -c '%b*%S' $path) / 1048576)); done
      for try in 'touch /tmp/x' 'touch /scratch/db/x' 'mkdir /scratch/x' 'touch /scratch/x'; do echo $($try 2>&1 | cut -d: -f3); done
      sleep 600 & wait`
    const { id, containerId } = await node.run(
      script(text, {
        inputs: node.vault.hold({ secrets: { db: { pass: "planted" } } }),
        secretMounts: [{ name: "db", mountPath: "/scratch/db" }],
        user: "1000:2000",
        workingDir: "/etc",
        readOnlyRoot: true,
        tmpfs: [{ path: "/scratch", size: "3Mi" }],
        shmSize: "5Mi",
        ulimits: { nofile: { soft: 100, hard: 200 } },
        stopSignal: "SIGUSR1",
        resources: { cpu: { request: "250m", limit: "1500m" }, memory: { request: "32Mi", limit: "64Mi" } },
        securityContext: {
          capAdd: ["NET_BIND_SERVICE", "CHOWN"],
          capDrop: ["all", "CAP_CHOWN"],
          seccompProfile: { type: "localhost", localhostProfile: profile },
        },
      }),
    )
    const { HostConfig, Config } = await engine.docker.getContainer(containerId).inspect()
    const limits = {
      CpuShares: 256,
      CpuQuota: 150_000,
      MemoryReservation: 32 << 20,
      Memory: 64 << 20,
      MemorySwap: 64 << 20,
    }
    expect(HostConfig).toMatchObject(limits)
    expect(JSON.stringify(Config.Labels)).not.toContain("planted")
    const store = readlinkSync(node.folders.path(id, "container-mounts"))
    await until("it has printed", async () => (await node.output(id)).length === 7)
    node.cluster.change(id, { stopRequested: true })
    await node.endingOf(id)
    expect(await node.output(id)).toEqual([
      "1000:2000 /etc 100 200 planted CapBnd: 0000000000000400",
      "3",
      "5",
      "Read-only file system",
      "Read-only file system",
      "Operation not permitted",
      "",
      "got USR1",
    ])
    expect(existsSync(store)).toBe(false)
  })

  it("can write to a tmpfs that covers a folder of root's, which then goes with it", async () => {
    const node = boot()
    const text = "touch here /etc/there && stat -f -c %T . /etc"
    const instance = script(text, { user: "1000", workingDir: "/data", tmpfs: ["/data", "/etc"] })
    expect(await printedBy(node, instance)).toEqual(["tmpfs", "tmpfs"])
    await until("the engine has no volume", async () => (await engine.docker.listVolumes()).Volumes.length === 0)
  })

  it("is killed at its memory limit", async () => {
    const hog = script("exec dd if=/dev/zero of=/dev/null bs=200M count=1", {
      resources: { memory: { limit: "16Mi" } },
    })
    expect(await boot().fail(hog)).toMatchObject({ reason: "OutOfMemory", exitCode: 137 })
  })

  it("runs its init steps once across a restart of rune, unless their file is there", async () => {
    const step = (name, path, text) => ({
      name,
      image: BUSYBOX,
      command: "sh",
      args: ["-c", text],
      runIf: { type: "fileMissing", path },
      restartPolicy: "Never",
    })
    const before = boot()
    const instance = script("echo main", {
      inputs: before.vault.hold({ configmaps: { app: { conf: "" } } }),
      configmapMounts: [{ name: "app", mountPath: "/app" }],
      initSteps: [
        step("mounted", "/app/conf", "exit 1"),
        step("waits", "/none", "trap 'exit 0' USR1; echo once; sleep 600 & wait"),
      ],
    })
    const id = before.cluster.put(instance)
    await until("it has printed", async () => (await before.output(id, { initStep: "waits" })).length)
    await until("it is reported", () => before.cluster.instances.get(id).steps?.length === 3)
    before.die()
    const node = boot(before.cluster)
    const [{ Id }] = await engine.docker.listContainers()
    await engine.docker.getContainer(Id).kill({ signal: "SIGUSR1" })
    await node.endingOf(id)
    await noContainers()
    expect(node.cluster.instances.get(id).steps.map(({ stage, status }) => `${stage} ${status}`)).toEqual([
      "pull Skipped",
      "init:mounted Skipped",
      "init:waits Succeeded",
      "create Succeeded",
      "start Succeeded",
    ])
    expect([await node.output(id, { initStep: "waits" }), await node.output(id)]).toEqual([["once"], ["main"]])
  })

  it("is probed by a command, of which a second never joins one that hangs", async () => {
    const node = boot()
    const exec = (text, more) => probeOf({ type: "exec", command: ["sh", "-c", text], ...more })
    const health = {
      readiness: exec("sleep 600", { timeoutSeconds: 1 }),
      liveness: exec("echo planted; ! [ -e /tmp/ill ]", { failureThreshold: 1 }),
    }
    const { id, containerId } = await node.run(script(IDLE, { health }))
    const failures = () => node.runner.health(id).checks.filter(({ success }) => !success)
    await until("readiness has timed out thrice", () => failures().length >= 3)
    const container = engine.docker.getContainer(containerId)
    const { Processes } = await container.top()
    expect(Processes.filter((row) => row.at(-1) === "sleep 600")).toHaveLength(2)
    await (await container.exec({ Cmd: ["touch", "/tmp/ill"] })).start({ Detach: true })
    expect((await node.endingOf(id)).message).toBe("The liveness probe failed: the command exited with code 1.")
  })

  describe.each([
    ["by its address", "true"],
    // To this rune the engine looks as Docker Desktop does: it has no interface on its bridge, nor a /run in common.
    ["by a published port", "mount -t tmpfs none /proc/sys/net/ipv4/conf && mount -t tmpfs none /run"],
  ])("under rune dev", (how, disguise) => {
    it(`is probed ${how}`, async () => {
      const home = join(host.dir, how.replaceAll(" ", "-"))
      mkdirSync(home)
      const node = new RuneNode({ home, name: "data", args: ["dev"], host, env: { DOCKER_HOST: engine.DOCKER_HOST } })
      node.prefix = ["unshare", "--mount", "sh", "-c", `${disguise} && exec "$@"`, "sh"]
      onTestFinished(() => node.stop().then(() => node.destroy()))
      await node.start()
      const rune = (args, input) => runRune(args, { home, host, input, env: { RUNE_CLI_CONFIG: node.config } })
      const service = (name, readiness, more) => ({
        name,
        image: BUSYBOX,
        command: "sh",
        args: ["-c", `echo > /tmp/index.html; httpd -h /tmp; ${IDLE}`],
        health: { readiness },
        ...more,
      })
      const initSteps = [{ name: "greet", image: BUSYBOX, command: "echo hello" }]
      const services = [
        service("deaf", { type: "tcp", port: 81 }),
        service(
          "web",
          { type: "http", port: 80 },
          {
            initSteps,
            health: {
              readiness: { type: "http", port: 80 },
              liveness: { type: "tcp", port: 80, failureThreshold: 100, intervalSeconds: 1 },
            },
          },
        ),
        service("files", undefined, { configmapMounts: [{ name: "app", mountPath: "/app" }] }),
      ]
      const cast = await rune(
        ["cast", "-", "--detach"],
        JSON.stringify({ services, configmap: { name: "app", data: { a: "b" } } }),
      )
      expect(cast.code, cast.stderr).toBe(0)
      const rows = [
        /web-0\S+ +readiness .* passed .* status 200/,
        /web-0\S+ +liveness .* passed .* connected/,
        /deaf-0\S+ +readiness .* failed .* port 81: the connection was/,
      ]
      await until("all probes have spoken", async () => {
        const { stdout } = await rune(["health", "--checks"])
        return rows.every((row) => row.test(stdout))
      })
      const [web] = JSON.parse((await rune(["health", "web", "-o", "json"])).stdout)
      expect(web).toMatchObject({
        serviceName: "web",
        liveness: true,
        readiness: true,
        lastChecked: expect.any(String),
      })
      expect((await rune(["logs", "web", "--init-step", "greet"])).stdout).toBe("hello\n")
      const published = (await engine.docker.listContainers()).some(({ Ports }) => Ports.length > 0)
      expect(published).toBe(disguise !== "true")
      const outcome = published ? "cannot see this node's files" : '"status": "Running"'
      await until(outcome, async () =>
        (await rune(["get", "instances", "--all", "--service", "files", "-o", "json"])).stdout.includes(outcome),
      )
      expect(await node.stop()).toBe(0)
    })
  })

  describe("from a registry that wants a password", () => {
    const repository = `${REGISTRY}/app`
    const image = `${repository}:1`
    const present = async () => (await engine.docker.listImages({ filters: { reference: [repository] } })).length
    const app = (imagePull, more, text = "echo $VERSION") => script(text, { image, imagePull }, more)
    const pulls = (node) => node.calls.splice(0).filter((call) => call.startsWith("POST /images/create")).length

    /** Moves the tag in the registry, and leaves the node as it was. */
    async function publish(version) {
      const held = await engine.docker
        .getImage(image)
        .inspect()
        .catch(() => undefined)
      const container = await engine.docker.createContainer({ Image: BUSYBOX })
      const { Id } = await container.commit({ repo: repository, tag: "1", changes: `ENV VERSION=${version}` })
      await container.remove()
      await once((await engine.docker.getImage(image).push({ authconfig: LOGIN })).resume(), "end")
      await engine.docker.getImage(Id).remove({ force: true })
      if (held) await engine.docker.getImage(held.Id).tag({ repo: repository, tag: "1" })
    }

    function bootWithLogin(...given) {
      const node = boot(...given)
      node.vault.auth = { type: "basic", ...LOGIN }
      return node
    }

    beforeAll(async () => {
      const [config, path] = ["registry.yml", "htpasswd"].map((name) => join(host.dir, name))
      const storage = { filesystem: { rootdirectory: join(host.dir, "registry") } }
      const auth = { htpasswd: { realm: "test", path } }
      writeFileSync(path, HTPASSWD)
      writeFileSync(config, JSON.stringify({ version: "0.1", storage, auth, http: { addr: REGISTRY } }))
      host.spawn("docker-registry", ["serve", config], { stdio: "ignore" })
      await until("the registry answers", () => host.exec("busybox", ["wget", "-qO-", `http://${REGISTRY}/`]))
      await publish("one")
    })

    it("is pulled with a helper's credentials, and not without any", async () => {
      const node = boot()
      expect((await node.fail(app("always"))).reason).toBe("ImageUnreachable")
      node.vault.auth = { type: "helper", helper: "test" }
      expect((await node.fail(app("always"))).message).toContain("docker-credential-test is not in the node's PATH")
      const helper = `#!/bin/sh\n[ "$1 $(cat)" = "get ${REGISTRY}" ] && echo '{"Username":"ada","Secret":"planted"}'`
      writeFileSync(join(host.dir, "docker-credential-test"), helper, { mode: 0o755 })
      vi.stubEnv("PATH", `${host.dir}:${process.env.PATH}`)
      onTestFinished(() => vi.unstubAllEnvs())
      expect(await printedBy(node, app("always"))).toEqual(["one"])
      expect(JSON.stringify([node.calls, node.cluster.reports])).not.toContain("planted")
    })

    it("keeps its rollout's digest when the tag moves, and is pulled as imagePull says", async () => {
      const node = bootWithLogin()
      const first = app("always")
      expect([await printedBy(node, first), pulls(node)]).toEqual([["one"], 1])
      const { owner, imageDigest } = node.cluster.instances.get(first.id)
      await publish("two")
      const cached = await Promise.all([app("missing"), app("never")].map((one) => printedBy(node, one)))
      expect([cached, pulls(node), node.vault.calls.length]).toEqual([[["one"], ["one"]], 0, 1])
      expect([await printedBy(node, app(undefined, { owner, generation: 2 })), pulls(node)]).toEqual([["two"], 1])

      await noContainers()
      await node.runtime.collectImages(true)
      expect(await present()).toBe(0)
      expect([await printedBy(node, app("always", { owner, imageDigest })), pulls(node)]).toEqual([["one"], 1])
      expect((await node.fail(instanceOf({ image: `${repository}:2` }))).message).toContain("not found")
    })

    it("has its image collected after a grace, unless that is in use or someone else pulled it", async () => {
      let aheadMs = 0
      const time = { ...systemTime, now: () => Date.now() + aheadMs }
      const node = bootWithLogin(new FakeCluster(), time)
      const leftAfter = async (isPressed, by = node) => (await by.runtime.collectImages(isPressed)) && present()
      const { id } = await node.run(app("always", {}, IDLE))
      expect(await leftAfter(true)).toBe(1)

      const other = bootWithLogin(new FakeCluster("C1", "N2"))
      await printedBy(other, app("always"))
      node.cluster.change(id, { stopRequested: true })
      await noContainers()
      expect([await leftAfter(true, other), await leftAfter(false)]).toEqual([1, 1])
      aheadMs = UNUSED_GRACE_MS
      expect(await leftAfter(false)).toBe(0)
      await engine.docker.getImage(BUSYBOX).inspect()
    })
  })
})
