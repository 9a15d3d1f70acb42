// biome-ignore-all lint/suspicious/noTemplateCurlyInString: runefiles have variables
import { existsSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { expect, it, onTestFinished } from "vitest"
import { removeDir, runRune, scratchDir, startDev } from "../../support/rune.ts"
import { until } from "../../support/until.ts"
import { shell } from "./workloads.ts"

function homeWith(files) {
  const home = scratchDir()
  onTestFinished(() => removeDir(home))
  for (const [name, text] of Object.entries(files)) writeFileSync(join(home, name), text)
  return home
}

it("lints runefiles beside cast files, and starts no node on a wrong one", async () => {
  const home = homeWith({ "app.yaml": "namespace: {name: a}", "runefile.toml": "[plugins]", "node.yaml": "log: {}" })
  expect(await runRune(["lint", "."], { home })).toEqual({
    code: 0,
    stdout: "No errors in 1 resource and 2 runefiles.\n",
    stderr: "Warning: runefile.toml:1:2: plugins has no effect: there are no plugins\n",
  })
  expect(await runRune(["lint", "app.yaml", "--strict", "--quiet"], { home })).toEqual({
    code: 0,
    stdout: "",
    stderr: "",
  })
  expect(await runRune(["lint", ".", "--strict"], { home })).toEqual({
    code: 6,
    stdout: "",
    stderr: "runefile.toml:1:2: plugins has no effect: there are no plugins\nFound 1 error.\n",
  })
  writeFileSync(join(home, "node.yaml"), "data_dir: data\nlog: {level: loud}")
  const { code, stderr } = await runRune(["server", "--config", "node.yaml"], { home })
  expect([code, stderr, existsSync(join(home, "data"))]).toEqual([
    6,
    expect.stringMatching(/^node.yaml:2:14: log.level/),
    false,
  ])
})

it("runs a node with a runefile's settings", async () => {
  const runefile = `namespace: mine
log: {format: json}
node: {role: edge}
resources: {memory: {default_limit: 64Mi}}
secret: {limits: {max_object_bytes: 10}}
config: {limits: {max_key_name_length: 3}}
failed_instance_retention: {snapshot_log_bytes: 8}
docker: {registries: [{name: ours, registry: registry.example, auth: {username: me, password: "\${PASS}"}}]}`
  const path = join(homeWith({ "runefile.yaml": runefile }), "runefile.yaml")
  const dev = await startDev({ args: ["--config", path], env: { PASS: "planted-password" } })
  onTestFinished(dev.destroy)
  const client = await dev.client()
  expect(JSON.parse(dev.node.output.split("\n").find((line) => line.includes("is ready")))).toMatchObject({
    level: "info",
  })
  expect((await client.get("nodes", "dev")).labels).toEqual({ "rune.io/role": "edge" })
  expect(await client.get("registries", "ours")).toMatchObject({ registry: "registry.example" })
  expect((await dev.rune(["log", "list", "-o", "json"])).stdout).not.toContain("planted-password")

  await client.apply("services", { name: "web", image: "nginx", scale: 0 })
  expect(await client.get("services", "web")).toMatchObject({
    namespace: "mine",
    resources: { memory: { limit: "64Mi" } },
  })
  await client.apply("secrets", { name: "a", data: { a: "é234", b: "67890" } })
  await expect(client.apply("secrets", { name: "a", value: "12345678901" })).rejects.toThrow("limit of 10 bytes")
  await expect(client.apply("configmaps", { name: "a", data: { long: "" } })).rejects.toThrow("limit of 3 characters")

  await client.apply("services", shell("once", "echo first; echo second", { restartPolicy: "Never" }))
  await until("only the end is kept", async () => (await dev.rune(["logs", "once"])).stdout === "second\n")
  const [{ name }] = await client.list("instances", { service: "once", all: true })
  expect(await client.get("instances", name)).toMatchObject({ lastLogs: btoa("second\n"), lastLogsTruncated: true })
  expect((await dev.rune(["logs", "once"])).stderr).toContain("[truncated]")
})

it("keeps API keys and a registry's secret in step with the runefile", async () => {
  const [first, second] = ["a".repeat(32), "b".repeat(32)]
  const runefile = (keys, password, manage) => `auth: {api_keys: "${keys}"}
docker:
  registries:
    - name: ours
      registry: registry.example
      auth: {fromSecret: login, bootstrap: true, manage: ${manage}, data: {username: me, password: ${password}}}`
  const path = join(homeWith({ "runefile.yaml": runefile(`${first}, ${second}`, "one", "create") }), "runefile.yaml")
  const dev = await startDev({ args: ["--config", path] })
  onTestFinished(dev.destroy)
  const seenWith = async (key) => {
    const { code, stdout } = await dev.rune(["secret", "reveal", "login", "-o", "json"], { env: { RUNE_TOKEN: key } })
    return code === 0 ? JSON.parse(stdout).data.password : code
  }
  const restartWith = async (...terms) => {
    await dev.node.stop()
    writeFileSync(path, runefile(...terms))
    await dev.node.start()
    return [await seenWith(first), await seenWith(second)]
  }
  expect(await seenWith(first)).toBe("one")
  expect(await restartWith(second, "two", "create")).toEqual([3, "one"])
  expect(await restartWith(first, "two", "update")).toEqual(["two", 3])
})
