import { spawnSync } from "node:child_process"
import { createPrivateKey, createPublicKey, X509Certificate } from "node:crypto"
import { chmodSync, readFileSync } from "node:fs"
import { afterAll, beforeAll, expect, it } from "vitest"
import { describeWith } from "../support/needs.ts"
import { startDev } from "../support/rune.ts"
import { until } from "../support/until.ts"

let dev: Awaited<ReturnType<typeof startDev>>
let client: Awaited<ReturnType<typeof dev.client>>
beforeAll(async () => {
  dev = await startDev()
  client = await dev.client()
})
afterAll(() => dev.destroy())

const cast = (text) => dev.rune(["cast", "-"], { input: text })
const valuesOf = async (name) => (await client.secrets.reveal(name)).data

it.concurrent("generates passwords, keys and certificates, once, and only sealed", async () => {
  const first = await cast(`
secretsEngine: { name: house, type: builtin, config: { length: 40, issuer: root } }
secrets:
  - { name: leaf, type: dynamic, engine: { name: house, role: certificate, config: { hosts: [db.example, 10.0.0.7], validFor: 30d } } }
  - { name: root, type: dynamic, engine: { name: house, role: ca } }
  - { name: login, type: dynamic, engine: { name: house } }
  - { name: token, type: dynamic, engine: { name: builtin, role: key, config: { bytes: 16, encoding: hex } } }
  - { name: signer, type: dynamic, engine: { name: builtin, role: keypair } }`)
  expect(first).toMatchObject({ code: 0 })
  const [leaf, root, login, token, signer] = await Promise.all(
    ["leaf", "root", "login", "token", "signer"].map(valuesOf),
  )
  expect(login.password).toMatch(/^[A-Za-z0-9]{40}$/)
  expect(token.key).toMatch(/^[0-9a-f]{32}$/)
  expect(createPublicKey(signer.privateKey).export({ type: "spki", format: "pem" })).toBe(signer.publicKey)
  const certificate = new X509Certificate(leaf["tls.crt"])
  expect(certificate.verify(new X509Certificate(root["tls.crt"]).publicKey)).toBe(true)
  expect(certificate.checkPrivateKey(createPrivateKey(leaf["tls.key"]))).toBe(true)
  expect([certificate.checkHost("db.example"), certificate.checkIP("10.0.0.7")]).toEqual(["db.example", "10.0.0.7"])
  const { lastRotated, nextRotation } = await client.get("secrets", "leaf")
  expect(Math.round((Date.parse(nextRotation) - Date.parse(lastRotated)) / 86_400_000)).toBe(20)
  expect(spawnSync("grep", ["-rq", login.password, dev.node.dataDir]).status).toBe(1)

  expect((await cast((await dev.rune(["get", "secret", "login", "-o", "yaml"])).stdout)).stdout).toContain("unchanged")
  expect((await cast((await dev.rune(["get", "engines", "-o", "yaml"])).stdout)).stdout).toContain("house unchanged")
  expect((await dev.rune(["secret", "update", "login", "--data", "password=x"])).code).toBe(5)
  expect(await valuesOf("login")).toEqual(login)
})

it.concurrent("rotates with a plugin on an interval, and keeps the version when that fails", async () => {
  const plugin = dev.write(
    "plugin",
    `#!${process.execPath}
const { secret, current } = JSON.parse(require("fs").readFileSync(0))
console.error("hunter2")
console.log(JSON.stringify(secret.version < 3 ? { data: { trail: (current.trail ?? "") + secret.version } } : { error: "no route" }))`,
  )
  const spec = `
secretsEngine: { name: vendor, type: plugin, path: ${plugin} }
secret: { name: leased, type: dynamic, engine: { name: vendor }, rotation: { interval: 1s } }`
  expect(await cast(spec)).toMatchObject({ code: 1, stderr: expect.stringContaining("cannot be run (EACCES)") })
  chmodSync(plugin, 0o755)
  await cast(spec)
  const read = () => client.get("secrets", "leased")
  await until("it fails", async () => (await read()).statusMessage === "The engine says: no route")
  expect(await read()).toMatchObject({ status: "Failed", version: 2 })
  expect(await valuesOf("leased")).toEqual({ trail: "12" })
  expect((await dev.rune(["why", "secret/leased"])).stdout).toContain("could not rotate secret default/leased")
})

describeWith(["root"], "the actions of a rotation", () => {
  it.concurrent("reload one service in place, restart another, and run a job with the new value", async () => {
    const [heard, mountPath] = [dev.write("heard", ""), dev.write("heard", "").replace("heard", "mounted")]
    const shell = (script) => ({ process: { command: "sh", args: ["-c", script] } })
    const listen = `trap 'echo reloaded $(cat ${mountPath}/password) >> ${heard}' HUP; while :; do sleep 600 & wait; done`
    const onRotate = [
      { reloadServices: ["reloaded"], restartServices: ["restarted", "absent"] },
      { runJob: "follow-up" },
    ]
    const env = { PASSWORD: "{{ secret: shared/password }}" }
    const resources = {
      secret: { name: "shared", type: "dynamic", engine: { name: "builtin" }, rotation: { onRotate } },
      services: [
        { name: "reloaded", ...shell(listen), secretMounts: [{ name: "shared", mountPath }] },
        { name: "restarted", ...shell("exec sleep 600") },
      ],
      job: { name: "follow-up", suspend: true, template: { ...shell(`echo ran $PASSWORD >> ${heard}`), env } },
    }
    expect(await cast(JSON.stringify(resources))).toMatchObject({ code: 0 })
    const pidsOf = async (service) => (await client.list("instances", { service })).map(({ pid }) => pid).join()
    const before = { reloaded: await pidsOf("reloaded"), restarted: await pidsOf("restarted") }

    expect((await dev.rune(["secret", "rotate", "shared"])).code).toBe(0)
    const { password } = await valuesOf("shared")
    const lines = () => readFileSync(heard, "utf8").trim().split("\n").sort()
    await until("both have written", () => lines().length >= 2)
    await until("the other is replaced", async () => !(await pidsOf("restarted")).split(",").includes(before.restarted))
    expect(lines()).toEqual([`ran ${password}`, `reloaded ${password}`])
    expect(await pidsOf("reloaded")).toBe(before.reloaded)
    expect((await dev.rune(["get", "events"])).stdout).toContain('There is no service "absent"')
  })
})
