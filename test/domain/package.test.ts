import { describe, expect, it } from "vitest"
import { KINDS } from "../../domain/kinds.ts"
import { FinishPackageUpload, ReceivePackageChunk, StartPackageUpload } from "../../domain/package/decide.ts"
import { idOf } from "../../domain/package/header-spec.ts"
import { buildFor } from "../../domain/package/mount-spec.ts"
import { packageBlobs } from "../../domain/package/use.ts"
import { rankOf } from "../../domain/package/version-spec.ts"
import { decoded, World } from "../../src/testing/world.ts"
import { headerFor } from "../support/packages.ts"

const AMD = { os: "linux", arch: "amd64" }
const ARM = { os: "linux", arch: "arm64" }
const DAY_MS = 24 * 3_600_000

class Site extends World {
  constructor() {
    super()
    this.describe("n1", { platform: AMD })
  }

  begin(version, { text = version, overwrite = false, ...platform } = {}) {
    const header = headerFor(Buffer.from(`${text} ${platform.arch}`), { version, ...platform })
    const chunks = [header.release.checksum.slice(7)]
    const { refusal } = this.send("user:admin", StartPackageUpload.make({ header, chunks, overwrite }))
    const name = idOf(header)
    return { refusal, name, uploadId: this.state.packages.get(name)?.upload?.id }
  }

  push(...what) {
    const { refusal, ...upload } = this.begin(...what)
    if (refusal || !upload.uploadId) return refusal
    this.send("user:admin", ReceivePackageChunk.make({ ...upload, index: 0 }))
    return this.send("user:admin", FinishPackageUpload.make({ ...upload, files: 1, unpackedSize: 1 })).refusal
  }

  cast(version, more = {}) {
    this.submit({
      type: "ApplyService",
      spec: { name: "web", image: "app:1", packages: [{ name: "site", version }], ...more },
    })
  }

  remove = (name) => this.submit({ type: "DeletePackage", name }).refusal?.message
  versions = (owner = "web") => this.live(owner).map(({ template }) => template.pins[0].version)
  web = () => KINDS.services.view(this.state, this.state.services.get("default/web"))
}

describe("matching", () => {
  it("orders candidates, releases and revisions", () => {
    const versions = [
      "1.9.0",
      "1.10.0-beta.1",
      "1.10.0-rc2",
      "1.10.0-rc10",
      "1.10.0",
      "1.10.0-r2",
      "1.10.0-r10",
      "2.0.0",
    ]
    expect(versions.map(rankOf).sort()).toEqual(versions.map(rankOf))
  })

  it("falls back from the node's own platform, in order", () => {
    const builds = [AMD, { ...AMD, arch: "src" }, { ...AMD, os: "all" }, { os: "all", arch: "src" }, ARM]
    expect(builds.map((_, at) => buildFor(builds.slice(at).reverse(), AMD))).toEqual([...builds.slice(0, 4), undefined])
  })

  it.each([
    ["", "31.0.0"],
    ["3", "3.10.0"],
    ["3.1", "3.1.4-r1"],
    ["3.1.4", "3.1.4"],
  ])("takes '%s' to mean %s", (wanted, version) => {
    const site = new Site()
    for (const one of ["3.1.2", "31.0.0", "3.1.4-r1", "3.1.4", "3.10.0"]) site.push(one)
    site.cast(wanted)
    expect(site.versions()).toEqual([version])
  })

  it("happens once for a rollout, whatever is pushed, scaled or lost meanwhile", () => {
    const site = new Site()
    site.push("1.0.0")
    site.cast("1")
    site.converge()
    site.push("1.1.0")
    site.cast("1", { scale: 2 })
    site.end(site.live()[0])
    site.changeLeader()
    site.wait(60_000)
    site.converge()
    expect(site.versions()).toEqual(["1.0.0", "1.0.0"])
    site.submit({ type: "RestartService", name: "web" })
    site.converge()
    expect(site.versions()).toEqual(["1.1.0", "1.1.0"])
    expect(site.web().resolvedPackages).toEqual([{ package: "site_1.1.0_all_src", checksum: expect.any(String) }])
  })

  it.each([
    ["another image", "app:2", false, "1.0.0"],
    ["the same spec, restarted", "app:1", false, "1.0.0"],
    ["another image, once the package is gone", "app:2", true, "1.1.0"],
  ])("is undone by a release's rollback from %s", (_, image, isDeleted, version) => {
    const site = new Site()
    function settle(command) {
      expect(site.submit(command).refusal).toBeUndefined()
      for (let turn = 0; turn < 20; turn++) {
        site.converge()
        site.wait(1_000)
      }
    }
    const deploy = (more) => {
      const services = [{ name: "web", packages: [{ name: "site", version: "1" }], ...more }]
      settle({ type: "CastRelease", name: "shop", resources: { services } })
    }
    site.push("1.0.0")
    deploy({ image: "app:1" })
    site.push("1.1.0")
    deploy({ image, labels: { second: "yes" } })
    settle({ type: "RestartService", name: "web" })
    expect(site.versions()).toEqual(["1.1.0"])
    if (isDeleted) expect(site.remove("site_1.0.0_all_src")).toBeUndefined()
    settle({ type: "RollbackRelease", name: "shop" })
    expect(site.versions()).toEqual([version])
  })

  it("passes over a version that no node can run, and places only where there is a build", () => {
    const site = new Site()
    site.join("a1", "agent", { platform: ARM })
    site.push("1.0.0", ARM)
    site.push("1.1.0", { os: "freebsd", arch: "amd64" })
    site.cast("1", { scale: 2 })
    expect(site.live().map(({ nodeId }) => nodeId)).toEqual(["a1", "a1"])
    site.cast("1.1", { scale: 2 })
    expect(site.web().statusMessage).toContain("2 nodes are of a platform that site 1.1.0 is not built for")
  })

  it("holds a service and a job back until their package is whole", () => {
    const site = new Site()
    site.cast("2")
    site.submit({
      type: "ApplyJob",
      spec: { name: "once", template: { image: "app:1", packages: [{ name: "site" }] } },
    })
    site.begin("2.0.0")
    expect(site.live()).toEqual([])
    expect(site.web().statusMessage).toBe('There is no package "site" of version 2.')
    site.push("2.0.0")
    expect([site.versions(), site.versions("once")]).toEqual([["2.0.0"], ["2.0.0"]])
  })

  it("refuses two mounts at one path", () => {
    const spec = { name: "web", image: "app:1", packages: [{ name: "site" }, { name: "site", version: "2" }] }
    expect(() => decoded({ type: "ApplyService", spec })).toThrow("packages[1].name clashes with another mount's path")
  })
})

