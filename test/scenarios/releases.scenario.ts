import { join } from "node:path"
import { promisify } from "node:util"
import { expect, it, onTestFinished } from "vitest"
import { TestCluster } from "../support/cluster.ts"
import { BUSYBOX, createHost } from "../support/hosts.ts"
import { describeWith } from "../support/needs.ts"
import { removeDir } from "../support/rune.ts"
import { writeTree } from "../support/tree.ts"
import { until } from "../support/until.ts"

const REGISTRY = "127.0.0.1:5000"
const IMAGE = `${REGISTRY}/shop:stable`

const SHOP = {
  "runeset.yaml": "name: shop\nversion: 1.0.0",
  "casts/shop.yaml": `services:
  - name: web
    image: ${IMAGE}
    args: [sh, -c, "trap exit TERM; sleep 600 & wait"]
    env: { EDITION: {{ values:edition }} }
    health:
      readiness: { type: exec, command: [test, -e, {{ values:gate | default: / }}], intervalSeconds: 1, failureThreshold: 600 }
  - name: worker
    skip: {{ values:lean | default: false }}
    image: ${BUSYBOX}
    args: [sh, -c, "trap exit TERM; sleep 600 & wait"]
`,
}

describeWith(
  ["root", "nats-server", "dockerd", "docker-registry", "busybox", "ip"],
  "a release on three servers",
  () => {
    it("is seen through without its CLI and its leader, and rolls back to its image with no source or registry", async () => {
      const host = await createHost()
      const cluster = new TestCluster()
      onTestFinished(() => cluster.destroy().finally(() => host.destroy()))
      const { docker, DOCKER_HOST } = await host.startDocker()
      const storage = { filesystem: { rootdirectory: join(host.dir, "registry") } }
      const config = cluster.write(
        "registry.yml",
        JSON.stringify({ version: "0.1", storage, http: { addr: REGISTRY } }),
      )
      const registry = host.spawn("docker-registry", ["serve", config], { stdio: "ignore" })
      async function publish(build) {
        const container = await docker.createContainer({ Image: BUSYBOX, Cmd: ["true"], Env: [`BUILD=${build}`] })
        await container.commit({ repo: `${REGISTRY}/shop`, tag: "stable" })
        await until("the registry takes the image", async () => {
          const progress = await docker.getImage(IMAGE).push({ authconfig: {} })
          return !(await promisify(docker.modem.followProgress).call(docker.modem, progress)).some(({ error }) => error)
        })
      }
      await cluster.addServers([1, 2, 3].map((at) => ({ address: `127.0.79.${at}`, env: { DOCKER_HOST } })))
      const path = writeTree(join(cluster.home, "shop"), SHOP)
      const build = async () => (await cluster.must("exec", "web", "--no-tty", "--", "sh", "-c", "echo $BUILD")).trim()
      const services = async () => (await cluster.json("get", "services")).map(({ name }) => name)

      await publish("first")
      await cluster.must("cast", path, "--set=edition=1")
      await publish("second")
      await cluster.must("cast", path, "--set=edition=2", "--set=lean=true", "--set=gate=/open", "--yes", "--detach")
      const gated = await until("the new instance has started", async () =>
        (await cluster.json("get", "instances", "--service", "web")).find(
          ({ ready, containerId }) => containerId && !ready,
        ),
      )
      const leader = await cluster.leader()
      await leader.crash()
      await cluster.leader()
      await leader.start()
      expect([(await cluster.json("release", "status", "shop")).status, await services()]).toEqual([
        "pending",
        ["web", "worker"],
      ])
      await (await docker.getContainer(gated.containerId).exec({ Cmd: ["touch", "/open"] })).start({ Detach: true })
      await until("it is deployed", async () => (await cluster.json("release", "status", "shop")).status === "deployed")
      expect([await build(), await services()]).toEqual(["second", ["web"]])

      registry.kill()
      removeDir(path)
      await cluster.must("release", "rollback", "shop")
      expect([await build(), await services()]).toEqual(["first", ["web", "worker"]])
      await cluster.must("release", "uninstall", "shop", "--yes")
      expect(await docker.listContainers()).toEqual([])
      await cluster.must("log", "verify")
    })
  },
)
