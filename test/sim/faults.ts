import { CALM } from "./network.ts"

const MAX_SERVERS = 6
const MAX_AGENTS = 3

/** Well within the ten minutes for which a receipt is kept. */
const MAX_CLOCK_ERROR_MS = 120_000

/** Each strikes one host, and may return a function that undoes it. */
const FAULTS = {
  isolate: ({ network }, host) => network.cut((from, to) => from === host || to === host),
  deafen: ({ network }, host) => network.cut((_, to) => to === host),
  mute: ({ network }, host) => network.cut((from) => from === host),
  "split off with others"({ network, world, hosts }, host) {
    const side = new Set([host, ...hosts.filter(() => world.chance(0.3))])
    return network.cut((from, to) => side.has(from) !== side.has(to))
  },
  "cut some links of"({ network, world, hosts }, host) {
    const others = new Set(hosts.filter(() => world.chance(0.5)))
    return network.cut((from, to) => (from === host && others.has(to)) || (to === host && others.has(from)))
  },
  crash(_, host) {
    host.crash()
    return () => host.start()
  },
  "cut the power of"(_, host) {
    host.losePower()
    return () => host.start()
  },
  "crash every host with"({ hosts, world }) {
    for (const host of hosts) host.crash()
    for (const host of hosts) world.after(world.between(1, 300), () => host.start())
  },
  "restart gracefully": (_, host) => void host.shutDown().then(() => host.start()),
  pause(_, { process }) {
    process?.pause()
    return () => process?.resume()
  },
  "slow the disk of"({ world }, { disk = {} }) {
    disk.maxSyncMs = world.pick([20, 100, 400])
    return () => Object.assign(disk, { maxSyncMs: 2 })
  },
  "hang the disk of"({ world }, { disk = {} }) {
    disk.hangsUntil = world.now + world.pick([100, 1_000, 4_000])
  },
  "move the clock of"({ world }, host) {
    host.clockErrorMs = world.between(-MAX_CLOCK_ERROR_MS, MAX_CLOCK_ERROR_MS)
    return () => Object.assign(host, { clockErrorMs: 0 })
  },
  "move every clock with"({ world, hosts }) {
    const clockErrorMs = world.pick([-MAX_CLOCK_ERROR_MS, 0, MAX_CLOCK_ERROR_MS / 2, MAX_CLOCK_ERROR_MS])
    for (const host of hosts) host.clockErrorMs = clockErrorMs
  },
  "crash a workload on"({ world, hosts }) {
    const { workloads } = world.pick(hosts)
    workloads.end(world.pick(workloads.running)?.id, { code: 1 })
  },
  "ask for a handover to"({ leader, world }, { disk }) {
    void leader?.engine.raft.transfer(world.chance(0.5) ? disk?.memberId : undefined)
  },
  "join a node beside"({ inService }, { role }, operator) {
    const peers = inService.filter((host) => host.role === role)
    if (peers.length < (role === "server" ? MAX_SERVERS : MAX_AGENTS)) void operator.join(role)
  },
  remove(_, host, operator) {
    if (host !== operator.mainstay) void operator.remove(host)
  },
  demote(_, host, operator) {
    if (host === operator.mainstay) return undefined
    void operator.setVoting(host, false)
    return () => operator.setVoting(host, true)
  },
  rejoin(_, host, operator) {
    if (host.disk && host !== operator.mainstay) void operator.rejoin(host)
  },
}

/** What can go wrong for a leader before its first record has spread. */
const AMBUSHES = ["isolate", "mute", "crash", "hang the disk of", "split off with others", "pause"]

/** Breaks things at random. Each run draws its own few kinds of fault, so that they meet each other often. */
export class Faults {
  #repairs = new Set()
  #isStopped = false

  constructor(cluster, operator) {
    this.cluster = cluster
    this.world = cluster.world
    this.operator = operator
  }

