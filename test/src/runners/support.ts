import * as Result from "effect/Result"
import { same } from "../../../domain/core/same.ts"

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
  now = Date.now
  private index = 0
  private readonly listeners = new Set()

  constructor(
    readonly clusterId = "C1",
    readonly nodeId = "N1",
  ) {}

  get view() {
    const subscribe = (listener) => {
      this.listeners.add(listener)
      return () => this.listeners.delete(listener)
    }
    return {
      clusterId: this.clusterId,
      nodeId: this.nodeId,
      isCurrent: () => this.hasLeader,
      subscribe,
      follow: () => () => {},
    }
  }

  submit = async (command) => {
    const { type, id, generation, ...report } = command
    this.reports.push({ id, ...report })
    const intercepted = await this.intercept(command)
    if (intercepted) return intercepted
    if (!this.hasLeader) return unanswered("not-applied")
    if (!this.instances.has(id) || this.instances.get(id).ending) return refused("Conflict")
    this.hear(id, report)
    return Result.succeed({ index: this.index, impacts: [] })
  }

  /** Folds a report in, as the domain does. */
  hear(id, { steps = [], imageDigest, ...report }) {
    const { steps: known = [], owner, generation, imageDigest: pinned } = this.instances.get(id)
    const latest = new Map(
      [...known, ...steps.map((step) => ({ ...step, at: this.now() }))].map((step) => [step.stage, step]),
    )
    if (imageDigest && !pinned)
      for (const one of this.instances.values())
        if (one.owner.id === owner.id && one.generation === generation) this.change(one.id, { imageDigest })
    this.change(id, {
      steps: [...latest.values()],
      ...("ready" in report && { unreadiness: undefined }),
      ...(report.ready && { readyAt: this.now() }),
      ...(report.whereabouts &&
        !same(report.whereabouts, this.instances.get(id).whereabouts) && { startedAt: this.now() }),
      ...report,
    })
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
    for (const listener of this.listeners)
      listener({ epoch, index, keepUnknown, whole: false, instances: [], removed: [], ...update })
  }
}

/** Holds secrets by name, in the default namespace. */
export class FakeVault {
  /** As "secretsOf I1". */
  calls = []
  secrets = {}
  auth
  failure

  secretsOf = async (id) => {
    const inBytes = (data) => Object.fromEntries(Object.entries(data).map(([key, text]) => [key, Buffer.from(text)]))
    const opened = Object.entries(this.secrets).map(([name, data]) => [`secret default/${name}`, inBytes(data)])
    return this.answer(`secretsOf ${id}`, Object.fromEntries(opened))
  }

  pullAuthFor = async (id) => this.answer(`pullAuthFor ${id}`, this.auth)

  /** Gives the `inputs` of a template that uses these. */
  hold({ secrets = {}, configmaps = {} }) {
    Object.assign(this.secrets, secrets)
    return Object.fromEntries([
      ...Object.keys(secrets).map((name) => [`secret default/${name}`, { sealed: "sealed" }]),
      ...Object.entries(configmaps).map(([name, data]) => [`configmap default/${name}`, data]),
    ])
  }

  private answer(call, value) {
    this.calls.push(call)
    return this.failure ? Result.fail(this.failure) : Result.succeed(value)
  }
}

export const probeOf = (probe) => ({
  initialDelaySeconds: 0,
  intervalSeconds: 1,
  timeoutSeconds: 30,
  failureThreshold: 3,
  successThreshold: 1,
  ...probe,
})

export const launchOf = ({ template }, localRestarts = 0) => ({ env: template.env ?? {}, mounts: [], localRestarts })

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
