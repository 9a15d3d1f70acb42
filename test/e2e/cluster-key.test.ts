import { randomBytes } from "node:crypto"
import { readFileSync } from "node:fs"
import { expect, it, onTestFinished } from "vitest"
import { TestCluster } from "../support/cluster.ts"
import { describeWith } from "../support/needs.ts"
import { contentsOf, placesWith } from "../support/planted.ts"
import { until } from "../support/until.ts"

const newKey = () => randomBytes(32).toString("base64")
const place = (last, more = {}) => ({ address: `127.0.90.${last}`, ...more })

function newCluster() {
  const cluster = new TestCluster()
  onTestFinished(() => cluster.destroy())
  return cluster
}

async function refusalOf(node, flags) {
  expect(await node.launch(flags).exited).toBe(1)
  expect(node.output).not.toContain(" is ready")
  return node.output
}

describeWith(["nats-server"], "the cluster key", () => {
  it("is rotated with a server down, which catches up; each backup needs the key of its day", async () => {
    const cluster = await newCluster().addServers([1, 2, 3].map((last) => place(last)))
    const [s1, s2, s3] = cluster.nodes
    const client = await cluster.client()
    const token = /token: (.*)/.exec(readFileSync(cluster.config, "utf8"))[1]
    const on = (node, method, path, body, headers = {}) =>
      fetch(`http://${node.address}:7861/v1/namespaces/default/secrets/${path}`, {
        method,
        headers: { authorization: `Bearer ${token}`, ...headers },
        body: JSON.stringify(body),
      })
    const putOnce = async (node) =>
      (await on(node, "PUT", "old", { value: "before" }, { "idempotency-key": "k" })).status
    expect(await putOnce(s1)).toBe(201)
    const before = await client.exportKey()
    await cluster.must("cluster", "backup", "before.backup")

    await s3.stop()
    expect(await cluster.rune(["cluster", "key", "rotate"])).toMatchObject({
      code: 0,
      stderr: expect.stringContaining("s3"),
    })
    const after = await client.exportKey()
    expect(after.key).not.toBe(before.key)
    expect((await client.apply("secrets", { name: "old", value: "before" })).impacts[0].action).toBe("unchanged")
    await client.apply("secrets", { name: "new", value: "after" })
    await expect(client.secrets.rotateKey({ key: before.key })).rejects.toThrow(/retired/)
    await cluster.must("cluster", "backup", "after.backup")

    // The server that rotated is gone, so the key has to come from the other, after a restart.
    await Promise.all([s1.stop(), s2.stop()])
    await Promise.all([s2.start(), s3.start()])
    const opened = async (name) => (await (await on(s3, "POST", `${name}/reveal`)).json()).data?.value
    expect(await until("s3 opens the new secret", () => opened("new"))).toBe("after")
    expect([await opened("old"), await putOnce(s3)]).toEqual(["before", 201])
    await Promise.all([s2.stop(), s3.stop()])
    const kept = { ...(await contentsOf(s3.dataDir)), backup: readFileSync(`${cluster.home}/after.backup`) }
    expect(placesWith(Buffer.from(after.key, "base64"), kept)).toEqual([])

    const restore = (day, name, { key }) =>
      cluster.rune(
        ["cluster", "restore", `${day}.backup`, "--data-dir", name, "--name", name, "--advertise", "127.0.90.4"],
        {
          env: { RUNE_MASTER_KEY: key },
        },
      )
    expect((await restore("after", "r", before)).stderr).toContain(
      `needs the cluster key with fingerprint ${after.fingerprint}`,
    )
    expect((await restore("before", "r", after)).stderr).toContain(
      `needs the cluster key with fingerprint ${before.fingerprint}`,
    )
    expect((await restore("before", "r1", before)).code).toBe(0)
    expect((await restore("after", "r2", after)).code).toBe(0)
    const { config } = await cluster.define("server", "r2", place(4)).start()
    const { secrets } = await cluster.client({ config })
    expect([(await secrets.reveal("old")).data.value, (await secrets.reveal("new")).data.value]).toEqual([
      "before",
      "after",
    ])
  })

  it("stays off the disk when it is given, must match, and can become a passphrase", async () => {
    const [cluster, key] = [newCluster(), newKey()]
    const s1 = await cluster.define("server", "s1", place(11)).start(["--cluster-key-file", cluster.write("key", key)])
    const client = await cluster.client()
    await client.apply("secrets", { name: "db", value: "kept" })
    const token = cluster.write("token", (await client.issueJoinToken("server")).token)
    const s2 = cluster.define("server", "s2", place(12, { env: { RUNE_MASTER_KEY: newKey() } }))
    expect(await refusalOf(s2, ["--join-token-file", token])).toMatch(
      /needs the cluster key \w+, and RUNE_MASTER_KEY has/,
    )
    s2.env = {}
    expect(await refusalOf(s2)).toContain("The cluster key is not kept in")

    const passphrase = cluster.write("passphrase", "correct horse battery\n")
    await cluster.must("cluster", "key", "rotate", "--passphrase-file", passphrase)
    await until("it asks for the new key", () => s1.output.includes("has a retired one"))
    const derived = (await client.exportKey()).key
    await s1.stop()
    const disks = await Promise.all([s1, s2].map(({ dataDir }) => contentsOf(dataDir)))
    for (const one of [key, derived])
      expect(disks.flatMap((disk) => placesWith(Buffer.from(one, "base64"), disk))).toEqual([])

    await s1.start(["--cluster-passphrase-file", passphrase])
    await s2.start(["--cluster-passphrase-file", passphrase])
    expect((await client.secrets.reveal("db")).data).toEqual({ value: "kept" })
    expect(Object.keys(await contentsOf(`${s1.dataDir}/keys`))).toEqual([])
  })
})
