import { createHash, randomBytes } from "node:crypto"
import { existsSync, readdirSync, readFileSync, utimesSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { buffer } from "node:stream/consumers"
import * as Result from "effect/Result"
import { expect, it, onTestFinished } from "vitest"
import { makeBlobStore } from "../../../src/cluster/blobs/client.ts"
import { BlobFiles } from "../../../src/cluster/blobs/files.ts"
import { wouldStrandBlobs } from "../../../src/cluster/blobs/hand-over.ts"
import { BlobKeeper } from "../../../src/cluster/blobs/keeper.ts"
import { makeLink } from "../../../src/cluster/link/link.ts"
import { systemTime } from "../../../src/ports/time.ts"
import { countingIds, World } from "../../../src/testing/world.ts"
import { removeDir, scratchDir } from "../../support/rune.ts"
import { until } from "../../support/until.ts"

const sha256 = (bytes) => createHash("sha256").update(bytes).digest("hex")

/** Here a configmap holds the blob that it names, for the agent that it names. */
const holders = [
  {
    table: "configmaps",
    blobsOf: ({ data }) => [{ digest: data.digest, size: 0 }],
    concerns: (_, { data }, nodeId) => data.agent === nodeId,
  },
]

/** Real links and files around one shared state. `n1`, `n2` and `n3` vote. */
async function site() {
  const [home, world, wires, subscribers] = [scratchDir(), new World(), new Map(), new Set()]
  onTestFinished(() => removeDir(home))
  const servers = () => world.state.nodes.within("role", "server").map(({ id }) => id)
  const members = ["n1", "n2", "n3"].map((id) => ({ id: `${id}-0`, role: "voter" }))
  const replica = {
    raft: { status: () => ({ members }) },
    state: () => world.state,
    current: async () => Result.succeed(world.state),
    subscribe: (listener) => subscribers.add(listener) && (() => subscribers.delete(listener)),
  }
  const entropy = { id: countingIds(), random: Math.random }
  async function start(self, role = "server", time = systemTime) {
    if (!world.state.nodes.get(self)) world.join(self, role)
    const wire = {
      send: (to, bytes) => setImmediate((copy) => wires.get(to)?.(self, copy), Buffer.from(bytes)),
      listen: (listener) => wires.set(self, listener) && (() => {}),
    }
    const roleOf = (id) => world.state.nodes.get(id)?.role
    const link = makeLink({ self, wire, time: systemTime, entropy, roleOf })
    const files = role === "server" && (await BlobFiles.open(join(home, self)))
    const keeper = files && new BlobKeeper({ replica, files, holders, link, time })
    const stop = () => {
      if (keeper) keeper.close()
      link.close()
    }
    onTestFinished(stop)
    /** Stays on the wire and refuses every call, so that nobody waits for a timeout. */
    const refuse = () => keeper.close()
    return { ...makeBlobStore(link, servers), link, keeper, stop, refuse }
  }
  const [n1, n2, n3, agent] = [await start("n1"), await start("n2"), await start("n3"), await start("a1", "agent")]
  const pathOn = (node, digest) => join(home, node, "blobs", digest)
  return {
    world,
    n1,
    n2,
    n3,
    agent,
    start,
    pathOn,
    copiesOf: (digest) => servers().filter((node) => existsSync(pathOn(node, digest))),
    release(digest) {
      const id = `c${digest.slice(0, 8)}`
      const before = world.state.configmaps.get(`default/${id}`)
      world.submit({ type: "DeleteConfigmap", name: id })
      for (const listener of subscribers) listener({ changes: [{ kind: "configmaps", id, before }] })
    },
    hold(digest, agentName = "none") {
      const spec = { name: `c${digest.slice(0, 8)}`, data: { digest, agent: agentName } }
      world.submit({ type: "ApplyConfigmap", spec })
      const after = world.state.configmaps.get(`default/${spec.name}`)
      for (const listener of subscribers) listener({ changes: [{ kind: "configmaps", id: spec.name, after }] })
    },
  }
}

const stored = async (node, bytes) => Result.getOrThrow(await node.put(bytes)).digest

it("stores an agent's stream on a majority, and gives it only to an agent that it concerns", async () => {
  const { agent, n2, n3, hold, copiesOf } = await site()
  const bytes = randomBytes(5_000_001)
  n3.refuse()
  async function* source() {
    yield* [bytes.subarray(0, 10), bytes.subarray(10, 10), bytes.subarray(10)]
  }
  const blob = Result.getOrThrow(await agent.put(source()))
  expect(blob).toEqual({ digest: sha256(bytes), size: bytes.length })
  expect(copiesOf(blob.digest)).toEqual(["n1", "n2"])
  expect(sha256(await buffer(n2.read(blob.digest)))).toBe(blob.digest)
  hold(blob.digest, "a2")
  await expect(buffer(agent.read(blob.digest))).rejects.toThrow(blob.digest)
  hold(blob.digest, "a1")
  expect(sha256(await buffer(agent.read(blob.digest)))).toBe(blob.digest)
  expect(await buffer(n2.read(await stored(n2, new Uint8Array())))).toHaveLength(0)
})

it("does not acknowledge without a majority, past a limit, or when the source fails", async () => {
  const { n1, n2, n3, pathOn } = await site()
  async function* broken() {
    yield Buffer.from("half")
    throw new Error("tar failed")
  }
  expect((await n1.put(broken())).failure).toMatchObject({ reason: "Source", message: "tar failed" })
  expect((await n1.put(Buffer.alloc(11), { maxBytes: 10 })).failure.reason).toBe("TooLarge")
  await until("the drafts are gone", () => readdirSync(pathOn("n1", "drafts")).length === 0)
  expect(readdirSync(pathOn("n1", ""))).toEqual(["drafts"])
  await expect(buffer(n1.read("../identity.json"))).rejects.toMatchObject({ reason: "NotFound" })
  n2.refuse()
  n3.refuse()
  expect((await n1.put(Buffer.from("alone"))).failure.reason).toBe("Unavailable")
  expect((await n1.put(randomBytes(200_000))).failure.reason).toBe("Unavailable")
})

it("reads around a damaged copy, and repairs it", async () => {
  const { n1, hold, pathOn, copiesOf } = await site()
  const digest = await stored(n1, Buffer.from("precious"))
  await until("every server has it", () => copiesOf(digest).length === 3)
  hold(digest)
  writeFileSync(pathOn("n1", digest), "precioos")
  expect(String(await buffer(n1.read(digest)))).toBe("precious")
  await until("the copy is sound", () => readFileSync(pathOn("n1", digest), "utf8") === "precious")
})

it("fills a new server before an old one may leave, and raises an alarm for what is lost", async () => {
  const { world, n1, hold, start, copiesOf } = await site()
  const digest = await stored(n1, randomBytes(20_000_000))
  hold(digest)
  world.submit({ type: "RemoveNode", name: "n3" })
  const n4 = await start("n4")
  const mustStay = () => wouldStrandBlobs({ type: "remove", id: "n3-0" }, world.state, n1.link)
  expect(await mustStay()).toBe(true)
  await until("the server may leave", async () => !(await mustStay()))
  expect(copiesOf(digest)).toContain("n4")
  hold("0".repeat(64))
  expect(await until("an alarm is raised", () => n4.keeper.alarms()[0])).toContain("configmaps c00000000")
  expect(await n4.keeper.gather(world.state)).toContain("default/c00000000 is missing")
})

it("collects what no row refers to: late if none ever did, and soon after one lets go", async () => {
  const { n1, hold, release, start, pathOn } = await site()
  n1.stop()
  const hurried = await start("n1", "server", {
    ...systemTime,
    after: (ms, task) => systemTime.after(Math.min(ms, 20), task),
  })
  const ages = { held: 120, abandoned: 120, awaited: 10, released: 10, justReleased: 0 }
  const digests = {}
  for (const name of Object.keys(ages)) digests[name] = await stored(hurried, Buffer.from(name))
  await until("all are on this server", () => Object.values(digests).every((one) => existsSync(pathOn("n1", one))))
  for (const name of ["held", "released", "justReleased"]) hold(digests[name])
  for (const name of ["released", "justReleased"]) release(digests[name])
  for (const [name, minutes] of Object.entries(ages))
    utimesSync(pathOn("n1", digests[name]), 0, Date.now() / 1000 - 60 * minutes)
  const left = () => Object.keys(ages).filter((name) => existsSync(pathOn("n1", digests[name])))
  await until("two are gone", () => left().length <= 3)
  expect(left()).toEqual(["held", "awaited", "justReleased"])
})
