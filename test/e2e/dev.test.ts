import { once } from "node:events"
import { existsSync } from "node:fs"
import { createServer } from "node:net"
import { join } from "node:path"
import { afterAll, beforeAll, describe, expect, it, onTestFinished } from "vitest"
import { RuneNode, startDev } from "../support/rune.ts"
import { cast, expectRefusal, identities, isRunning, sleeper, untilReady } from "./support.ts"

describe("rune dev", () => {
  let dev: Awaited<ReturnType<typeof startDev>>
  beforeAll(async () => {
    dev = await startDev()
    await cast(dev, sleeper("worker", 2))
  })
  afterAll(() => dev.destroy())

  function another(name, api) {
    const node = new RuneNode({ home: dev.home, name, args: ["dev", "--api", api] })
    onTestFinished(() => node.crash())
    return node.launch()
  }

  it("keeps the same processes through kill -9 and a restart", async () => {
    const before = await untilReady(dev, "worker", 2)
    await dev.node.stop("SIGKILL")
    expect(before.map(isRunning)).toEqual([true, true])

    await dev.node.start()
    await cast(dev, sleeper("worker", 3))
    const after = await untilReady(dev, "worker", 3)
    expect(identities(after)).toEqual(expect.arrayContaining(identities(before)))
    expect(after.map(isRunning)).toEqual([true, true, true])
    expect(dev.node.workloads).toHaveLength(3)
  })

  it("stops its workloads at Ctrl-C, and brings them back at the next start", async () => {
    await cast(dev, sleeper("worker", 2))
    const before = await untilReady(dev, "worker", 2)
    expect(await dev.node.stop("SIGINT")).toBe(0)
    expect(before.map(isRunning)).toEqual([false, false])

    await dev.node.start()
    expect((await untilReady(dev, "worker", 2)).map(isRunning)).toEqual([true, true])
  })

  it("says that a container needs a Docker engine", async () => {
    const file = dev.write("web.yaml", "service: { name: web, image: busybox }")
    const { code, stderr } = await dev.rune(["cast", file, "--timeout", "3s"])
    expect(stderr).toMatch(/Docker.*no-engine\.sock.*DOCKER_HOST/s)
    expect(stderr).not.toMatch(/^\s+at /m)
    expect(code).not.toBe(0)
  })

  it("names a locked data directory", async () => {
    const second = another(dev.node.name, "127.0.0.1:0")
    expectRefusal(await second.outcome(), /is locked by another rune. Stop that one, or give another --data-dir/)
    expect((await dev.rune(["get", "services"])).code).toBe(0)
  })

  it("names a busy port, and founds nothing", async () => {
    const holder = createServer().listen(0, "127.0.0.1")
    onTestFinished(() => holder.close())
    await once(holder, "listening")
    const api = `127.0.0.1:${holder.address().port}`
    const node = another("other", api)
    expectRefusal(await node.outcome(), `cannot listen on ${api}: the port is in use. Stop what holds it`)
    expect(existsSync(join(node.dataDir, "identity.json"))).toBe(false)
  })
})
