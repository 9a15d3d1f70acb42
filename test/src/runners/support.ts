import * as Result from "effect/Result"

let instancesMade = 0

export const instanceOf = (template, more = {}) => ({
  id: `I${process.pid}N${++instancesMade}`,
  namespace: "default",
  name: `web-0-${instancesMade}`,
  generation: 1,
  revision: 0,
  owner: { kind: "service", id: `S${instancesMade}`, name: "web" },
  ordinal: 0,
  template,
  failures: 0,
  ready: false,
  stopRequested: false,
  ...more,
})

/** One node's side of a cluster: its view, and a leader that takes its reports. */
export class FakeCluster {
  instances = new Map()
  /** Every report sent, answered or not. */
  reports = []
  hasLeader = true
  keepUnknown = false
  epoch = "first"
  /** Gives an answer in place of the leader's. */
  intercept = (_report) => undefined
  private index = 0
  private listener

  constructor(
    readonly clusterId = "C1",
    readonly nodeId = "N1",
  ) {}

  get view() {
    const subscribe = (listener) => {
      this.listener = listener
      return () => {
        this.listener = undefined
      }
    }
    return { clusterId: this.clusterId, nodeId: this.nodeId, isCurrent: () => this.hasLeader, subscribe }
  }

  submit = async (command) => {
    const { type, id, generation, ...report } = command
    this.reports.push({ id, ...report })
    const intercepted = await this.intercept(command)
    if (intercepted) return intercepted
    if (!this.hasLeader) return unanswered("not-applied")
    if (!this.instances.has(id) || this.instances.get(id).ending) return refused("Conflict")
    this.change(id, report)
    return Result.succeed({ index: this.index, impacts: [] })
  }

  confirm(...instances) {
    for (const instance of instances) this.instances.set(instance.id, instance)
    this.publish({ whole: true, instances: [...this.instances.values()] })
  }

  put(instance) {
    this.instances.set(instance.id, { ...instance, revision: ++this.index })
    this.publish({ instances: [this.instances.get(instance.id)] })
    return instance.id
  }

  change(id, patch) {
    this.put({ ...this.instances.get(id), ...patch })
  }

  forget(id) {
    this.instances.delete(id)
    this.publish({ removed: [id] })
  }

  private publish(update) {
    const { epoch, index, keepUnknown } = this
    this.listener?.({ epoch, index, keepUnknown, whole: false, instances: [], removed: [], ...update })
  }
}

export const unanswered = (fate) => Result.fail({ reason: "NoQuorum", message: "No leader.", fate })
export const refused = (reason) => Result.succeed({ index: 0, refusal: { reason, message: "No." } })

/** Gathers lines as they come. `done` resolves with their texts. */
export function gather(batches) {
  const lines = []
  const texts = () => lines.map(({ text }) => text)
  const done = (async () => {
    for await (const batch of batches) lines.push(...batch)
    return texts()
  })()
  return { lines, texts, done }
}

export const never = new AbortController().signal
