import * as Result from "effect/Result"
import { IssueAdminToken } from "../../domain/access/tokens.ts"
import { FoundCluster } from "../../domain/cluster/decide.ts"
import { FORMAT_VERSION } from "../../domain/cluster/format.ts"
import { type CommandInput, commandDecoder } from "../../domain/commands.ts"
import type { Actor } from "../../domain/core/actor.ts"
import { explain } from "../../domain/core/decode.ts"
import type { Tagged } from "../../domain/decider.ts"
import type { Entry } from "../../domain/entry.ts"
import { ReportInstance } from "../../domain/instance/decide.ts"
import { type Ending, type Instance, isLive } from "../../domain/instance/model.ts"
import type { Amounts } from "../../domain/instance/resources-spec.ts"
import { DEFAULT_INSTANCE_CIDR, DEFAULT_SERVICE_CIDR } from "../../domain/network/address-spec.ts"
import { DescribeNode, JoinNode } from "../../domain/node/decide.ts"
import type { NodeFacts, NodeIdentity, NodeRole } from "../../domain/node/model.ts"
import type { Observations } from "../../domain/planner.ts"
import type { Outcome } from "../../domain/receipt/model.ts"
import { initialState, type State } from "../../domain/state.ts"
import { Agenda } from "../../projections/agenda.ts"
import { type Submission, type Surroundings, transact } from "../../projections/transact.ts"

const START = Date.UTC(2030, 0, 1)
const MAX_ROUNDS = 1_000
const SECRET_HASH = "0".repeat(64)

const FACTS: NodeFacts = {
  version: "0",
  format: FORMAT_VERSION,
  labels: {},
  resources: { cpu: 4_000, memory: 2 ** 33 },
  unavailable: {},
  apiUrls: [],
}

const identityOf = (name: string, role: NodeRole): NodeIdentity => ({
  id: name,
  name,
  role,
  keyPin: name,
  address: "10.0.0.1",
  ports: { api: 7861, nats: 7864, route: 7865 },
})

const decodeCommand = commandDecoder("user")

/** Ids that count up from 1, in the shape of ULIDs. */
export function countingIds(): () => string {
  let count = 0
  return () => String(++count).padStart(26, "0")
}

export function decoded(input: CommandInput): Tagged {
  return Result.getOrThrowWith(decodeCommand(input), (problems) => new Error(problems.map(explain).join("; ")))
}

/** A whole cluster as plain values: the real deciders, reducers and planners, with you for the clock and the nodes. */
export class World {
  state: State = initialState
  now = START
  readonly entries: Entry[] = []
  /** Called after every entry. */
  onEntry?: (state: State, entry: Entry) => void
  /** What the autoscaler hears of an instance, in millicores and bytes. */
  usageOf?: (instance: Instance) => Amounts | undefined
  private agenda = new Agenda(initialState)
  private readonly newId = countingIds()
  private readonly silentSince = new Map<string, number>()

  /** It starts with the server `n1`, ready, and the user `admin`. A node's id is its name. */
  constructor(serviceCidr = DEFAULT_SERVICE_CIDR, instanceCidr = DEFAULT_INSTANCE_CIDR) {
    const founder = identityOf("n1", "server")
    this.send(
      "system:founding",
      FoundCluster.make({ id: "cluster", epoch: "first", keyFingerprint: "", serviceCidr, instanceCidr, founder }),
    )
    this.send("system:founding", IssueAdminToken.make({ secretHash: SECRET_HASH }))
    this.describe("n1")
  }

  /** Decides one submission. Planners wait for `plan`. */
  decide(submission: Submission): Outcome {
    const surroundings: Surroundings = { now: this.now, newId: this.newId, needsVoteOf: () => undefined }
    const { state, changes, entry, outcome } = transact(this.state, submission, surroundings)
    this.state = state
    this.agenda.notice(changes)
    if (entry) {
      this.entries.push(entry)
      this.onEntry?.(state, entry)
    }
    return outcome
  }

  /** Decides a command, and then whatever the planners make of it. */
  send(actor: Actor, command: Tagged): Outcome {
    const outcome = this.decide({ actor, command })
    this.plan()
    return outcome
  }

  submit(command: CommandInput): Outcome {
    return this.send("user:admin", decoded(command))
  }

  plan(): void {
    const observations: Observations = {
      silenceOf: (id) => this.now - (this.silentSince.get(id) ?? this.now),
      usageOf: (id) => this.usageOf?.(this.state.instances.get(id) as Instance),
      isHeard: (id) => !this.silentSince.has(id),
    }
    for (let round = 0; this.agenda.dueAt <= this.now; round++) {
      if (round === MAX_ROUNDS) throw new Error("The planners never come to rest.")
      for (const submission of this.agenda.round(() => this.state, observations, this.now)) this.decide(submission)
    }
  }

  /** Lets time pass, waking the planners whenever they asked. */
  wait(durationMs: number): void {
    const end = this.now + durationMs
    while (this.now < end) {
      this.now = Math.min(end, Math.max(this.now + 1, this.agenda.dueAt))
      this.plan()
    }
  }

  /** A new leader remembers nothing but the state. */
  changeLeader(): void {
    this.agenda = new Agenda(this.state)
    for (const id of this.silentSince.keys()) this.silentSince.set(id, this.now)
    this.plan()
  }

  join(name: string, role: NodeRole = "agent", facts?: Partial<NodeFacts>): void {
    const secretHash = this.newId().slice(-12).padEnd(64, "0")
    this.submit({ type: "IssueJoinToken", role, secretHash, lifetimeSeconds: 1 })
    this.send("system:joining", JoinNode.make({ node: identityOf(name, role), secretHash }))
    this.describe(name, facts)
  }

  describe(node: string, facts?: Partial<NodeFacts>): void {
    this.send(`node:${node}`, DescribeNode.make({ facts: { ...FACTS, ...facts } }))
  }

  silence(node: string): void {
    if (!this.silentSince.has(node)) this.silentSince.set(node, this.now)
  }

  hear(node: string): void {
    this.silentSince.delete(node)
  }

  /** The live instances, of one service or of all, by ordinal. */
  live(service?: string): Instance[] {
    return [...this.state.instances.values()]
      .filter((instance) => isLive(instance) && (service === undefined || instance.owner.name === service))
      .sort((a, b) => a.ordinal - b.ordinal)
  }

  start({ id, generation, nodeId }: Instance, ready = true): Outcome {
    const whereabouts = { ip: "172.17.0.2", endpoints: [] }
    return this.send(`node:${nodeId}`, ReportInstance.make({ id, generation, whereabouts, ready }))
  }

  end(
    { id, generation, nodeId }: Instance,
    ending: Ending = { status: "Failed", reason: "Exited", exitCode: 1 },
  ): Outcome {
    return this.send(`node:${nodeId}`, ReportInstance.make({ id, generation, ending }))
  }

  /** The instances that a node which can be heard has yet to start or stop. */
  chores(): Instance[] {
    return this.live().filter(
      ({ nodeId, ready, stopRequested }) =>
        nodeId !== undefined && !this.silentSince.has(nodeId) && (stopRequested || !ready),
    )
  }

  /** Does one chore as a faultless node would. */
  obey(instance: Instance): void {
    if (instance.stopRequested) this.end(instance, { status: "Stopped" })
    else this.start(instance)
  }

  converge(): void {
    for (let [next] = this.chores(); next; [next] = this.chores()) this.obey(next)
  }
}
