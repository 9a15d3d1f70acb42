import { readdirSync, readFileSync, rmSync } from "node:fs"
import { join } from "node:path"
import { KINDS } from "../../../domain/kinds.ts"
import { until } from "../../support/until.ts"
import { SCALES } from "./visitors.ts"

const SERVICES = Object.keys(SCALES)

/** Every way to ask the CLI about the cluster. What they print lands in the site's transcript. */
export async function askEverything(site, file) {
  const commands = [
    "admin service create deployer --permissions cast",
    ...Object.keys(KINDS).map((plural) => `get ${plural} -o json`),
    ...["services", "secrets", "registries"].flatMap((plural) => [`get ${plural}`, `get ${plural} -o yaml`]),
    ...SERVICES.flatMap((name) => [`describe service ${name}`, `logs ${name}`, `why service/${name}`]),
    ...(await site.instances()).map(({ name }) => `describe instance ${name}`),
    ...["describe secret passwords", "describe registry shop", "secret versions passwords", "describe node s1"],
    ...["get instances --all -o json", "logs cache --previous", "health web", "deps graph", "top", "status"],
    ...["log list --from 1", "log list -o json", "log export", "audit --from 1", "diff --from 1"],
    ...["--render", "--render -o json", "--dry-run", "--dry-run -o json"].map((flags) => `cast ${file} ${flags}`),
    `lint ${file}`,
  ]
  for (const command of commands) await site.must(...command.split(" "))
}

/** What a route needs to answer, or to answer more than it does by default. */
const QUERIES = {
  "/v1/instances": "all=true",
  "/v1/log": "from=1&limit=1000",
  "/v1/audit": "from=1&limit=1000",
  "/v1/events": "from=1&limit=1000",
  "/v1/diff": "from=1",
  "/v1/why": "kind=service&namespace=default&name=cache",
  "/v1/auth/can-i": "verb=reveal&resource=secrets",
  "/v1/logs/search": "query=%7B%7D&limit=2000",
  "/v1/logs/series": "query=rate(%7B%7D%5B1m%5D)",
  "/v1/logs/histogram": "query=%7B%7D",
}

/** The shop has none of these, so their lists answer, and there is no object to ask for. */
const ABSENT_KINDS =
  `functions functionruns secretsengines packages volumes snapshots stacks jobs jobruns gateways routes
  releases apps appspecs channels alertrules savedviews`.split(/\s+/)

/** Calls every GET route in the OpenAPI document, for every object that it can name. Gives those that never answered. */
export async function callEveryRoute(site, search) {
  const node = await site.leader()
  const read = async (path) => JSON.parse((await site.curl(node, path)).stdout)
  const valuesOf = async (parameter, collection) => {
    if (parameter === "namespace") return ["default"]
    if (parameter === "index") return (await read("/v1/log?kind=secret")).items.map(({ index }) => index)
    return (await read(collection)).items.map(({ name }) => name)
  }
  async function expand(route) {
    const [, collection, parameter, rest] = /^(.*?)\/\{(\w+)\}(.*)$/.exec(route) ?? []
    if (!parameter) return [route]
    const values = await valuesOf(parameter, collection)
    return (await Promise.all(values.map((value) => expand(`${collection}/${value}${rest}`)))).flat()
  }

  const { paths } = await read("/v1/openapi.json")
  const unanswered = new Set(Object.keys(paths).filter((route) => paths[route].get))
  // These have no end. The scenario follows the watch throughout, and exec and port-forward are sessions.
  for (const route of ["/v1/watch", "/v1/session"]) unanswered.delete(route)
  for (const route of [...unanswered]) {
    const concrete = await expand(route)
    if (concrete.length === 0 && ABSENT_KINDS.some((plural) => route.includes(`/${plural}/{name}`)))
      unanswered.delete(route)
    for (const path of concrete) {
      const { stdout } = await site.curl(node, `${path}?${QUERIES[route] ?? ""}`, "--include")
      search.look(`GET ${path}`, stdout)
      if (stdout.startsWith("HTTP/1.1 200")) unanswered.delete(route)
    }
  }
  return [...unanswered]
}

export async function lookOnDisk(site, search) {
  for (const node of site.nodes) {
    await search.lookInDataOf(node)
    search.look(`engine log of ${node.name}`, readFileSync(join(node.host.dir, "docker.log")))
  }
  const backup = join(site.home, "shop.backup")
  await site.must("cluster", "backup", backup)
  search.look("backup", readFileSync(backup))
  rmSync(backup)
}

/** A server takes its first snapshot after 32 MiB of log. */
export async function causeSnapshots(site) {
  for (let round = 0; round < 6; round++) {
    const data = { padding: String(round).repeat(1_000_000) }
    const configmaps = Array.from({ length: 6 }, (_, at) => ({ name: `padding-${at}`, data }))
    await site.must("cast", site.write("padding.json", JSON.stringify({ configmaps })))
  }
  const hasSnapshot = ({ dataDir }) => readdirSync(join(dataDir, "raft/snapshots")).some(Number)
  await until("every server has a snapshot", () => site.nodes.every(hasSnapshot))
}
