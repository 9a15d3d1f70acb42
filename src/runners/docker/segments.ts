import type Docker from "dockerode"
import type { Instance } from "../../../domain/instance/model.ts"
import { inTime, tolerate } from "./engine.ts"
import { LABEL, type Proprietor } from "./labels.ts"
import { Network } from "./network.ts"

/** In local mode, each of a template's `networks` is a network of the engine, for as long as it has a container. */
export class Segments {
  private readonly known = new Map<string, Network>()

  constructor(
    private readonly engine: () => Docker,
    private readonly proprietor: Proprietor,
  ) {}

  /** Their names. The first leads outside, if any does, since ports are published through it. */
  async ensure({ namespace, template: { networks = [] } }: Instance): Promise<string[]> {
    const names: string[] = []
    for (const { name, internal = false } of networks.toSorted((a, b) => Number(!!a.internal) - Number(!!b.internal))) {
      const key = `${namespace}.${name}${internal ? ".internal" : ""}`
      const network = this.known.get(key) ?? new Network(this.engine, this.proprietor, { key, internal })
      this.known.set(key, network)
      // Any node of this engine may have pruned it.
      network.doubt()
      await network.ensure()
      names.push(network.name)
    }
    return names
  }

  get wereUsed(): boolean {
    return this.known.size > 0
  }

  /** An engine has addresses for only about thirty networks. A launch that loses its own to this makes it again. */
  async prune(): Promise<void> {
    const filters = { label: [`${LABEL.cluster}=${this.proprietor.clusterId}`, LABEL.segment] }
    await this.engine()
      .pruneNetworks({ filters, ...inTime() })
      .catch(tolerate(409))
  }
}