  /** A few seconds of faults in quick succession, many of them aimed at leaders. */
  storm() {
    const { world, cluster } = this
    if (world.chance(0.35)) this.#hound()
    else if (world.chance(0.6)) cluster.electionListeners.add((leader) => this.#ambush(leader))
    return this.#rage(world.between(1_500, 4_000), world.pick([150, 300, 600]), 0.5)
  }

  /** Keeps a host away long enough to be evicted. Other faults are few, since each election restarts that clock. */
  siege() {
    const { world, cluster } = this
    const holdsAtMostOne = ({ workloads }) => workloads.running.some(({ template }) => template.atMostOne)
    this.#strike("isolate", cluster.inService.find(holdsAtMostOne) ?? world.pick(cluster.inService))
    return this.#rage(world.between(14_000, 20_000), world.pick([1_000, 3_000]), 0)
  }

  async #rage(durationMs, meanPauseMs, oddsOnLeader) {
    const { world, cluster } = this
    const end = world.now + durationMs
    const kinds = world.shuffled(Object.keys(FAULTS)).slice(0, world.between(3, 10))
    while (world.now < end) {
      if (world.chance(0.15)) this.#changeWeather()
      // Cooldowns last longer than a run, so they end only if time leaps.
      if (world.chance(0.08)) this.#strike("move every clock with", cluster.hosts[0])
      const target = (world.chance(oddsOnLeader) && cluster.leader) || world.pick(cluster.inService)
      this.#strikeBriefly(world.pick(kinds), target, world.pick([100, 1_000, 1_000, 3_000]))
      await world.sleep(Math.min(world.between(0, 2 * meanPauseMs), end - world.now))
    }
    this.#isStopped = true
    for (const repair of this.#repairs) repair()
  }

  /** Returns a function that ends the fault before the run does. */
  #strike(kind, host) {
    if (this.#isStopped) return () => {}
    this.world.note(`${kind} ${host.id}`)
    const undo = FAULTS[kind](this.cluster, host, this.operator)
    const repair = () => {
      if (!this.#repairs.delete(repair)) return
      this.world.note(`undo: ${kind} ${host.id}`)
      undo()
    }
    if (undo) this.#repairs.add(repair)
    return repair
  }

  #strikeBriefly(kind, host, maxMs) {
    this.world.after(this.world.between(maxMs / 4, maxMs), this.#strike(kind, host))
  }

  #ambush(leader) {
    const { world } = this
    if (world.chance(0.3)) void this.#meddle(leader)
    if (world.chance(0.6))
      world.after(world.between(0, 6), () => this.#strikeBriefly(world.pick(AMBUSHES), leader, 900))
  }

  /** Cuts off each new leader and lets the last one back, so that records of many terms compete for an index. */
  #hound() {
    const { world, cluster } = this
    const victims = []
    let release = () => {}
    const cutOff = (leader) => {
      if (this.#isStopped || !leader?.engine) return
      release()
      release = this.#strike("isolate", leader)
      victims.push(leader)
      void this.#meddle(leader)
    }
    world.after(world.between(0, 400), () => cutOff(cluster.leader))
    cluster.electionListeners.add((leader) => {
      const isBack = victims.includes(leader)
      if (!isBack && world.chance(0.5)) return world.after(0, () => cutOff(leader))
      // One slow disk holds the first commit open, while earlier records and changes of members press on it.
      const followers = cluster.serving.filter((host) => host !== leader && host !== victims.at(-1))
      const laggard = isBack ? leader : (world.pick(followers) ?? leader)
      if (!this.#isStopped) laggard.disk.hangsUntil = world.now + 30
      void this.#meddle(leader)
      return world.after(world.between(20, 80), () => cutOff(leader))
    })
  }

  #changeWeather() {
    const { pick, chance } = this.world
    const rough = {
      loss: pick([0, 0.02, 0.2]),
      duplication: pick([0, 0.05, 0.3]),
      straggling: pick([0, 0.02, 0.1]),
      maxDelayMs: pick([2, 10, 60]),
    }
    this.cluster.network.weather = chance(0.3) ? CALM : rough
    this.world.note(`weather: ${JSON.stringify(this.cluster.network.weather)}`)
  }

  /** Asks Raft itself for a change, sooner after an election than the reconciler would. That later reverts it. */
  async #meddle({ engine, process }) {
    const { world } = this
    const { id: self, members } = engine.raft.status()
    const other = world.pick(members.filter(({ id }) => id !== self))
    const change = other && { type: other.role === "voter" ? "demote" : "promote", id: other.id }
    for (let tries = 0; change && tries < 12 && !this.#isStopped; tries++) {
      await process.sleep(1)
      void engine.raft.change(change)
    }
  }
}
