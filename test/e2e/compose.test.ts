import { createHash } from "node:crypto"
import { readdirSync, readFileSync } from "node:fs"
import { join } from "node:path"
import { gunzipSync } from "node:zlib"
import { afterAll, beforeAll, expect, it } from "vitest"
import { BUSYBOX, createHost } from "../support/hosts.ts"
import { describeWith } from "../support/needs.ts"
import { startDev } from "../support/rune.ts"
import { writeTree } from "../support/tree.ts"
import { until } from "../support/until.ts"

const COMPOSE = `
x-idle: &idle { image: "${BUSYBOX}", command: sleep 3600, stop_grace_period: 0s }
services:
  Back_End:
    image: backend
    build:
      dockerfile_inline: |
        FROM ${BUSYBOX}
        RUN mkdir /www && echo from the image > /www/index.html
        HEALTHCHECK CMD test -e /tmp/started
    command: sh -c "echo up; httpd -p 7000 -h /www; sleep 3600"
    post_start: [{ command: touch /tmp/started }]
    stop_grace_period: 0s
    tty: true
    container_name: nick
    volumes: [www:/www]
    networks: [front]
  client:
    <<: *idle
    hostname: me
    user: "1000"
    group_add: ["2000"]
    extra_hosts: [far:192.0.2.1]
    sysctls: [net.core.somaxconn=777]
    environment: { API_TOKEN: "$$ecret" }
    tmpfs: ["/scratch:uid=1000,mode=0700"]
    secrets: [{ source: key, uid: "1000", mode: 0400 }]
    volumes: [./site:/site, /site/cache]
    networks: [front, other]
    depends_on: { Back_End: { condition: service_healthy } }
  db:
    image: db
    build:
      dockerfile_inline: |
        FROM ${BUSYBOX}
        RUN mkdir /data && echo seeded > /data/starts
        VOLUME /data/
    command: sh -c "echo \${VERSION:-one} >> /data/starts; until rm /tmp/crash 2>/dev/null; do sleep 0.1; done; exit 1"
    restart: always
    stop_grace_period: 0s
    networks: [other]
  stranger: { <<: *idle, networks: [other] }
  bare: { <<: *idle, network_mode: host }
networks: { front: , other: }
volumes: { www: }
secrets: { key: { file: key.txt } }
`

describeWith(["root", "dockerd", "busybox", "ip"], "a Compose project under rune dev", () => {
  const site = {}
  const inside = async (service, script) =>
    (await site.rune("exec", service, "--no-tty", "--", "sh", "-c", script)).stdout.trim()

  beforeAll(async () => {
    site.host = await createHost()
    const env = { DOCKER_HOST: (await site.host.startDocker()).DOCKER_HOST }
    site.dev = await startDev({ env, host: site.host })
    site.rune = (...args) => site.dev.rune(args, { env })
    const files = { "compose.yaml": COMPOSE, "key.txt": "k3y", "site/page": "uploaded" }
    const cast = await site.rune("cast", writeTree(join(site.dev.home, "shop"), files), "--binds", "upload")
    expect(cast.code, cast.stderr).toBe(0)
  }, 300_000)

  afterAll(async () => {
    await site.dev?.destroy()
    await site.host?.destroy()
  }, 120_000)

  it("reaches a service by each of its names, on any port, and only over a network that they share", async () => {
    const fetched = await inside("client", "for name in Back_End back-end nick; do wget -qO- http://$name:7000; done")
    expect(fetched.split("\n")).toEqual(Array(3).fill("from the image"))
    const [{ ip }] = JSON.parse((await site.rune("get", "instances", "--service", "back-end", "-o", "json")).stdout)
    expect(
      await inside("stranger", `nc -w 1 ${ip} 7000 -e true || echo apart; ping -c 1 client >/dev/null && echo near`),
    ).toBe("apart\nnear")
  })

  it("gives a container what its keys ask for", async () => {
    const script = `hostname; id -G; grep far /etc/hosts | cut -f 1; cat /proc/sys/net/core/somaxconn; echo $API_TOKEN
      stat -c '%u %a' /scratch /run/secrets/key; cat /run/secrets/key; echo; cat /site/page; echo; grep -c ' /site .* ro,\\| /site/cache ' /proc/mounts`
    expect((await inside("client", script)).split("\n")).toEqual([
      "me",
      "0 2000",
      "192.0.2.1",
      "777",
      "$ecret",
      "1000 700",
      "1000 400",
      "k3y",
      "uploaded",
      "2",
    ])
    expect(await inside("bare", "ip link")).toContain("docker0")
    expect((await site.rune("logs", "back-end")).stdout).toMatch(/\bup\n/)
    expect((await site.rune("log", "list", "-o", "json")).stdout).not.toContain("$ecret")
  })

  it("stores an upload encrypted", async () => {
    const [{ archive }] = JSON.parse((await site.rune("get", "service", "client", "-o", "json")).stdout).volumes
    const stored = readdirSync(site.dev.home, { recursive: true, withFileTypes: true })
      .filter((entry) => entry.isFile() && entry.parentPath.includes("blobs"))
      .map((entry) => readFileSync(join(entry.parentPath, entry.name)))
    expect(stored.length).toBeGreaterThan(0)
    expect(stored.map((bytes) => createHash("sha256").update(bytes).digest("hex"))).not.toContain(archive)
    for (const bytes of stored) expect(() => gunzipSync(bytes)).toThrow()
  })

  it("keeps a volume that only the image declares through a crash and an upgrade, and never replaces it", async () => {
    const starts = (...lines) =>
      until(`db has ${lines}`, async () => (await inside("db", "cat /data/starts")) === lines.join("\n"))
    const docker = async (...args) => (await site.host.exec("docker", args)).stdout.trim()
    await starts("seeded", "one")
    await inside("db", "touch /tmp/crash")
    await starts("seeded", "one", "one")
    const cast = await site.rune("cast", join(site.dev.home, "shop"), "--binds", "upload", "--set", "VERSION=two")
    expect(cast.code, cast.stderr).toBe(0)
    await starts("seeded", "one", "one", "two")

    await site.rune("stop", "db")
    await until("db has no container", async () => (await docker("ps", "-aqf", "name=default-db-")) === "")
    await docker("volume", "rm", await docker("volume", "ls", "-qf", "name=shop-db-0-data"))
    await site.rune("scale", "db", "1", "--detach")
    await until("db says that its volume is gone", async () =>
      (await site.rune("get", "instances", "--service", "db", "--all", "-o", "json")).stdout.includes("is gone"),
    )
  }, 300_000)

  it("leaves only its data when it is uninstalled", async () => {
    expect((await site.rune("release", "uninstall", "shop", "--yes")).code).toBe(0)
    const listed = async (kind) => (await site.host.exec("docker", [kind, "ls"])).stdout
    await until("its networks have gone", async () => !(await listed("network")).includes("shop"))
    expect(await listed("volume")).toContain("shop-www")
  })
})
