import type { InstanceHealthStatus } from "../contract/health.ts"
import type { Method } from "./link.ts"

/** The latest probe results that a node holds, for those of the instances that run there. */
export const ReadHealth: Method<{ readonly instanceIds: readonly string[] }, readonly InstanceHealthStatus[]> = {
  name: "health",
  callers: "servers",
}
