import type Docker from "dockerode"
import pLimit from "p-limit"
import { launchFailed } from "../faults.ts"
import type { Attachment, Overlay } from "../overlay.ts"
import { complaintOf, inTime, statusOf } from "./engine.ts"
import { LABEL, labelsOf, type Proprietor } from "./labels.ts"
import type { ContainerNetwork } from "./network.ts"

export const OVERLAY_NETWORK = "runelog"

const OPTION = {
  bridge: "com.docker.network.bridge.name",
  mtu: "com.docker.network.driver.mtu",
  masquerade: "com.docker.network.bridge.enable_ip_masquerade",
  gatewayMode: "com.docker.network.bridge.gateway_mode_ipv4",
}

/** From this version on, Docker drops routed traffic to unpublished ports unless it is told not to. */
const FILTERS_ROUTED_SINCE = 28

/** The engine's network on the node's own bridge. It stays while the node is idle, as the bridge does. */
export class OverlayNetwork implements ContainerNetwork {
  readonly name = OVERLAY_NETWORK
  readonly isAttached = true
  private readonly inTurn = pLimit(1)
  private isBelievedToExist = false

  constructor(
    private readonly engine: () => Docker,
    private readonly version: () => string,
    private readonly proprietor: Proprietor,
    private readonly overlay: Overlay,
  ) {}

  async ensure(): Promise<Attachment> {
    const attachment = await this.overlay.attachment()
    await this.inTurn(async () => {
      if (!this.isBelievedToExist) await this.establish(attachment)
      this.isBelievedToExist = true
    })
    return attachment
  }

  doubt(): void {
    this.isBelievedToExist = false
  }

  async release(): Promise<void> {}

  private async establish(attachment: Attachment): Promise<void> {
    const networks = await this.engine().listNetworks({ filters: { name: [this.name] }, ...inTime() })
    const found = networks.find(({ Name }) => Name === this.name)
    if (found && !found.Labels?.[LABEL.cluster])
      throw launchFailed(`The node's Docker engine has a network named ${this.name} that is not Runelog's. Remove it.`)
    const hasSubnet = found?.IPAM?.Config?.[0]?.Subnet === attachment.cidr
    if (hasSubnet && found?.Options?.[OPTION.mtu] === String(attachment.mtu)) return
    try {
      if (found) await this.engine().getNetwork(found.Id).remove(inTime())
      await this.create(attachment)
    } catch (error) {
      if (statusOf(error) === undefined) throw error
      // Another MTU has to wait until no container uses the network.
      if (hasSubnet && statusOf(error) === 403) return
      throw launchFailed(`Docker cannot make the network ${this.name} for ${attachment.cidr}: ${complaintOf(error)}`)
    }
  }

  private async create({ bridge, cidr, gateway, mtu }: Attachment): Promise<void> {
    await this.engine().createNetwork({
      Name: this.name,
      Driver: "bridge",
      CheckDuplicate: true,
      Labels: labelsOf(this.proprietor),
      IPAM: { Driver: "default", Config: [{ Subnet: cidr, Gateway: gateway }] },
      Options: {
        [OPTION.bridge]: bridge,
        [OPTION.mtu]: String(mtu),
        // Docker would hide a container's address from the other nodes too.
        [OPTION.masquerade]: "false",
        ...(Number.parseInt(this.version(), 10) >= FILTERS_ROUTED_SINCE && { [OPTION.gatewayMode]: "nat-unprotected" }),
      },
      ...inTime(),
    })
  }
}
