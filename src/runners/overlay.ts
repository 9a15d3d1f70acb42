import type { SubnetRoute } from "../../domain/network/topics.ts"

/** Where a node's instances join the cluster's network. */
export interface Attachment extends SubnetRoute {
  readonly bridge: string
}

/** What a runtime needs of a node in kernel mode. Both calls reject while the kernel refuses. */
export interface Overlay {
  /** Resolves once the kernel has all that the node has heard, so no instance runs ahead of its policy. */
  attachment(): Promise<Attachment>
  /** After a container has joined the bridge. */
  welcome(): Promise<void>
}
