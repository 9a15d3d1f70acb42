import { describe, expect, it } from "vitest"
import { archiveBlobs, UploadArchive } from "../../domain/archive/decide.ts"
import { reachesHost } from "../../domain/instance/needs-spec.ts"
import { BLOB, StorageWorld } from "./volume-support.ts"

const HOUR_MS = 3_600_000
const digest = "a".repeat(64)

describe("an archive", () => {
  it("is mounted only in its own namespace, and forgotten once nothing names it", () => {
    const world = new StorageWorld("n2")
    const upload = (namespace, blob = BLOB) => world.send("user:admin", UploadArchive.make({ namespace, digest, blob }))
    upload("other")
    world.cast("web", [{ name: "site", mountPath: "/site", archive: digest }])
    world.converge()
    expect(world.live("web")[0].unplaceable).toContain("has not been uploaded")

    upload("default")
    upload("default", { ...BLOB, digest: "c".repeat(64) })
    world.converge()
    const { nodeId } = world.live("web")[0]
    const readable = [...world.state.archives.values()].filter((row) => archiveBlobs.concerns(world.state, row, nodeId))
    expect(readable).toMatchObject([{ namespace: "default", blob: BLOB }])

    world.wait(2 * HOUR_MS)
    expect([...world.state.archives.values()]).toMatchObject([{ namespace: "default" }])
    world.submit({ type: "DeleteService", name: "web" })
    world.converge()
    world.wait(2 * HOUR_MS)
    expect(world.state.archives.size).toBe(0)
  })
})

describe("settings for the engine", () => {
  it.each([
    [
      {
        hostname: "a",
        init: true,
        network: "none",
        logging: { driver: "local" },
        securityOptions: ["no-new-privileges"],
      },
      false,
    ],
    [{ network: "host" }, true],
    [{ pid: "host" }, true],
    [{ sysctls: { "net.ipv4.ip_forward": "1" } }, true],
    [{ devices: [{ hostPath: "/dev/sda" }] }, true],
    [{ logging: { driver: "syslog" } }, true],
    [{ securityOptions: ["apparmor=unconfined"] }, true],
    [{ oomScoreAdjust: -1 }, true],
  ])("such as %j reach the host: %s", (container, reaches) => {
    expect(reachesHost({ image: "a", container })).toBe(reaches)
  })
})

describe("volumes that belong together", () => {
  it("are made on one node, whoever claims them first", () => {
    const world = new StorageWorld("n2", "n3")
    for (const name of ["one", "two"]) {
      world.submit({ type: "ApplyVolume", spec: { name, size: "1Gi", labels: { "rune.io/together": "shop" } } })
      world.cast(name, [{ name, mountPath: "/data", claim: { name } }])
    }
    world.converge()
    expect(world.volume("one").nodeName).toBeDefined()
    expect(world.volume("two").nodeName).toBe(world.volume("one").nodeName)
  })
})
