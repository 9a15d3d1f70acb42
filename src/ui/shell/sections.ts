import {
  Bell,
  Blocks,
  Boxes,
  CalendarClock,
  Database,
  History,
  type IconNode,
  LayoutDashboard,
  Network,
  Package,
  ScrollText,
  Server,
} from "lucide"
import { PLURALS } from "../data/place.ts"
import { maySomewhere } from "../data/session.ts"
import { titleOfKind } from "../data/words.ts"

export interface Section {
  readonly path: string
  readonly title: string
  readonly icon?: IconNode
  /** After `g`. */
  readonly key?: string
  readonly group: string
}

const MAIN: readonly Section[] = [
  { group: "", path: "", title: "Overview", icon: LayoutDashboard, key: "o" },
  { group: "Workloads", path: "services", title: "Services", icon: Boxes, key: "s" },
  { group: "Workloads", path: "releases", title: "Releases", icon: Package, key: "r" },
  { group: "Workloads", path: "jobs", title: "Jobs", icon: CalendarClock, key: "j" },
  { group: "Workloads", path: "apps", title: "Apps", icon: Blocks, key: "p" },
  { group: "Cluster", path: "nodes", title: "Nodes", icon: Server, key: "n" },
  { group: "Cluster", path: "volumes", title: "Volumes", icon: Database, key: "v" },
  { group: "Cluster", path: "network", title: "Network", icon: Network, key: "w" },
  { group: "Observe", path: "logs", title: "Logs", icon: ScrollText, key: "l" },
  { group: "Observe", path: "alertrules", title: "Alerts", icon: Bell, key: "a" },
  { group: "Observe", path: "audit", title: "Audit trail", icon: History, key: "t" },
]

export const OTHER_KINDS = "Other resources"

const OTHERS: readonly Section[] = PLURALS.filter((plural) => !MAIN.some(({ path }) => path === plural))
  .toSorted()
  .map((plural) => ({ group: OTHER_KINDS, path: plural, title: titleOfKind(plural) }))

/** Those that the user has some right to see. */
export const sections = (): Section[] =>
  [...MAIN, ...OTHERS].filter(
    ({ path }) => !path || maySomewhere(path === "logs" || path === "network" ? "get" : "list", path),
  )
