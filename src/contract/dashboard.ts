import { parseDuration } from "../../domain/core/duration.ts"

/** The `ui` section of a runefile. */
export interface UiSection {
  readonly enabled?: boolean
  readonly path?: string
  readonly handoff_enabled?: boolean
  readonly handoff_ttl?: string
}

export interface DashboardSettings {
  readonly path: string
  /** Whether this server gives out and takes the codes of `rune ui`. */
  readonly takesCodes: boolean
  readonly codeLifetimeSeconds: number
}

export function dashboardIn(section: UiSection = {}): DashboardSettings | undefined {
  const { enabled = true, path = "/ui", handoff_enabled: takesCodes = true, handoff_ttl = "2m" } = section
  const codeLifetimeSeconds = Math.ceil((parseDuration(handoff_ttl) ?? 0) / 1000)
  return enabled ? { path, takesCodes, codeLifetimeSeconds } : undefined
}

/** In the fragment of a link, which a browser sends to no server or proxy. */
export const CODE_MARK = "#code="
