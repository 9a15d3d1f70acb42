import { existsSync } from "node:fs"
import { afterAll, afterEach, beforeAll, expect, it } from "vitest"
import { KEPT_OUTPUT_BYTES } from "../../../src/runners/folders.ts"
import { BUSYBOX } from "../../support/hosts.ts"
import { describeWith } from "../../support/needs.ts"
import { until } from "../../support/until.ts"
import {
  boot,
  containers,
  engine,
  HTTP,
  host,
  IDLE,
  leavesNothing,
  networks,
  noContainers,
  script,
  setUp,
} from "./docker-node.ts"
import { FakeCluster, gather, instanceOf, never } from "./support.ts"

describeWith(["root", "dockerd", "busybox", "ip"], "on a Docker engine", () => {
  beforeAll(setUp)
  afterEach(leavesNothing)
  afterAll(() => host?.destroy())

  it("publishes ports on loopback only, and leaves nothing once the instance is forgotten", async () => {
    const node = boot()
    const ports = [HTTP, { name: "fixed", port: 81, targetPort: 80, hostPort: 8080, protocol: "tcp" }]
    const { id, containerId, ip, endpoints, localImage } = await node.run(
      script(`echo $WORD $WEB_SERVICE_HOST > /tmp/index.html; httpd -h /tmp; echo up; ${IDLE}`, {
        ports,
        env: { WORD: "planted" },
      }),
    )
    expect([localImage, endpoints[1]]).toEqual([true, { name: "fixed", host: "127.0.0.1", port: 8080 }])
    expect(endpoints[0].port).not.toBe(8080)
    for (const address of [ip, ...endpoints.map(({ host, port }) => `${host}:${port}`)]) {
      const page = await until(`${address} answers`, () => host.exec("busybox", ["wget", "-qO-", `http://${address}`]))
      expect(page.stdout).toBe("planted web.default.rune\n")
    }
    const [{ Ports, Labels }] = await containers()
    expect(Ports.map(({ IP }) => IP)).toEqual(["127.0.0.1", "127.0.0.1"])
    expect(Labels).toMatchObject({ "runelog.cluster": "C1", "runelog.node": "N1" })
    expect((await engine.docker.getContainer(containerId).inspect()).HostConfig.LogConfig.Config).toHaveProperty(
      "max-size",
    )
    expect(node.calls.join()).not.toContain("planted")

    expect((await node.fail(script(IDLE, { ports }))).message).toBe("Port 8080 is already in use on the node.")
    await until("it has printed", async () => (await node.output(id)).length)
    node.cluster.change(id, { stopRequested: true })
    expect(await node.endingOf(id)).toEqual({ status: "Stopped" })
    expect([await containers(), await node.output(id)]).toEqual([[], ["up"]])
    for (const known of [...node.cluster.instances.keys()]) node.cluster.forget(known)
    await until("the network is gone", async () => (await networks()).length === 0)
    expect(existsSync(node.folders.path(id))).toBe(false)
  })

  it("reports a kill, and replaces with a create, a start and one look", async () => {
    const node = boot()
    const first = script(IDLE)
    const { id, containerId } = await node.run(first)
    await engine.docker.getContainer(containerId).kill()
    expect(await node.endingOf(id)).toMatchObject({ exitCode: 137, message: "Killed by SIGKILL (exit code 137)." })
    await noContainers()
    node.calls.length = 0
    await node.run(script(IDLE, {}, { owner: first.owner }))
    expect(node.calls.map((call) => call.split("?")[0])).toEqual([
      "POST /containers/create",
      "POST /containers/ID/start",
      "GET /containers/ID/json",
    ])
  })

  it("follows output from before the start, and keeps its end", async () => {
    const node = boot()
    const instance = script("printf '%099d\\n' $(seq 1 3000); exit 3")
    const { id } = await node.run(script(`echo one; echo two >&2; ${IDLE}`))
    const reader = gather(node.runner.output(id, { follow: true }, never))
    await until("both lines have come", () => reader.lines.length === 2)
    expect(reader.lines).toContainEqual({ stream: "stderr", text: "two", time: expect.stringMatching(/^\d{4}-.*Z$/) })
    node.cluster.change(id, { stopRequested: true })
    await reader.done

    const early = node.output(instance.id, { follow: true, tail: 0 })
    expect(await node.fail(instance)).toMatchObject({ status: "Failed", exitCode: 3 })
    expect(Number((await early).at(-1))).toBe(3000)
    await noContainers()
    const [notice, ...kept] = await node.output(instance.id)
    expect(notice).toContain("[truncated]")
    expect(kept).toHaveLength(KEPT_OUTPUT_BYTES / 100)
    expect((await node.output(instance.id, { tail: 2, follow: true })).map(Number)).toEqual([2999, 3000])
  })

  it("resolves a bare name or an alias only within its namespace", async () => {
    const node = boot()
    const named = (name, namespace) => ({ namespace, owner: { kind: "service", id: name + namespace, name } })
    const [ours, theirs] = await Promise.all([
      node.run(script(IDLE, { dnsAliases: ["my_store"] }, named("db", "ours"))),
      node.run(script(IDLE, {}, named("db", "theirs"))),
      node.run(script(IDLE, {}, named("cache", "theirs"))),
    ])
    // A test host has no upstream resolver, so a name that Docker does not know is never answered.
    const lookUp = `echo options timeout:1 attempts:1 >> /etc/resolv.conf
      for name in db my_store db-0.db.ours.rune db.theirs db.theirs.rune cache; do echo $(ping -c1 -W1 $name 2>&1 | head -1); done`
    const client = script(lookUp, {}, named("client", "ours"))
    await node.fail(client)
    expect((await node.output(client.id)).map((line) => /\((.*?)\)/.exec(line)?.[1])).toEqual([
      ours.ip,
      ours.ip,
      ours.ip,
      theirs.ip,
      theirs.ip,
      undefined,
    ])
  })

  it("splits a command, and names a missing entrypoint or image", async () => {
    const node = boot()
    const split = instanceOf({ image: BUSYBOX, command: "/bin/echo '$A  b'", args: ["c"] })
    expect((await node.fail(split)).status).toBe("Exited")
    expect(await node.output(split.id)).toEqual(["$A  b c"])
    await noContainers()
    for (const [command, executable] of [
      ["nginx -g x", "nginx"],
      ["/no such", "/no"],
    ])
      expect(await node.fail(instanceOf({ image: BUSYBOX, command }))).toEqual({
        status: "Failed",
        reason: "LaunchFailed",
        message: `The image busybox:local has no executable "${executable}".`,
      })
    expect(await node.fail(instanceOf({ image: "absent:1", imagePull: "never" }))).toMatchObject({
      reason: "ImageUnreachable",
      message: "The image absent:1 is not on the node, and imagePull is never.",
    })
    expect(await node.fail(instanceOf({ image: "127.0.0.1:9/absent" }))).toMatchObject({
      reason: "ImageUnreachable",
      message: expect.stringMatching(/^Cannot pull 127.0.0.1:9\/absent:latest: .*connection refused/),
    })
    expect(await containers()).toEqual([])
  })

  it("adopts what runs, and fails what was removed or ended while it was away", async () => {
    const before = boot()
    const [kept, removed, killed] = await Promise.all([1, 2, 3].map(() => before.run(script(IDLE, { ports: [HTTP] }))))
    await before.isReady(kept.id)
    before.die()
    await engine.docker.getContainer(removed.containerId).remove({ force: true })
    await engine.docker.getContainer(killed.containerId).kill()
    before.cluster.reports = []
    const node = boot(before.cluster)
    expect((await node.endingOf(removed.id)).message).toContain("gone")
    expect((await node.endingOf(killed.id)).exitCode).toBe(137)
    await until("one container is left", async () => (await containers()).length === 1)
    expect((await containers())[0].Id).toBe(kept.containerId)
    expect(node.cluster.reports.filter(({ id }) => id === kept.id)).toEqual([])
  })

  it("restarts in place while there is no leader", async () => {
    const node = boot()
    const { id, containerId } = await node.run(script(IDLE))
    node.cluster.hasLeader = false
    await engine.docker.getContainer(containerId).kill()
    await until("another runs", async () => (await engine.docker.listContainers()).some(({ Id }) => Id !== containerId))
    node.cluster.hasLeader = true
    await until("it is reported", () => node.cluster.instances.get(id).whereabouts.localRestarts === 1)
  })

  it("shares one network with other nodes, and touches nothing of theirs", async () => {
    const sharers = ["A", "B", "C"].map((name) => boot(new FakeCluster("C1", name)))
    const [first, ...others] = await Promise.all(sharers.map((node) => node.run(script(IDLE))))
    expect(await networks()).toHaveLength(1)
    await sharers[0].runner.stopWorkloads()
    expect((await sharers[0].endingOf(first.id)).status).toBe("Stopped")
    expect((await engine.docker.listContainers()).map(({ Id }) => Id).sort()).toEqual(
      others.map(({ containerId }) => containerId).sort(),
    )

    sharers[1].cluster.change(others[0].id, { stopRequested: true })
    await sharers[1].endingOf(others[0].id)
    await sharers[2].runner.stopWorkloads()
    expect(await networks()).toEqual([])
    await sharers[1].run(script(IDLE))
  })

  it("rides out a restart of the engine", async () => {
    const node = boot()
    const [survivor, victim] = await Promise.all([node.run(script(IDLE)), node.run(script(IDLE))])
    const { Pid } = (await engine.docker.getContainer(victim.containerId).inspect()).State
    await host.stopDocker()
    await until("the outage is known", () => node.availability.at(-1).container?.startsWith("no Docker engine at"))
    process.kill(Pid, "SIGKILL")
    const added = node.cluster.put(script(IDLE))
    await host.startDocker({ "live-restore": true })
    await node.isReady(added)
    expect((await node.endingOf(victim.id)).status).toBe("Failed")
    await until("two containers are left", async () => (await containers()).length === 2)
    const { ending, whereabouts } = node.cluster.instances.get(survivor.id)
    expect([ending, whereabouts.containerId, node.availability.at(-1).container]).toEqual([
      undefined,
      survivor.containerId,
      undefined,
    ])
  })
})
