import { Compass } from "lucide"
import type { VNode } from "preact"
import type { Plural } from "../../../domain/kinds.ts"
import { href, targetAt } from "../data/place.ts"
import { Empty } from "../parts/states.tsx"
import { alertPages } from "./alerts.tsx"
import { appPages, appSpecPages } from "./apps.tsx"
import { Audit } from "./audit.tsx"
import { instancePages } from "./instances.tsx"
import { jobPages, jobRunPages } from "./jobs.tsx"
import { Detail, type KindPages, List } from "./kind.tsx"
import { Logs } from "./logs.tsx"
import { Network } from "./network.tsx"
import { nodePages } from "./nodes.tsx"
import { Overview } from "./overview.tsx"
import { releasePages } from "./releases.tsx"
import { servicePages } from "./services.tsx"
import { volumePages } from "./volumes.tsx"

const PAGES = new Map([
  ["", Overview],
  ["network", Network],
  ["logs", Logs],
  ["audit", Audit],
])

/** Every other kind has the plain list and detail pages. */
const TAILORED: { readonly [Kind in Plural]?: KindPages<Kind> } = {
  services: servicePages,
  instances: instancePages,
  releases: releasePages,
  jobs: jobPages,
  jobruns: jobRunPages,
  nodes: nodePages,
  volumes: volumePages,
  alertrules: alertPages,
  apps: appPages,
  appspecs: appSpecPages,
}

export function pageAt(path: readonly string[]): VNode {
  const Own = PAGES.get(path.join("/"))
  if (Own) return <Own />
  const { plural, resource } = targetAt(path)
  if (!plural)
    return (
      <Empty icon={Compass} title="There is no such page">
        <a href={href("")}>Go to the overview</a>
      </Empty>
    )
  const pages = (TAILORED[plural] ?? {}) as KindPages<Plural>
  return resource ? (
    <Detail plural={plural} resource={resource} pages={pages} />
  ) : (
    <List plural={plural} pages={pages} />
  )
}
