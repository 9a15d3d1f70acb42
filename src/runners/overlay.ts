import type { SubnetRoute } from "../../domain/network/topics.ts"

/** Where a node's instances join the cluster's network. */
export interface Attachment extends SubnetRoute {
  readonly bridge: string
}

/** A running container, as its engine describes it. */
export interface Arrival {
  readonly pid: number
  readonly mac: string
  readonly address: string
}

/** What a runtime needs of a node in kernel mode. Both calls reject while the kernel refuses. */
export interface Overlay {
  /** Resolves once the kernel has all that the node has heard, so no instance runs ahead of its policy. */
  attachment(): Promise<Attachment>
  /** After a container has joined the bridge. Until then nothing that it sends gets through. */
  welcome(arrival: Arrival): Promise<void>
}
