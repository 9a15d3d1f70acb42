import { once } from "node:events"
import { expect } from "vitest"
import { drainSecondsOf } from "../../../domain/instance/template.ts"
import { until } from "../../support/until.ts"

export const SCALES = { web: 3, cache: 2, db: 1 }

const timeout = 60_000

/** A request in each program's own protocol, to a port on a host's loopback. Each gives the answer as text. */
export const ASK = {
  web: (host, port) => host.exec("curl", ["-sS", "--fail", `http://127.0.0.1:${port}/`], { timeout }),
  cache: (host, port, REDISCLI_AUTH) =>
    host.exec("redis-cli", ["-e", "-p", String(port), "incr", "visits"], { env: { REDISCLI_AUTH }, timeout }),
  db: (host, port, PGPASSWORD) => {
    const sql = "create temp table visits as select generate_series(1, 7); select count(*) from visits"
    const url = `postgres://postgres@127.0.0.1:${port}`
    return host.exec("psql", ["-XqAtw", "-c", sql, url], { env: { PGPASSWORD }, timeout })
  },
}

const ANSWERS = { web: ({ name }) => ` from ${name}`, cache: () => /^\d+\n$/, db: () => /^7\n$/ }

export const isServing = ({ ready, status }) => ready && status === "Running"

/** The default is the instance's own endpoint. */
export async function visit(site, instance, { host = site.hostOf(instance), port = instance.endpoints[0].port } = {}) {
  const { stdout } = await ASK[instance.serviceName](host, port, site.password)
  expect(stdout).toMatch(ANSWERS[instance.serviceName](instance))
  return stdout
}

/** Runs `action` while a client of each service asks for a serving endpoint and uses it, over and over. */
export async function underTraffic(site, action) {
  const failures = []
  const served = { web: 0, cache: 0, db: 0 }
  let isOver = false

  async function request(service) {
    const askedAt = performance.now()
    const serving = (await site.instances(service)).filter(isServing)
    if (serving.length < SCALES[service]) throw new Error(`only ${serving.length} instances serve`)
    const instance = serving[served[service]++ % serving.length]
    await visit(site, instance).catch(async (error) => {
      // A withdrawn endpoint is promised for its drain and no longer, which an overloaded machine can outlast.
      const isLate = performance.now() - askedAt > drainSecondsOf(instance.metadata) * 1000
      const isWithdrawn = !(await site.instances(service)).some((one) => one.id === instance.id && isServing(one))
      if (!(isLate && isWithdrawn)) throw error
      console.log(`A request to ${instance.name} came after its drain.`)
    })
  }

  const clients = Object.keys(SCALES).map(async (service) => {
    while (!isOver && failures.length === 0)
      await request(service).catch(({ message }) => failures.push(`${service}: ${message}`))
  })
  try {
    await action()
  } finally {
    isOver = true
    await Promise.all(clients)
  }
  console.log("Requests:", served)
  expect(failures).toEqual([])
  expect(Math.min(...Object.values(served))).toBeGreaterThan(0)
}

/**
 * Begins an upload to an nginx instance. The function that it gives waits until the instance is withdrawn and has
 * had its stop signal, sends the rest, and gives the status code.
 */
export async function beginUpload(site, instance) {
  const url = `http://127.0.0.1:${instance.endpoints[0].port}/uploads/slow`
  const curl = site.hostOf(instance).spawn("curl", ["-sv", "--upload-file", "-", "--write-out", "%{http_code}", url])
  const closed = once(curl, "close")
  let [status, trace] = ["", ""]
  curl.stdout.on("data", (text) => (status += text))
  curl.stderr.on("data", (text) => (trace += text))
  curl.stdin.on("error", () => {}).write("The first half.")
  await until("nginx has the request", () => trace.includes("100 Continue"))

  return async () => {
    const isRefused = () => visit(site, instance).then(() => false, Boolean)
    const now = async () => (await site.instances("web")).find(({ id }) => id === instance.id)
    await until(`${instance.name} is withdrawn`, async () => (await now())?.status !== "Running", 600_000)
    await until(`${instance.name} takes no new request`, isRefused)
    expect(await now()).toMatchObject({ status: "Terminating" })
    curl.stdin.end("The second half.")
    await closed
    return status
  }
}
