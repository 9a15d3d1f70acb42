import { mkdtempSync, rmSync } from "node:fs"
import { tmpdir } from "node:os"
import { join } from "node:path"
import * as Effect from "effect/Effect"
import { afterEach, beforeEach, expect, it, vi } from "vitest"
import { startTimeOf } from "../../../src/contract/process-table.ts"
import { BlobStore } from "../../../src/ports/blobs.ts"
import { Link } from "../../../src/ports/link.ts"
import { NodeView } from "../../../src/ports/node-view.ts"
import { ReadOutput } from "../../../src/ports/output.ts"
import { Submit } from "../../../src/ports/submit.ts"
import { systemTime, Time } from "../../../src/ports/time.ts"
import { Vault } from "../../../src/ports/vault.ts"
import { explainOutage } from "../../../src/runners/docker/engine.ts"
import { startRunners } from "../../../src/runners/index.ts"
import { until } from "../../support/until.ts"
import { FakeCluster, FakeVault, gather, instanceOf, never } from "./support.ts"

let dataDir: string

beforeEach(() => {
  dataDir = mkdtempSync(join(tmpdir(), "rune-runners-"))
  vi.stubEnv("DOCKER_HOST", `unix://${dataDir}/none.sock`)
})

afterEach(() => {
  vi.unstubAllEnvs()
  rmSync(dataDir, { recursive: true })
})

function withRunners(cluster, use) {
  const node = { availability: [], read: undefined }
  const provide = (method, source) => {
    if (method === ReadOutput) node.read = (request) => gather(source(request, "server", never))
    return () => {}
  }
  return startRunners({ dataDir, onFacts: ({ unavailable }) => node.availability.push(unavailable) }).pipe(
    Effect.flatMap((runners) => Effect.promise(() => use({ ...node, ...runners }))),
    Effect.scoped,
    Effect.provideService(NodeView, cluster.view),
    Effect.provideService(Submit, cluster.submit),
    Effect.provideService(Link, { provide, handle: () => () => {} }),
    Effect.provideService(BlobStore, {}),
    Effect.provideService(Vault, new FakeVault()),
    Effect.provideService(Time, systemTime),
    Effect.runPromise,
  )
}

it("runs processes without Docker, leaves them running on close, and stops them when asked", async () => {
  const cluster = new FakeCluster()
  const instance = instanceOf({ process: { command: "sh -c 'echo hello; exec sleep 120'" } })
  const inView = () => cluster.instances.get(instance.id)
  await withRunners(cluster, async ({ availability }) => {
    cluster.confirm(instance)
    await until("it is ready", () => inView().ready && availability.length)
    expect(availability).toMatchObject([
      { container: `no Docker engine at ${dataDir}/none.sock: start one, or set DOCKER_HOST` },
    ])
  })
  const { pid } = inView().whereabouts
  expect(startTimeOf(pid)).toBeDefined()
  await withRunners(cluster, async ({ read, stopWorkloads }) => {
    cluster.confirm()
    const reader = read({ instanceId: instance.id, follow: true })
    await until("a line has come", () => reader.lines.length)
    await stopWorkloads()
    expect(await reader.done).toEqual(["hello"])
  })
  expect([startTimeOf(pid), inView().whereabouts.pid, inView().ending]).toEqual([undefined, pid, { status: "Stopped" }])
})

it("names a DOCKER_HOST that is no address", async () => {
  vi.stubEnv("DOCKER_HOST", "tcp://not an address")
  await withRunners(new FakeCluster(), async ({ availability }) => {
    const [{ container }] = await until("it has probed", () => availability.length && availability)
    expect(container).toMatch(/^DOCKER_HOST .* is not valid/)
  })
})

it("names a socket that this user may not open", async () => {
  const dial = () => ({ modem: { getSocketPath: async () => "/the.sock" } })
  expect(await explainOutage(dial, { code: "EACCES" })).toBe(
    "permission denied on /the.sock: add this user to the docker group",
  )
})
