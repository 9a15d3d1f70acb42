import { existsSync } from "node:fs"
import { afterAll, beforeAll, expect, it } from "vitest"
import { describeWith } from "../support/needs.ts"
import { until } from "../support/until.ts"
import { REGISTRY, Site } from "./production/site.ts"

const VOLUME = "data-db-0"
const ROWS = 50_000

const database = (site, more = {}) => ({
  registry: { name: "site", registry: REGISTRY, auth: site.login },
  secret: { name: "passwords", data: { postgres: site.password } },
  service: {
    name: "db",
    image: `${REGISTRY}/postgres:1`,
    args: ["-c", "shared_buffers=32MB"],
    user: "postgres",
    ports: [{ name: "postgres", port: 5432 }],
    tmpfs: ["/var/run/postgresql"],
    env: { POSTGRES_PASSWORD_FILE: "/run/secrets/postgres", PGPASSWORD: "{{ secret:passwords/postgres }}", ...more },
    secretMounts: [{ name: "passwords", mountPath: "/run/secrets" }],
    volumes: [{ name: "data", mountPath: "/var/lib/postgresql", fsUser: 999, claimTemplate: { size: "1Gi" } }],
    health: { readiness: { type: "exec", command: ["pg_isready", "--host", "127.0.0.1"], intervalSeconds: 1 } },
    stopSignal: "SIGINT",
    stopGracePeriodSeconds: 60,
  },
})

describeWith(
  [
    "root",
    "ip",
    "nft",
    "dockerd",
    "busybox",
    "nats-server",
    "docker-registry",
    "curl",
    "nginx",
    "redis-server",
    "psql",
  ],
  "PostgreSQL keeps its rows",
  () => {
    const site = new Site()
    let fingerprint: string
    beforeAll(() => site.open())
    afterAll(() => site.destroy())

    const cast = (more) => site.must("cast", site.write("db.yaml", JSON.stringify(database(site, more))))
    const sql = (query) => site.must("exec", "db", "--no-tty", "--", "psql", "-h", "127.0.0.1", "-Atqc", query)
    const fingerprintNow = () => sql("select count(*), md5(string_agg(body, '' order by id)) from orders")
    const volume = () => site.json("get", "volume", VOLUME)
    const serving = (isWanted = () => true) =>
      until(
        "the database serves",
        async () =>
          (await site.json("get", "instances")).find((one) => one.ready && one.status === "Running" && isWanted(one)),
        180_000,
      )

    /** Each step adds rows, so that an older copy of the data would not pass for the present one. */
    async function expectRowsAndAddMore() {
      expect(await fingerprintNow()).toBe(fingerprint)
      await sql("insert into orders (body) select md5(random()::text) from generate_series(1, 100)")
      fingerprint = await fingerprintNow()
    }

    it("through a rollout", async () => {
      await cast()
      await sql(
        `create table orders (id serial, body text); insert into orders (body) select repeat(md5(n::text), 30) from generate_series(1, ${ROWS}) n`,
      )
      fingerprint = await fingerprintNow()
      expect(fingerprint).toMatch(`${ROWS}|`)
      const before = await serving()
      await cast({ RELEASE: "2" })
      expect((await serving()).id).not.toBe(before.id)
      await expectRowsAndAddMore()
    })

    it("through a power cut of its host, for which it waits", async () => {
      const before = await serving()
      const node = site.node(before.nodeName)
      await site.powerOff(node)
      await until("the node is given up", async () =>
        /were replaced/.test((await site.json("get", "node", node.name)).statusMessage),
      )
      expect(await site.json("get", "instances")).toMatchObject([
        { id: before.id, statusMessage: expect.stringContaining(VOLUME) },
      ])
      await site.powerOn(node)
      expect((await serving(({ id }) => id !== before.id)).nodeName).toBe(node.name)
      await expectRowsAndAddMore()
    })

    it("through a snapshot and a restore", async () => {
      await site.must("snapshot", "create", VOLUME, "--name", "before-the-mistake")
      await sql("drop table orders")
      await site.must("volume", "restore", VOLUME, "--from-snapshot", "before-the-mistake")
      await expectRowsAndAddMore()
    })

    it.each([
      ["stop", "from"],
      ["copy", "to"],
      ["copy", "from"],
      ["verify", "to"],
      ["start", "to"],
    ])("through a move whose %s stage meets kill -9 of the node that it goes %s", async (stage, end) => {
      const before = await volume()
      const [target, bystander] = site.nodes.filter(({ name }) => name !== before.nodeName)
      const victim = end === "to" ? target : site.node(before.nodeName)
      await site.must("cluster", "transfer", bystander.name)
      // The watch tells of a stage sooner than a node can get through it.
      const watch = site.follow(
        bystander,
        `/v1/watch?from=${(await site.json("cluster", "status")).members[0].applied}`,
      )
      const killed = new Promise((resolve) => {
        watch.on(
          "data",
          (text) => `${text}`.includes(`It is moving to ${target.name}: ${stage}.`) && resolve(victim.crash()),
        )
      })
      await site.must("volume", "move", VOLUME, "--to", target.name, "--detach")
      await killed
      watch.destroy()
      expect((await volume()).move).toMatchObject({ status: "in_progress", stage })
      await victim.start()
      await until("the move is complete", async () => (await volume()).move.status !== "in_progress", 180_000)
      expect(await volume()).toMatchObject({ nodeName: target.name, move: { status: "completed" } })
      expect(existsSync(before.path)).toBe(false)
      await expectRowsAndAddMore()
    })

    it("through a snapshot whose node is killed while the database is paused", async () => {
      const { nodeName, containerId } = await serving()
      const node = site.node(nodeName)
      const { docker } = site.engines.get(node.host)
      const events = await docker.getEvents({ filters: { event: ["pause"] } })
      const killed = new Promise((resolve) => events.once("data", () => resolve(node.crash())))
      await site.must("snapshot", "create", VOLUME, "--name", "interrupted", "--detach")
      await killed
      events.destroy()
      expect((await docker.getContainer(containerId).inspect()).State.Paused).toBe(true)
      await node.start()
      await until(
        "the snapshot is over",
        async () => (await site.json("get", "snapshot", "interrupted")).phase !== "Creating",
      )
      await expectRowsAndAddMore()
    })

    it("through the loss of its host, from a snapshot", async () => {
      await site.must("snapshot", "create", VOLUME, "--name", "last")
      const node = site.node((await volume()).nodeName)
      await site.powerOff(node)
      await until("the node is removed", () => site.must("node", "remove", node.name, "--force"))
      expect(await site.json("get", "instances")).toMatchObject([
        { status: "Pending", statusMessage: expect.stringContaining("left the cluster") },
      ])
      await site.must("volume", "restore", VOLUME, "--from-snapshot", "last")
      expect((await serving()).nodeName).not.toBe(node.name)
      await expectRowsAndAddMore()
    })
  },
)
