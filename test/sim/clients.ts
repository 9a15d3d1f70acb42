import * as Result from "effect/Result"
import { commandDecoder } from "../../domain/commands.ts"
import { AnswerCheck } from "./checks/answers.ts"

export const ADMIN = "user:admin"

const CALL_TIMEOUT_MS = 2_500
const MAX_ATTEMPTS = 4

const decode = commandDecoder("user")

/** A service keeps its nature, since `atMostOne` promises nothing about instances that were cast without it. */
const SERVICES = [
  { namespace: "default", name: "web" },
  { namespace: "default", name: "db", atMostOne: true },
  { namespace: "shop", name: "edge", ports: [{ name: "http", port: 80, hostPort: 8080 }] },
]

/** Users who write and read through any server, until they are told to stop. */
export class Clients {
  #isStopped = false

  constructor(cluster) {
    this.cluster = cluster
    this.world = cluster.world
    this.check = new AnswerCheck(cluster.world, cluster.log)
  }

  start() {
    const meanPauseMs = this.world.pick([300, 800, 2_000])
    const writers = [
      () => undefined,
      (id) => ({ key: id, digest: "" }),
      (_, sequence) => ({ session: "only", sequence, acknowledged: sequence - 1 }),
    ]
    for (const onceFor of writers) void this.#repeat(meanPauseMs, (sequence) => this.#write(onceFor, sequence))
    void this.#repeat(120, () => void this.#read())
  }

  stop() {
    this.#isStopped = true
  }

  /** One attempt through one of the servers. Gives nothing if there is no answer in time. */
  async submit(submission, servers = this.cluster.serving) {
    const server = this.world.pick(servers)
    if (!server) return this.world.sleep(100)
    const answered = server.engine.submit(submission)
    void answered.then(this.check.sending(submission))
    return this.world.within(CALL_TIMEOUT_MS, answered)
  }

  async #repeat(meanPauseMs, act) {
    for (let turn = 1; !this.#isStopped; turn++) {
      await act(turn)
      await this.world.sleep(this.world.between(0, 2 * meanPauseMs))
    }
  }

  async #read() {
    const server = this.world.pick(this.cluster.serving)
    if (!server) return
    const seen = this.check.reading(server)
    Result.map(await server.engine.current(), seen)
  }

  async #write(onceFor, sequence) {
    const { world } = this
    const id = world.id()
    const once = onceFor(id, sequence)
    const command = Result.getOrThrow(decode(this.#anyCommand()))
    const submission = { id, actor: ADMIN, command, once, dryRun: !once && world.chance(0.2) }
    let mayBeApplied = false
    for (let attempts = once ? MAX_ATTEMPTS : 1; attempts > 0 && !this.#isStopped; attempts--) {
      const answer = await this.submit(submission)
      mayBeApplied ||= answer?.failure?.fate !== "not-applied"
      // An answer can be lost on its way to the client too.
      if (answer && Result.isSuccess(answer) && world.chance(0.9)) return
    }
    if (!mayBeApplied) this.check.disown(id)
  }

  #anyCommand() {
    const { pick, between } = this.world
    const spec = (service) => ({ ...service, image: `app:${between(1, 2)}`, scale: between(1, 2) })
    const service = pick(SERVICES)
    const ref = { namespace: service.namespace, name: service.name }
    const generation = this.cluster.state.services.get(`${ref.namespace}/${ref.name}`)?.generation
    const cast = () => ({
      type: "Cast",
      services: [service, ...SERVICES.filter((one) => one !== service && between(0, 3) === 0)].map(spec),
    })
    if (this.cluster.state.services.size === 0) return { type: "Cast", services: SERVICES.map(spec) }
    if (generation === undefined) return cast()
    return pick([
      cast,
      () => ({ type: "ScaleService", ...ref, scale: between(0, 3) }),
      () => ({ type: "ScaleService", ...ref, scale: between(0, 3), ifGeneration: generation }),
      () => ({ type: "RestartService", ...ref, ifGeneration: generation }),
      () =>
        pick([
          { type: "DeleteService", ...ref },
          { type: "DeleteNamespace", name: "shop", force: true },
        ]),
    ])()
  }
}
