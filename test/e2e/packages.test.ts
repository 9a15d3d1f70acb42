import { hash, randomBytes } from "node:crypto"
import { appendFileSync, readFileSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { afterAll, beforeAll, expect, it } from "vitest"
import { CHUNK_BYTES } from "../../domain/package/header-spec.ts"
import { resolveOptions } from "../../src/client/config.ts"
import { BUSYBOX, createHost } from "../support/hosts.ts"
import { describeWith } from "../support/needs.ts"
import { headerFor, tarWith, writeIpk } from "../support/packages.ts"
import { startDev } from "../support/rune.ts"
import { writeTree } from "../support/tree.ts"
import { cast, withClient } from "./support.ts"

describeWith(["root", "ip", "dockerd", "busybox", "xz"], "packages on a real node", () => {
  let host: Awaited<ReturnType<typeof createHost>>
  let dev: Awaited<ReturnType<typeof startDev>>
  beforeAll(async () => {
    host = await createHost()
    const { DOCKER_HOST } = await host.startDocker()
    dev = await startDev({ env: { DOCKER_HOST } })
  })
  afterAll(async () => {
    await dev?.destroy()
    await host?.destroy()
  })

  async function must(...args) {
    const { code, stdout, stderr } = await dev.rune(args)
    expect(code, stderr).toBe(0)
    return stdout.trim()
  }

  async function post(path, body) {
    const { servers, token } = await resolveOptions({ config: dev.config })
    const response = await fetch(servers[0] + path, {
      method: "POST",
      body,
      headers: { authorization: `Bearer ${token}` },
    })
    return { status: response.status, ...(await response.json()) }
  }

  it("are built, pushed, mounted read-only, upgraded and deleted", async () => {
    const project = writeTree(join(dev.home, "site"), {
      "ipk.toml": '[metadata]\nname = "site"\nversion = "1.0.0"\n[build]\nfile = "build.sh"',
      "build.sh": 'cd "$IPK_BUILD_DIR"; printf "#!/bin/sh\\necho $IPK_VERSION" > version; chmod 700 version',
    })
    const first = await must("pkg", "build", project, "--compress", "xz")
    const [name] = first.split(".ipk")
    expect(await must("pkg", "push", first)).toContain(`package ${name} pushed`)
    expect(await must("pkg", "push", first)).toBe(`package ${name} unchanged`)

    const packages = [{ name: "site", version: "1" }]
    const version = "/usr/innerstack/site/version"
    const idle = { image: BUSYBOX, args: ["sleep", "900"], stopSignal: "SIGKILL", packages }
    await cast(dev, {
      name: "web",
      ...idle,
      user: "1234",
      initSteps: [{ name: "check", image: BUSYBOX, command: version }],
    })
    const inside = (...command) => dev.rune(["exec", "web", "--no-tty", "--", ...command])
    expect((await inside(version)).stdout).toBe("1.0.0\n")
    expect((await inside("touch", "/usr/innerstack/site/new")).stderr).toContain("Read-only file system")
    expect(await dev.rune(["pkg", "delete", name, "--force"])).toMatchObject({
      code: 5,
      stderr: expect.stringContaining(`"${name}" is in use by service default/web`),
    })

    await must(
      "pkg",
      "push",
      await must("pkg", "build", project, "--version", "1.10.0", "--os", "all", "--arch", "src"),
    )
    const mountPath = join(dev.home, "mounted")
    const template = { process: { command: `${mountPath}/version` }, packages: [{ name: "site", mountPath }] }
    await must("cast", dev.write("job.yaml", JSON.stringify({ job: { name: "say", suspend: true, template } })))
    await must("job", "run", "say", "--wait")
    expect(await must("logs", "job/say")).toContain("1.10.0")
    expect((await inside(version)).stdout).toBe("1.0.0\n")

    await must("restart", "web")
    expect((await inside(version)).stdout).toBe("1.10.0\n")
    await must("delete", "service", "web", "--force")
    await must("pkg", "delete", name, "--force")
    expect(JSON.parse(await must("pkg", "list", "site", "-o", "json"))).toMatchObject([{ version: "1.10.0", files: 2 }])
  })

  it("resume where an upload broke off", async () => {
    const file = writeIpk(dev.home, [{ path: "noise", text: randomBytes(5 * CHUNK_BYTES) }], { name: "large" })
    const interruption = new AbortController()
    const onProgress = ({ bytes }) => bytes > 0 && interruption.abort()
    await withClient(dev, async ({ packages }) => {
      await expect(packages.push(file, { onProgress, signal: interruption.signal })).rejects.toThrow("aborted")
    })
    expect(await must("pkg", "list", "large")).toBe("")
    expect(await must("pkg", "list", "large", "--all")).toMatch(/Uploading \([1-6]\d%\)/)
    expect(await must("pkg", "push", file)).toMatch(/pushed \(20Mi, resumed after \d+Mi\)/)
  })

  it("are refused by name when they are cut short, damaged or out of bounds", async () => {
    const refusalOf = async (file) => {
      const { code, stderr } = await dev.rune(["pkg", "push", file])
      expect(code).toBe(6)
      return stderr
    }
    const file = writeIpk(dev.home, [{ path: "../../outside" }], { name: "bad" })
    expect(await refusalOf(file)).toContain(
      '"bad_1.0.0_all_src" has a member that escapes its directory: "../../outside"',
    )
    writeFileSync(file, readFileSync(file).subarray(0, -1))
    expect(await refusalOf(file)).toMatch(/bad_1.0.0_all_src.ipk has \d+ bytes of archive, where its header says/)
    appendFileSync(file, "?")
    expect(await refusalOf(file)).toContain("has the wrong digest")
    expect(await refusalOf("absent.ipk")).toContain("absent.ipk cannot be read")
    expect(await must("pkg", "list", "bad", "--all")).toBe("")
  })

  it("are not taken on their sender's word", async () => {
    const archive = tarWith([{ path: "file" }])
    const header = headerFor(archive, { name: "claimed", compress: "", checksum: `sha256:${"0".repeat(64)}` })
    const { upload } = await post("/v1/packages", JSON.stringify({ header, chunks: [hash("sha256", archive)] }))
    const path = `/v1/packages/claimed_1.0.0_all_src/uploads/${upload.id}`
    expect(await post(`${path}/chunks/0`, Buffer.alloc(archive.length))).toMatchObject({
      status: 400,
      detail: expect.stringContaining('Chunk 0 of package "claimed_1.0.0_all_src" is corrupt'),
    })
    expect((await post(`${path}/finish`)).detail).toBe('Chunk 0 of package "claimed_1.0.0_all_src" is missing.')
    expect((await post(`${path}/chunks/0`, archive)).status).toBe(200)
    let finish = { status: 202 }
    while (finish.status === 202) finish = await post(`${path}/finish`)
    expect(finish.detail).toContain("has the wrong digest")
  })
})
