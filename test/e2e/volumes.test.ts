import { execFileSync } from "node:child_process"
import { existsSync, mkdirSync, readdirSync, readFileSync, rmSync, symlinkSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { afterAll, beforeAll, expect, it } from "vitest"
import { BUSYBOX, createHost } from "../support/hosts.ts"
import { describeWith } from "../support/needs.ts"
import { placesWith } from "../support/planted.ts"
import { startDev } from "../support/rune.ts"
import { until } from "../support/until.ts"
import { cast, clusterForTest, places, untilReady } from "./support.ts"

const idle = (name, volumes, more = {}) => ({
  name,
  image: BUSYBOX,
  args: ["sleep", "900"],
  stopSignal: "SIGKILL",
  volumes,
  ...more,
})
const data = (claimTemplate = {}, more = {}) => ({
  name: "data",
  mountPath: "/data",
  claimTemplate: { size: "1Gi", ...claimTemplate },
  ...more,
})

describeWith(["root", "ip", "dockerd", "busybox"], "volumes on a real engine", () => {
  let host: Awaited<ReturnType<typeof createHost>>
  let engine: Awaited<ReturnType<typeof host.startDocker>>
  let dev: Awaited<ReturnType<typeof startDev>>
  const onHost = (...path) => join(host.dir, ...path)
  beforeAll(async () => {
    host = await createHost()
    engine = await host.startDocker()
    for (const folder of ["allowed/media", "forbidden"]) mkdirSync(onHost(folder), { recursive: true })
    const drivers = {
      local: { localVolumeRoot: onHost("volumes") },
      "local-host": { hostPathAllowlist: [onHost("allowed")] },
    }
    writeFileSync(onHost("runefile.yaml"), JSON.stringify({ storage: { drivers } }))
    dev = await startDev({ args: ["--config", onHost("runefile.yaml")], env: { DOCKER_HOST: engine.DOCKER_HOST } })
  })
  afterAll(async () => {
    await dev?.destroy()
    await host.destroy()
  })

  async function must(...args) {
    const { code, stdout, stderr } = await dev.rune(args)
    expect(code, stderr).toBe(0)
    return stdout
  }
  const inside = (service, script) => must("exec", service, "--no-tty", "--", "sh", "-c", script)
  const volume = async (name) => JSON.parse(await must("volume", "get", name, "-o", "json"))
  const tryCast = (resources) => dev.rune(["cast", dev.write(`${Math.random()}.yaml`, JSON.stringify(resources))])
  const deploy = async (service) => expect(await tryCast({ service })).toMatchObject({ code: 0 })

  it.concurrent("are formatted once, keep their data through a rollout, and come back from a snapshot", async () => {
    const initSteps = [{ name: "format", image: BUSYBOX, command: "sh", args: ["-c", "echo formatted >> /data/log"] }]
    const db = idle("db", [data({ reclaimPolicy: "delete" }, { fsUser: 70, fsGroup: 71, fsMode: "0750" })], {
      user: "70",
      initSteps,
    })
    await deploy(db)
    expect(await inside("db", "stat -c '%u %g %a' /data; echo one > /data/row")).toBe("70 71 750\n")
    await deploy({ ...db, env: { VERSION: "2" } })
    await must("snapshot", "create", "data-db-0", "--name", "first")
    await inside("db", "echo two >> /data/row")
    const before = await volume("data-db-0")
    const usage = JSON.parse(await must("volume", "usage", "-o", "json")).find(({ name }) => name === "data-db-0")
    expect(usage).toMatchObject({
      usedBytes: expect.toSatisfy((bytes) => bytes > 0 && bytes < 2 ** 20),
      capacityBytes: 2 ** 30,
    })

    await must("volume", "restore", "data-db-0", "--from-snapshot", "first")
    expect(await inside("db", "cat /data/log /data/row")).toBe("formatted\none\n")
    expect(readFileSync(join(before.path, "row"), "utf8")).toBe("one\ntwo\n")

    const { path } = await volume("data-db-0")
    expect(path).toContain(onHost("volumes"))
    await must("delete", "service", "db", "--force")
    await until("its folder has gone", () => !existsSync(path))
  })

  it.concurrent("are read while their writer is paused", async () => {
    // The two files differ by at most one at any instant, and by far more across the reading of what lies between them.
    const count =
      "dd if=/dev/urandom of=m bs=1M count=20; i=0; while :; do i=$((i+1)); echo $i >> a; echo $i >> z; done"
    await cast(
      dev,
      idle("counter", [data()], {
        args: ["sh", "-c", count],
        workingDir: "/data",
        resources: { cpu: { limit: "200m" } },
      }),
    )
    const { path } = await volume("data-counter-0")
    await until("it counts", () => existsSync(join(path, "z")))
    await must("snapshot", "create", "data-counter-0", "--name", "counted")
    const { length } = readFileSync(join(path, "z"))
    await until("it counts on", () => readFileSync(join(path, "z")).length > length)
    await must("delete", "service", "counter", "--force")
    await must("snapshot", "restore", "counted", "--as", "copy")
    await deploy(idle("reader", [{ name: "copy", mountPath: "/data", readOnly: true, claim: { name: "copy" } }]))
    expect(
      await inside("reader", "echo $(($(wc -l < /data/a) - $(wc -l < /data/z))); touch /data/x 2>&1 || true"),
    ).toMatch(/^[01]\n.*Read-only/)
  })

  it.concurrent("follow no link out of a subPath, and are not made again once they are gone", async () => {
    await deploy(idle("parts", [data({}, { subPath: "a/b" })]))
    await inside("parts", "echo here > /data/file")
    const { path } = await volume("data-parts-0")
    expect(readFileSync(join(path, "a/b/file"), "utf8")).toBe("here\n")
    symlinkSync(onHost("forbidden"), join(path, "link"))
    expect((await tryCast({ service: idle("parts", [data({}, { subPath: "link/c" })]) })).stderr).toMatch(
      /through a symbolic link/,
    )
    expect(readdirSync(onHost("forbidden"))).toEqual([])
    await must("delete", "service", "parts", "--force")
    rmSync(path, { recursive: true })
    expect((await tryCast({ service: idle("parts", [data()]) })).stderr).toMatch(/is gone/)
    expect(existsSync(path)).toBe(false)
  })

  it.concurrent("reach the node's allowed folders and files, and no link leads to the others", async () => {
    const hosted = (name) => ({
      name,
      size: "1Gi",
      storageClassName: "local-host",
      parameters: { hostPath: onHost("allowed", name) },
    })
    const mounting = (name) => ({ name, mountPath: "/media", claim: { name } })
    writeFileSync(onHost("allowed/site.conf"), "settings\n")
    const binds = [{ name: "conf", mountPath: "/etc/site.conf", hostPath: onHost("allowed/site.conf"), readOnly: true }]
    expect(
      await tryCast({ volume: hosted("media"), service: idle("site", [mounting("media"), ...binds]) }),
    ).toMatchObject({ code: 0 })
    await inside("site", "cp /etc/site.conf /media/copy")
    expect(readFileSync(onHost("allowed/media/copy"), "utf8")).toBe("settings\n")

    symlinkSync(onHost("forbidden"), onHost("allowed/shortcut"))
    const { code, stderr } = await tryCast({
      volume: hosted("shortcut"),
      service: idle("astray", [mounting("shortcut")]),
    })
    expect([code, stderr]).toEqual([1, expect.stringMatching(/leads outside/)])
  })

  it.concurrent("keep their files out of the servers' blobs and of a backup", async () => {
    await deploy(idle("diary", [data()]))
    await inside("diary", "echo nobody-$((6 * 7))-reads-this > /data/page")
    await must("snapshot", "create", "data-diary-0", "--name", "diary")
    await must("cluster", "backup", onHost("backup"))
    const { handle } = JSON.parse(await must("snapshot", "get", "diary", "-o", "json"))
    const places = {
      blob: readFileSync(join(dev.node.dataDir, "blobs", handle)),
      backup: readFileSync(onHost("backup")),
    }
    expect(places.backup.includes(places.blob.subarray(0, 64))).toBe(true)
    expect(placesWith("nobody-42-reads-this", places)).toEqual([])
  })

  it.concurrent("give a driver its password, and keep that out of its complaint", async () => {
    const parameters = { type: "tmpfs", device: "tmpfs", o: "size=1m,password=hunter2" }
    const service = idle("locked", [data({ storageClassName: "locked", reclaimPolicy: "delete" })])
    const { stderr } = await tryCast({ storageClass: { name: "locked", driver: "docker", parameters }, service })
    expect(stderr).toContain("password=<redacted>: invalid argument")
    const { handle } = await volume("data-locked-0")
    expect((await engine.docker.getVolume(`rune-${handle}`).inspect()).Options).toEqual(parameters)
    await must("delete", "service", "locked", "--force")
  })

  it.concurrent("pass their options to a Docker volume driver", async () => {
    mkdirSync(onHost("exports/data-files-0"), { recursive: true })
    const parameters = { type: "none", o: "bind", device: onHost("exports/{name}") }
    await must(
      "storageclass",
      "create",
      "-f",
      dev.write("class.yaml", JSON.stringify({ storageClass: { name: "exported", driver: "docker", parameters } })),
    )
    await deploy(idle("files", [data({ storageClassName: "exported", reclaimPolicy: "delete" })]))
    await inside("files", "echo shared > /data/file")
    expect(readFileSync(onHost("exports/data-files-0/file"), "utf8")).toBe("shared\n")
    await must("snapshot", "create", "data-files-0", "--name", "files")
    await must("snapshot", "restore", "files", "--as", "files-copy")
    await deploy(idle("files-reader", [{ name: "copy", mountPath: "/data", claim: { name: "files-copy" } }]))
    expect(await inside("files-reader", "cat /data/file")).toBe("shared\n")
    await must("delete", "service", "files", "--force")
    await until("the engine has no volume", async () => (await engine.docker.listVolumes()).Volumes.length === 0)
  })
})

const ODDITIES = `
  mkdir -p deep/er; echo text > deep/er/file; ln deep/er/file hard; ln -s /etc/hostname absolute; mkfifo pipe
  printf x > "$(printf 'not-utf8-\\377')"; truncate -s 64M sparse; chown 70:71 deep; chmod 2750 deep`
const LISTING = "find . -printf '%p %y %m %U %G %n %l %T@\\n' | sort | grep -av '^\\. '; cat hard; du -k sparse"

describeWith(["root", "nats-server"], "a process's volume", () => {
  it("leaves a draining agent for another with all of its files' oddities", async () => {
    const cluster = clusterForTest()
    const [first, ...others] = places(81, 3)
    await cluster.add("server", "s1", first)
    await cluster.must("node", "cordon", "s1")
    await Promise.all(others.map((place, at) => cluster.add("agent", `a${at + 1}`, place)))
    const mountPath = join(cluster.home, "mounted")
    const process = { command: "sh", args: ["-c", `cd ${mountPath}; [ -e hard ] || { ${ODDITIES}; }; exec sleep 900`] }
    await cast(cluster, { name: "keeper", process, volumes: [data({}, { mountPath })] })
    const listing = ({ path }) => execFileSync("sh", ["-c", LISTING], { cwd: path, encoding: "latin1" })
    const before = await cluster.json("get", "volume", "data-keeper-0")
    const files = await until("its files are made", () => listing(before).includes("2750") && listing(before))

    await cluster.must("node", "drain", before.nodeName, "--move-volumes")
    const after = await cluster.json("get", "volume", "data-keeper-0")
    expect(after.nodeName).toBe(before.nodeName === "a1" ? "a2" : "a1")
    await untilReady(cluster, "keeper", 1, ({ nodeName }) => nodeName === after.nodeName)
    expect(listing(after)).toBe(files)
    expect(existsSync(before.path)).toBe(false)
    expect(await cluster.must("why", "volume/data-keeper-0")).toMatch(/user:admin started the move of volume/)

    await cluster.must("snapshot", "create", "data-keeper-0", "--name", "odd")
    await cluster.must("volume", "restore", "data-keeper-0", "--from-snapshot", "odd")
    expect(listing(await cluster.json("get", "volume", "data-keeper-0"))).toBe(files)
  })
})
