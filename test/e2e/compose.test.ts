import { join } from "node:path"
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

  it("leaves only its data when it is uninstalled", async () => {
    expect((await site.rune("release", "uninstall", "shop", "--yes")).code).toBe(0)
    const listed = async (kind) => (await site.host.exec("docker", [kind, "ls"])).stdout
    await until("its networks have gone", async () => !(await listed("network")).includes("shop"))
    expect(await listed("volume")).toContain("shop-www")
  })
})
