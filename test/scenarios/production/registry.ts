import { execFileSync } from "node:child_process"
import { writeFileSync } from "node:fs"
import { join } from "node:path"
import { promisify } from "node:util"
import { until } from "../../support/until.ts"
import { recipes, tarballOf } from "./images.ts"

/** A `docker-registry` that serves nobody without these credentials. */
export async function startRegistry(host, address, { username, password }) {
  const [config, path] = [join(host.dir, "registry.yml"), join(host.dir, "htpasswd")]
  execFileSync("htpasswd", ["-c", "-i", "-B", path, username], { input: password, stdio: "pipe" })
  const storage = { filesystem: { rootdirectory: join(host.dir, "registry") } }
  const auth = { htpasswd: { realm: "shop", path } }
  writeFileSync(config, JSON.stringify({ version: "0.1", storage, auth, http: { addr: address } }))
  host.spawn("docker-registry", ["serve", config], { stdio: "ignore" })
  await until("the registry asks for credentials", async () =>
    (await host.exec("curl", ["--silent", `http://${address}/v2/`])).stdout.includes("UNAUTHORIZED"),
  )
}

/** Pushes each image with the tags 1 and 2, which differ in `$RELEASE`, and leaves none on the engine. */
export async function publishImages({ docker }, address, authconfig) {
  async function finish(progress) {
    const events = await promisify(docker.modem.followProgress).call(docker.modem, await progress)
    for (const { error } of events) if (error) throw new Error(error)
  }
  for (const [name, recipe] of Object.entries(recipes())) {
    const [repo, tags] = [`${address}/${name}`, ["1", "2"]]
    for (const tag of tags) {
      const changes = [...recipe.changes, `ENV RELEASE=${tag}`].join("\n")
      await finish(docker.importImage(tarballOf(name, recipe), { repo, tag, changes }))
      await finish(docker.getImage(`${repo}:${tag}`).push({ authconfig }))
    }
    for (const tag of tags) await docker.getImage(`${repo}:${tag}`).remove()
  }
}
