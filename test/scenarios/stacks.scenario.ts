import { existsSync, readFileSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { afterAll, beforeAll, expect, it } from "vitest"
import { TestCluster } from "../support/cluster.ts"
import { BUSYBOX, createHost, type Engine, type Host } from "../support/hosts.ts"
import { describeWith } from "../support/needs.ts"
import { makeMirror, offline, pathWithoutTofu } from "../support/tofu.ts"
import { until } from "../support/until.ts"

const PROVIDER = `terraform {
  required_providers {
    docker = { source = "kreuzwerker/docker" }
  }
}
`
/** All that HCL, YAML, Compose or a shell might take for its own. */
const AWKWARD = `a "b" $HOME \${c} $\${d} %{e} $$ \\ 'f'\nsecond line $`

describeWith(["root", "ip", "nats-server", "dockerd", "busybox", "tofu", "docker-compose"], "stacks", () => {
  let host: Host
  let docker: Engine["docker"]
  let cluster: TestCluster
  const mirror = () => join(host.dir, "mirror")

  beforeAll(async () => {
    host = await createHost()
    const engine = await host.startDocker()
    docker = engine.docker
    makeMirror(mirror())
    cluster = new TestCluster({ clientHost: host, env: { DOCKER_HOST: engine.DOCKER_HOST } })
    const args = ["--config", cluster.write("runefile.yaml", `stacks: { provider_mirror: ${mirror()} }`)]
    await cluster.add("server", "plain", { host, address: "127.0.0.1", env: { PATH: pathWithoutTofu() } })
    for (const at of [2, 3]) await cluster.add("agent", `a${at}`, { host, address: `127.0.0.${at}`, args })
  })
  afterAll(async () => {
    await cluster?.destroy()
    await host?.destroy()
  })

  const cast = (file, ...flags) => cluster.rune(["cast", cluster.write("cast.json", JSON.stringify(file)), ...flags])
  const succeeds = async (call) => {
    const { code, stdout, stderr } = await call
    expect(code, stdout + stderr).toBe(0)
    return stdout
  }
  const view = (name) => cluster.json("get", "stack", name)
  const inspect = (name) => docker.getContainer(name).inspect()
  const inside = async (name, script) => (await host.exec("docker", ["exec", name, "sh", "-c", script])).stdout

  const cache = (restart, word) => ({
    name: "cache",
    variables: { restart, word },
    checks: [{ type: "exec", command: ["sh", "-c", 'docker top "$OUTPUT_id"'] }],
    files: {
      "main.tf": `${PROVIDER}
        variable "restart" {}
        variable "word" {}
        data "docker_image" "box" { name = "${BUSYBOX}" }
        resource "docker_container" "cache" {
          name         = "cache"
          image        = data.docker_image.box.id
          network_mode = "bridge"
          command      = ["sleep", "3600"]
          env          = ["WORD=\${var.word}"]
          restart      = var.restart
        }
        output "id" { value = docker_container.cache.id }`,
    },
  })
  const reader = {
    name: "reader",
    image: BUSYBOX,
    imagePull: "never",
    args: ["sleep", "3600"],
    stopSignal: "SIGKILL",
    env: { CACHE: "{{ configmap:cache/id }}" },
  }
  const told = async () => (await cluster.must("exec", "reader", "--no-tty", "--", "sh", "-c", "echo $CACHE")).trim()

  it("creates a container in a release, and feeds its id to a service", async () => {
    await succeeds(cast({ stack: cache("no", "one"), service: reader }, "--release", "site"))
    expect(await told()).toBe((await inspect("cache")).Id)
    expect((await view("cache")).nodeName).toMatch(/^a/)
  })

  it("applies nothing for the same cast, and updates in place", async () => {
    const { Id } = await inspect("cache")
    await succeeds(cast({ stack: cache("no", "one"), service: reader }, "--release", "site"))
    expect((await view("cache")).history).toHaveLength(1)
    await succeeds(cast({ stack: cache("always", "one") }))
    expect(await inspect("cache")).toMatchObject({ Id, HostConfig: { RestartPolicy: { Name: "always" } } })
  })

  it("holds a replace, which another node applies once it is approved", async () => {
    const { Id } = await inspect("cache")
    expect(await succeeds(cast({ stack: cache("always", "two") }))).toContain("replace docker_container.cache")
    const { nodeName, run } = await view("cache")
    expect((await inspect("cache")).Id).toBe(Id)
    await cluster.must("node", "drain", nodeName)
    await cluster.must("stack", "approve", "cache")
    const after = await view("cache")
    expect([after.nodeName === nodeName, after.history.at(-1).planDigest]).toEqual([false, run.planDigest])
    expect(await inside("cache", "echo $WORD")).toBe("two\n")
    await until("the service has the new id", async () => (await told()) === (await inspect("cache")).Id, 180_000)
    await cluster.must("node", "uncordon", nodeName)
  })

  it("reports drift, and changes nothing", async () => {
    expect(await cluster.json("stack", "drift", "cache")).toMatchObject({ drifted: false })
    await docker.getContainer("cache").update({ RestartPolicy: { Name: "no" } })
    expect((await cluster.json("stack", "drift", "cache")).changes).toEqual([
      { address: "docker_container.cache", action: "update" },
    ])
    expect((await inspect("cache")).HostConfig.RestartPolicy.Name).toBe("no")
  })

  it("rolls back through an admitted plan", async () => {
    expect(await cluster.must("stack", "rollback", "cache")).toContain("waits for approval")
    await cluster.must("stack", "approve", "cache")
    expect(await inside("cache", "echo $WORD")).toBe("one\n")
  })

  it("keeps the stack when its release is uninstalled, and destroys it when told to", async () => {
    await cluster.must("release", "uninstall", "site", "--yes")
    await inspect("cache")
    await cluster.must("stack", "destroy", "cache", "--yes")
    await expect(inspect("cache")).rejects.toMatchObject({ statusCode: 404 })
    expect(await view("cache")).toMatchObject({ status: "Destroyed", resources: [] })
  })

  it("adopts by id, never replaces or destroys what it adopted, and refuses once that has vanished", async () => {
    const { id } = await docker.createNetwork({ Name: "legacy" })
    const legacy = (name, networkName) => ({
      stack: {
        name,
        adopt: { "docker_network.legacy": id },
        admission: { replace: "allow" },
        files: { "main.tf": `${PROVIDER}resource "docker_network" "legacy" { name = "${networkName}" }` },
      },
    })
    await succeeds(cast(legacy("legacy", "legacy")))
    expect((await cast(legacy("legacy", "renamed"))).stderr).toContain("may only be updated in place")
    await cluster.must("stack", "destroy", "legacy", "--yes")
    await docker.getNetwork(id).remove()
    for (const name of ["legacy", "never-imported"]) {
      expect((await cast(legacy(name, "legacy"))).stderr).toContain(
        "docker_network.legacy was adopted by its id and no longer exists",
      )
      expect((await view(name)).status).toBe("Refused")
    }
    expect((await docker.listNetworks()).map(({ Name }) => Name)).not.toContain("legacy")
  })

  it("survives kill -9 of the node and of tofu in mid-apply, and another node goes on from the replicated state", async () => {
    const [pid, gate] = [join(host.dir, "pid"), join(host.dir, "gate")]
    const text = `${PROVIDER}
      resource "docker_volume" "early" { name = "early" }
      # OpenTofu writes its state when a resource is done, at most every 20 s.
      resource "terraform_data" "long" {
        depends_on = [docker_volume.early]
        provisioner "local-exec" { command = "sleep 21" }
      }
      resource "terraform_data" "stuck" {
        depends_on = [terraform_data.long]
        provisioner "local-exec" { command = "echo $PPID >> ${pid}; test -e ${gate} || sleep 600" }
      }`
    await succeeds(cast({ stack: { name: "slow", files: { "main.tf": text } } }, "--detach"))
    await until("a state is replicated", async () => existsSync(pid) && (await view("slow")).stateDigest, 180_000)
    const victim = cluster.node((await view("slow")).nodeName)
    await victim.stop("SIGKILL")
    process.kill(-Number(readFileSync(pid, "utf8")), "SIGKILL")
    await until("it is uncertain", async () => (await view("slow")).status === "Uncertain")
    expect(await cluster.rune(["stack", "resolve", "slow"])).toMatchObject({ code: 5 })

    writeFileSync(gate, "")
    const { run, nodeName } = await cluster.json("stack", "resolve", "slow", "--force")
    expect(nodeName).not.toBe(victim.name)
    expect(run.changes).toEqual([{ address: "terraform_data.stuck", action: "create" }])
    await cluster.must("stack", "approve", "slow")
    await victim.start()
    await until("the old node has put its state aside", () => victim.output.includes("That state is kept as"))
    expect((await view("slow")).resources).toHaveLength(3)
  })

  it("changes nothing with a state that will not decrypt, and returns to a checkpoint's", async () => {
    const marks = join(host.dir, "marks")
    const root = (command) => ({
      stack: {
        name: "sealed",
        admission: { replace: "allow" },
        files: {
          "main.tf": `resource "terraform_data" "a" {
            triggers_replace = "${command}"
            provisioner "local-exec" { command = "echo $PPID >> ${marks}; ${command}" }
          }`,
        },
      },
    })
    const pids = () => readFileSync(marks, "utf8").trim().split("\n")
    await succeeds(cast(root("true")))
    await succeeds(cast(root("sleep 600"), "--detach"))
    await until("the second apply is under way", () => pids().length === 2)
    const { id, nodeName } = await view("sealed")
    const node = cluster.node(nodeName)
    await node.stop("SIGKILL")
    process.kill(-Number(pids()[1]), "SIGKILL")
    const path = join(node.dataDir, "stacks", id, "terraform.tfstate")
    writeFileSync(path, readFileSync(path, "utf8").replace('"encrypted_data":"', "$&AAAA"))
    await node.start()
    await until("it is uncertain", async () => (await view("sealed")).statusMessage?.includes("restarted"))
    expect((await cluster.rune(["stack", "resolve", "sealed"])).stderr).toContain("The state cannot be decrypted")
    expect(await cluster.must("stack", "rollback", "sealed", "--with-state")).toContain("is ready")
    expect(pids()).toHaveLength(2)
  })

  const shop = (page) => ({
    secret: { name: "login", data: { password: "never-exported" } },
    configmap: { name: "pages", data: { "index.html": page } },
    services: [
      {
        name: "web",
        image: BUSYBOX,
        imagePull: "never",
        command: "httpd -f -p 8080 -h /www",
        stopSignal: "SIGKILL",
        env: { URL: "db://{{ secret:login/password }}", TEXT: AWKWARD },
        ports: [{ name: "http", port: 8080 }],
        configmapMounts: [{ name: "pages", mountPath: "/www" }],
        secretMounts: [{ name: "login", mountPath: "/login" }],
        volumes: [{ name: "data", mountPath: "/data", claimTemplate: { size: "1Gi" } }],
        resources: { memory: { request: "16Mi", limit: "64Mi" }, cpu: { request: "100m", limit: "250m" } },
        health: { readiness: { type: "exec", command: ["true"], intervalSeconds: 1, timeoutSeconds: 90 } },
        tmpfs: ["/scratch"],
        ulimits: { nofile: 512 },
        securityContext: { capDrop: ["NET_RAW"] },
        drainSeconds: 0,
      },
      {
        name: "client",
        scale: 2,
        image: BUSYBOX,
        args: ["sleep", "3600"],
        stopSignal: "SIGKILL",
        dependencies: ["web"],
      },
    ],
  })

  it("refuses to export a setting that cannot be translated", async () => {
    await succeeds(cast(shop(AWKWARD), "--release", "shop"))
    const { code, stderr } = await cluster.rune(["export", "opentofu", "shop"])
    expect([code, stderr, existsSync(join(cluster.home, "shop-opentofu"))]).toEqual([
      6,
      expect.stringContaining("drainSeconds"),
      false,
    ])
  })

  it.each([
    ["compose", "-1"],
    ["native", ""],
  ])(
    "exports a release in the %s form, which applies, changes and is destroyed with its data kept",
    async (form, suffix) => {
      const cwd = join(host.dir, form)
      await cluster.must("export", "opentofu", "shop", "--form", form, "--out", cwd, "--omit", "drainSeconds")
      await expect(host.exec("grep", ["-r", "never-exported", cwd])).rejects.toMatchObject({ code: 1 })
      const tofu = (password, ...words) =>
        host.exec("tofu", [...words, "-no-color"], {
          cwd,
          env: { ...offline(mirror()), TF_VAR_secret_login_password: password },
        })
      const [web, client] = ["web-0", "client-1"].map((name) => `default-shop-${name}${suffix}`)
      await tofu("", "init")
      await tofu(AWKWARD, "apply", "-auto-approve")
      expect(await inside(client, "wget -qO- http://web:8080/")).toBe(AWKWARD)
      expect(await inside(web, 'printf "%s|" "$URL" "$TEXT"; cat /login/password')).toBe(
        `db://${AWKWARD}|${AWKWARD}|${AWKWARD}`,
      )
      expect((await inspect(web)).HostConfig).toMatchObject({
        Memory: 64 << 20,
        Ulimits: [{ Name: "nofile", Soft: 512 }],
      })
      await inside(web, `echo ${form} >> /data/kept`)
      expect((await tofu(AWKWARD, "plan")).stdout).toContain("No changes.")

      await tofu("changed", "apply", "-auto-approve")
      expect(await inside(web, "cat /login/password")).toBe("changed")
      await tofu("changed", "destroy", "-auto-approve")
      expect(
        (await docker.listContainers({ all: true })).filter(({ Names }) => Names[0].includes("default-shop")),
      ).toEqual([])
      const { Mountpoint } = await docker.getVolume("default-shop-data-web-0").inspect()
      expect(readFileSync(join(Mountpoint, "kept"), "utf8")).toContain(form)
    },
  )
})
