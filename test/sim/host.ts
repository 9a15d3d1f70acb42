import { memberIdOf, nodeIdOfMember } from "../../domain/node/model.ts"
import { Disk } from "./disk.ts"
import { startNode } from "./node.ts"
import { Process } from "./process.ts"
import { Workloads } from "./workloads.ts"

const SHUTDOWN_PATIENCE_MS = 3_000

/** A machine: its clock, its disk, its workloads, and the `rune` that may be running on it. */
export class Host {
  clockErrorMs = 0
  /** Switched off for good. */
  isRetired = false
  /** Left out of the healing, though it may still run. */
  isLost = false
  disk = undefined
  process = undefined
  #node = undefined
  #listeners = {}

  constructor(cluster, id, role) {
    this.cluster = cluster
    this.world = cluster.world
    this.id = id
    this.role = role
    this.workloads = new Workloads(this.world, (instance) => cluster.checkStart(this, instance))
  }

  get identity() {
    const { id, role } = this
    return { id, name: id, role, keyPin: id, address: id, ports: { api: 1, nats: 2, route: 3 } }
  }

  get engine() {
    return this.#node?.engine
  }

  async replaceDisk(incarnation, { isFounder = false } = {}) {
    const memberId = memberIdOf({ id: this.id, incarnation })
    this.crash()
    this.disk = new Disk(this.world, memberId, (disk, before) => this.cluster.checkWrite(disk, before))
    await this.disk.format(isFounder ? [{ id: memberId, role: "voter" }] : [])
  }

  async start() {
    if (this.process || this.isRetired) return
    const process = new Process(this.world, this, () => this.engine && this.cluster.checkServer(this))
    const { disk } = this
    this.process = process
    const node = await startNode(this, process, {
      wire: {
        send: (to, bytes) => this.#send(to, bytes, (peer) => peer.#listeners.wire?.(this.id, bytes)),
        listen: (receive) => this.#listen("wire", receive),
      },
      transport: {
        send: (to, bytes) =>
          this.#send(nodeIdOfMember(to), bytes, (peer) => {
            if (peer.disk.memberId === to && this.disk === disk) peer.#listeners.raft?.(bytes)
          }),
        listen: (receive) => this.#listen("raft", receive),
      },
    })
    if (process.isAlive) this.#node = node
  }

  async shutDown() {
    const { process } = this
    if (process?.isRunning && this.#node) await this.world.within(SHUTDOWN_PATIENCE_MS, this.#node.shutDown())
    if (this.process === process) this.crash()
  }

  crash() {
    if (this.disk?.isWritingFor(this.process)) this.world.count("unsynced write lost")
    this.process?.kill()
    this.process = this.#node = undefined
    this.#listeners = {}
  }

  losePower() {
    this.crash()
    for (const { id } of this.workloads.running) this.workloads.end(id, {})
  }

  retire() {
    this.losePower()
    this.isRetired = true
  }

  #listen(channel, receive) {
    const listeners = this.#listeners
    listeners[channel] = receive
    return () => delete listeners[channel]
  }

  #send(to, bytes, deliver) {
    const peer = this.cluster.hosts.find(({ id }) => id === to)
    this.cluster.network.send(this, peer, bytes, () => peer.process?.run(() => deliver(peer)))
  }
}