describe("a package", () => {
  it("stays while it runs, may be fallen back on, or is still draining", () => {
    const site = new Site()
    const inUse = 'The package "site_1.0.0_all_src" is in use by service default/web.'
    for (const version of ["1.0.0", "2.0.0"]) site.push(version)
    site.cast("1")
    site.converge()
    expect(site.remove("site_1.0.0_all_src")).toBe(inUse)
    expect(site.push("1.0.0", { text: "other", overwrite: true })?.message).toBe(inUse)
    site.cast("2")
    expect(site.remove("site_1.0.0_all_src")).toBe(inUse)
    site.converge()
    expect(site.remove("site_1.0.0_all_src")).toBeUndefined()
    site.submit({ type: "DeleteService", name: "web" })
    expect(site.remove("site_2.0.0_all_src")).toContain("service default/web")
    site.converge()
    expect(site.remove("site_2.0.0_all_src")).toBeUndefined()
  })

  it("stays while it is the last that a job could run", () => {
    const site = new Site()
    for (const version of ["1.0.0", "1.1.0"]) site.push(version)
    const template = { image: "app:1", packages: [{ name: "site", version: "1" }] }
    site.submit({ type: "ApplyJob", spec: { name: "nightly", schedule: "@daily", template } })
    expect(site.remove("site_1.1.0_all_src")).toBeUndefined()
    expect(site.remove("site_1.0.0_all_src")).toContain("in use by job default/nightly")
  })

  it("is replaced only on request, and outlives a replacement that is abandoned", () => {
    const site = new Site()
    site.push("1.0.0")
    const { stored } = site.state.packages.first()
    expect(site.push("1.0.0")).toBeUndefined()
    expect(site.push("1.0.0", { text: "other" })?.message).toContain("exists, with other contents")
    site.begin("1.0.0", { text: "other", overwrite: true })
    site.begin("2.0.0")
    site.wait(DAY_MS - 1)
    site.changeLeader()
    expect(site.state.packages.size).toBe(2)
    site.wait(1)
    expect([...site.state.packages.values()]).toEqual([expect.objectContaining({ stored, upload: undefined })])
  })

  it("holds only chunks that were sent, and shows them only to nodes that run it", () => {
    const site = new Site()
    site.begin("1.0.0")
    expect(packageBlobs.blobsOf(site.state.packages.first())).toEqual([])
    site.push("1.0.0")
    site.cast("1")
    const row = site.state.packages.first()
    expect(packageBlobs.blobsOf(row)).toHaveLength(1)
    expect(["n1", "a1"].map((node) => packageBlobs.concerns(site.state, row, node))).toEqual([true, false])
  })
})
