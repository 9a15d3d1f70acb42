import { LogCheck } from "./checks/log.ts"
import { RaftCheck } from "./checks/raft.ts"
import { Host } from "./host.ts"
import { Network } from "./network.ts"

/** The hosts and their network, with the checks that watch them. */
export class Cluster {
  hosts = []
  /** Each is called with a server at the instant that it wins an election. */
  electionListeners = new Set()

  constructor(world) {
    this.world = world
    this.network = new Network(world)
    this.snapshotAfterBytes = world.pick([1_000, 4_000, 16_000])
    this.log = new LogCheck(world)
    this.raft = new RaftCheck(world, (record) => this.log.commit(record))
  }

  /** The committed state, which no single server may know yet. */
  get state() {
    return this.log.state
  }

  get inService() {
    return this.hosts.filter((host) => !host.isRetired)
  }

  /** The servers that can take a call. */
  get serving() {
    return this.hosts.filter((host) => host.engine && host.process.isRunning)
  }

  get leader() {
    const statuses = this.serving.map((host) => ({ host, ...host.engine.raft.status() }))
    return statuses.filter(({ role }) => role === "leader").sort((a, b) => b.term - a.term)[0]?.host
  }

  /** The members as committed, and as any server has them in a change that may yet commit. */
  get memberships() {
    const uncommitted = this.hosts.flatMap(({ disk, engine }) => {
      const status = engine?.raft.status()
      return [
        ...(disk?.membership.index > this.raft.committed.index ? [disk.membership.members] : []),
        ...(status?.lastIndex > this.raft.committed.index ? [status.members] : []),
      ]
    })
    return [this.raft.members, ...uncommitted]
  }

  addHost(role) {
    const host = new Host(this, `${role}${this.hosts.length + 1}`, role)
    this.hosts.push(host)
    return host
  }

  checkServer(host) {
    const status = host.engine.raft.status()
    const isNewLeader = status.role === "leader" && !this.raft.leaders.has(status.term)
    this.raft.observe(status, host.disk)
    this.log.compare(status.id, host.engine.ledger.edition)
    if (isNewLeader) for (const listener of [...this.electionListeners]) listener(host)
  }

  checkWrite(disk, before) {
    this.raft.written(disk, before)
    if (disk.log.head.checkpoint.index > before?.head.checkpoint.index) this.log.trimmed(disk, this.raft.disks)
  }

  checkStart(host, { name, owner, ordinal, template }) {
    if (!template.atMostOne) return
    for (const other of this.hosts) {
      const twin = other.workloads.running.find((one) => one.owner.name === owner.name && one.ordinal === ordinal)
      if (twin) this.world.fail("at most one", `${host.id} starts ${name} while ${other.id} runs ${twin.name}`)
    }
  }
}
