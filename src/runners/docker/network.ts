import { createHash } from "node:crypto"
import { existsSync } from "node:fs"
import type Docker from "dockerode"
import pLimit from "p-limit"
import type { Attachment } from "../overlay.ts"
import { inTime, tolerate } from "./engine.ts"
import { LABEL, labelsOf, type Proprietor } from "./labels.ts"

/** The engine's network that a node's containers join. */
export interface ContainerNetwork {
  readonly name: string
  /** Whether this node reaches containers by their addresses. Under Docker Desktop or a rootless engine it does not. */
  readonly isAttached: boolean
  ensure(): Promise<Attachment | undefined>
  /** Someone may have removed it. */
  doubt(): void
  release(): Promise<void>
}

/** A cluster's bridge network on one engine. Any of its nodes there may create or remove it at any time. */
export class Network implements ContainerNetwork {
  readonly name: string
  /** Before Docker 25, two nodes that race can both create a network of one name, but never on one interface. */
  private readonly bridge: string
  private readonly inTurn = pLimit(1)
  private isBelievedToExist = false

  constructor(
    private readonly engine: () => Docker,
    private readonly proprietor: Proprietor,
    /** For one of a namespace's own networks, in place of the one that all others share. */
    private readonly segment?: { readonly key: string; readonly internal: boolean },
  ) {
    this.name = `rune-${proprietor.clusterId.toLowerCase()}${segment ? `-${segment.key}` : ""}`
    this.bridge = `br-rune${createHash("sha256").update(this.name).digest("hex").slice(0, 8)}`
  }

  get isAttached(): boolean {
    return existsSync(`/proc/sys/net/ipv4/conf/${this.bridge}`)
  }

  async ensure(): Promise<undefined> {
    await this.inTurn(async () => {
      if (!this.isBelievedToExist && !(await this.find())) await this.create()
      this.isBelievedToExist = true
    })
  }

  doubt(): void {
    this.isBelievedToExist = false
  }

  /** The engine refuses while another node's container is attached, and that node then removes it later. */
  release(): Promise<void> {
    return this.inTurn(async () => {
      this.doubt()
      const found = await this.find()
      if (found)
        await this.engine()
          .getNetwork(found.Id)
          .remove(inTime())
          .catch(tolerate(403, 404, 409))
    })
  }

  private async find(): Promise<Docker.NetworkInspectInfo | undefined> {
    const filters = { label: [`${LABEL.cluster}=${this.proprietor.clusterId}`] }
    const networks = await this.engine().listNetworks({ filters, ...inTime() })
    return networks.find(({ Name }) => Name === this.name)
  }

  private async create(): Promise<void> {
    try {
      await this.engine().createNetwork({
        Name: this.name,
        Driver: "bridge",
        CheckDuplicate: true,
        Internal: this.segment?.internal,
        Labels: { ...labelsOf(this.proprietor), ...(this.segment && { [LABEL.segment]: this.segment.key }) },
        Options: { "com.docker.network.bridge.name": this.bridge },
        ...inTime(),
      })
    } catch (error) {
      if (!(await this.find())) throw error
    }
  }
}
