import { execFile } from "node:child_process"
import { promisify } from "node:util"
import type { PullAuth } from "../../ports/vault.ts"
import { CannotStart, codeOf } from "../faults.ts"

const HELPER_TIMEOUT_MS = 30_000
const DOCKER_HUB = "https://index.docker.io/v1/"

/** As the engine takes them. */
export type Credentials = Readonly<Record<string, string>>

/** Docker takes the first part of a name for a host only if it looks like one. */
function registryOf(image: string): string {
  const host = /^([^/]*[.:][^/]*|localhost)\//.exec(image)?.[1] ?? "docker.io"
  return /^(index\.)?docker\.io$/.test(host) ? DOCKER_HUB : host
}

/** What the helper prints is never quoted, since it may be the secret. */
async function askHelper(helper: string, region: string | undefined, registry: string): Promise<Credentials> {
  const program = `docker-credential-${helper}`
  try {
    const env = { ...process.env, ...(region && { AWS_REGION: region }) }
    const asked = promisify(execFile)(program, ["get"], { env, timeout: HELPER_TIMEOUT_MS, killSignal: "SIGKILL" })
    asked.child.stdin?.on("error", () => {}).end(registry)
    const { Username: username, Secret: secret } = JSON.parse((await asked).stdout)
    if (typeof username !== "string" || typeof secret !== "string") throw new TypeError()
    return username === "<token>" ? { identitytoken: secret } : { username, password: secret }
  } catch (error) {
    const trouble = codeOf(error) === "ENOENT" ? "is not in the node's PATH" : `gave no credentials for ${registry}`
    throw new CannotStart({ reason: "ImageUnreachable", message: `The credential helper ${program} ${trouble}.` })
  }
}

export async function credentialsFor(image: string, auth: PullAuth): Promise<Credentials> {
  const serveraddress = registryOf(image)
  if (auth.type === "helper") return { serveraddress, ...(await askHelper(auth.helper, auth.region, serveraddress)) }
  if (auth.type === "token") return { serveraddress, registrytoken: auth.token }
  return { serveraddress, username: auth.username, password: auth.password }
}
