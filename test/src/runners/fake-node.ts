import { makeRunner } from "../../../src/runners/runner.ts"
import { FakeRuntime, FakeTime } from "./fakes.ts"
import { FakeCluster, FakeVault, instanceOf } from "./support.ts"

export let time: FakeTime
export let cluster: FakeCluster
export let docker: FakeRuntime
export let runner: ReturnType<typeof makeRunner>
export let vault: FakeVault
export let warnings: string[]
export let availability: unknown[]

/** Starts rune, over whatever the runtime and the cluster hold. */
export function boot({ synced = true, withdraw } = {}) {
  const runtimes = { container: docker, process: new FakeRuntime() }
  const onAvailability = (unavailable) => availability.push(unavailable)
  const warn = (message) => warnings.push(message)
  runner = makeRunner({
    view: cluster.view,
    submit: cluster.submit,
    time,
    vault,
    runtimes,
    onAvailability,
    withdraw,
    warn,
  })
  runtimes.process.sync()
  if (synced) docker.sync()
}

export function reset() {
  time = new FakeTime()
  cluster = new FakeCluster()
  cluster.now = time.now
  docker = new FakeRuntime()
  vault = new FakeVault()
  warnings = []
  availability = []
}

export const web = (more = {}, template = {}) => instanceOf({ image: "web", ...template }, more)
export const whereaboutsOf = (id) => docker.workloads.get(id).whereabouts
export const inView = (id) => cluster.instances.get(id)
export const started = { stage: "start", status: "Succeeded", attempt: 1, durationMs: 0 }
export const starts = () => docker.calls.filter((call) => call.startsWith("start")).length

export async function placed(template = {}) {
  boot()
  cluster.confirm()
  const id = cluster.put(web({}, template))
  await time.pass()
  return id
}

export async function running(template = {}) {
  const id = await placed(template)
  await time.pass(500)
  docker.calls = []
  cluster.reports = []
  return id
}
