import type { Plural, ViewOf } from "../../domain/kinds.ts"
import { hostPort } from "../contract/host-port.ts"
import { spanOf } from "./stages.ts"

/** An age is counted up to `now`, which is the present unless a past state is shown. */
export type Column<Row> = readonly [heading: string, cell: (row: Row, now?: number) => string | number | undefined]

const UNITS = [
  ["d", 86_400],
  ["h", 3_600],
  ["m", 60],
] as const

export function age({ createdAt }: { readonly createdAt: string }, now = Date.now()): string {
  const seconds = Math.max(0, (now - Date.parse(createdAt)) / 1000)
  const [unit, size] = UNITS.find(([, size]) => seconds >= 2 * size) ?? ["s", 1]
  return `${Math.floor(seconds / size)}${unit}`
}

export function sizeOf(bytes: number): string {
  const power = Math.min(4, Math.floor(Math.log2(Math.max(1, bytes)) / 10))
  return `${Number((bytes / 1024 ** power).toFixed(1))}${["", "Ki", "Mi", "Gi", "Ti"][power]}`
}

export const reasonOf = (view: { readonly statusReason?: string; readonly statusMessage?: string }): string =>
  [view.statusReason, view.statusMessage].filter(Boolean).join(": ")

export const NAMESPACE_COLUMN: Column<object> = [
  "NAMESPACE",
  (view) => ("namespace" in view ? `${view.namespace}` : ""),
]

const CONFIG_COLUMNS: readonly Column<ViewOf<"secrets" | "configmaps">>[] = [
  ["NAME", ({ name }) => name],
  ["VERSION", ({ version }) => version],
  ["KEYS", ({ dataKeys }) => dataKeys.join(",")],
  ["AGE", age],
]

export const COLUMNS: { readonly [Kind in Plural]: readonly Column<ViewOf<Kind>>[] } = {
  namespaces: [
    ["NAME", ({ name }) => name],
    ["STATUS", ({ metadata }) => (metadata.deletionTimestamp ? "Terminating" : "Active")],
    ["AGE", age],
    ["DESCRIPTION", ({ description }) => description],
  ],
  configmaps: CONFIG_COLUMNS,
  functions: [
    ["NAME", ({ name }) => name],
    ["RUNTIME", ({ spec }) => spec.runtime],
    ["STATUS", ({ status }) => status],
    ["INSTANCES", ({ instances, spec }) => `${instances}/${spec.maxInstances}`],
    ["RUNNING", ({ runs }) => runs.running],
    ["PENDING", ({ runs }) => runs.pending],
    ["AGE", age],
  ],
  stacks: [
    ["NAME", ({ name }) => name],
    ["STATUS", ({ status }) => status],
    ["RESOURCES", ({ resources }) => resources?.length],
    ["DRIFTED", ({ drift }) => drift?.changes.length],
    ["NODE", ({ nodeName }) => nodeName],
    ["AGE", age],
    ["REASON", reasonOf],
  ],
  functionruns: [
    ["NAME", ({ name }) => name],
    ["STATUS", ({ status }) => status],
    ["TOOK", ({ durationMs }) => (durationMs === undefined ? undefined : `${durationMs}ms`)],
    ["BY", ({ invokedBy }) => invokedBy],
    ["AGE", age],
    ["ERROR", ({ error }) => error],
  ],
  secretsengines: [
    ["NAME", ({ name }) => name],
    ["TYPE", ({ type }) => type],
    ["RUNS", (engine) => engine.function ?? engine.path],
    ["AGE", age],
  ],
  secrets: [...CONFIG_COLUMNS, ["ENGINE", ({ engine }) => engine?.name], ["STATUS", ({ status }) => status]],
  packages: [
    ["NAME", ({ name }) => name],
    [
      "STATUS",
      ({ status, upload }) => (upload ? `Uploading (${Math.floor((100 * upload.received) / upload.size)}%)` : status),
    ],
    ["SIZE", ({ size }) => sizeOf(size)],
    ["SHA-256", ({ checksum }) => checksum.slice("sha256:".length).slice(0, 12)],
    ["AGE", age],
    ["DESCRIPTION", ({ description }) => description],
  ],
  registries: [
    ["NAME", ({ name }) => name],
    ["REGISTRY", ({ registry }) => registry],
    ["AUTH", ({ auth }) => auth?.type ?? "anonymous"],
    ["AGE", age],
  ],
  jobs: [
    ["NAME", ({ name }) => name],
    ["STATUS", ({ status }) => status],
    ["SCHEDULE", ({ schedule, timeZone }) => [schedule, timeZone].filter(Boolean).join(" ")],
    ["NEXT", ({ nextRunTime }) => nextRunTime],
    ["LAST", ({ lastRun }) => lastRun && `${lastRun.name} ${lastRun.status}`],
    ["AGE", age],
    ["REASON", reasonOf],
  ],
  jobruns: [
    ["NAME", ({ name }) => name],
    ["STATUS", ({ status }) => status],
    ["TRIGGER", ({ trigger }) => trigger],
    ["SUCCEEDED", ({ counts }) => `${counts.succeeded}/${counts.total}`],
    ["RETRIES", ({ restartCount }) => restartCount],
    ["TOOK", ({ startTime: from, completionTime: to }) => from && to && spanOf(Date.parse(to) - Date.parse(from))],
    ["AGE", age],
    ["REASON", reasonOf],
  ],
  storageclasses: [
    ["NAME", ({ name }) => name],
    ["DRIVER", ({ driver }) => driver],
    ["RECLAIM", ({ reclaimPolicy = "retain" }) => reclaimPolicy],
    ["DEFAULT", (view) => (view.default ? "yes" : "no")],
  ],
  volumes: [
    ["NAME", ({ name }) => name],
    ["STATUS", ({ status }) => status],
    ["CLASS", ({ storageClassName }) => storageClassName],
    ["SIZE", ({ size, driver }) => (driver === "local-host" ? undefined : size)],
    ["ACCESS", ({ accessMode }) => accessMode],
    ["NODE", ({ nodeName }) => nodeName],
    ["CLAIM", ({ boundClaim }) => boundClaim],
    ["AGE", age],
    ["REASON", reasonOf],
  ],
  snapshots: [
    ["NAME", ({ name }) => name],
    ["VOLUME", ({ sourceVolume }) => sourceVolume],
    ["PHASE", ({ phase }) => phase],
    ["SIZE", ({ sizeBytes }) => sizeBytes && sizeOf(sizeBytes)],
    ["SCHEDULED", ({ scheduled }) => (scheduled ? "yes" : "no")],
    ["AGE", age],
    ["REASON", ({ message }) => message],
  ],
  services: [
    ["NAME", ({ name }) => name],
    ["STATUS", ({ status }) => status],
    ["READY", ({ instanceCounts: { ready, desired } }) => `${ready}/${desired}`],
    ["RUNS", ({ image, process }) => image ?? process?.command],
    ["VIP", ({ discovery }) => discovery.vip],
    ["AGE", ({ metadata }, now) => age(metadata, now)],
    ["REASON", reasonOf],
  ],
  gateways: [
    ["NAME", ({ name }) => name],
    ["STATUS", ({ status }) => status],
    ["HOSTNAME", ({ hostname }) => hostname ?? "*"],
    ["PORTS", ({ ports }) => ports.map(({ port, protocol }) => `${port}/${protocol}`).join(",")],
    ["TLS", ({ tls }) => tls?.mode],
    ["ROUTES", ({ routeCount }) => routeCount],
    ["AGE", age],
  ],
  routes: [
    ["NAME", ({ name }) => name],
    ["STATUS", ({ status }) => status],
    ["GATEWAY", ({ gateway }) => gateway],
    ["URLS", ({ ingress }) => ingress.urls.join(",")],
    ["AGE", age],
    ["REASON", ({ statusMessage, ingress }) => statusMessage ?? ingress.warning],
  ],
  instances: [
    ["NAME", ({ name }) => name],
    [
      "SERVICE",
      ({ ownerKind, serviceName }) => (ownerKind === "service" ? serviceName : `${ownerKind}/${serviceName}`),
    ],
    ["STATUS", ({ status }) => status],
    ["READY", ({ ready }) => (ready ? "yes" : "no")],
    ["RESTARTS", ({ metadata }) => metadata.restartCount],
    ["NODE", ({ nodeName }) => nodeName],
    ["ENDPOINTS", ({ endpoints }) => endpoints?.map(({ host, port }) => hostPort(host, port)).join(",")],
    ["AGE", age],
    ["REASON", reasonOf],
  ],
  releases: [
    ["NAME", ({ name }) => name],
    ["REVISION", ({ revision }) => revision],
    ["STATUS", ({ status }) => status],
    ["VERSION", ({ manifest }) => manifest?.version],
    ["RESOURCES", ({ owns }) => owns.length],
    ["SOURCE", ({ source }) => source?.location],
    ["UPDATED", ({ updatedAt }, now) => age({ createdAt: updatedAt }, now)],
  ],
  apps: [
    ["NAME", ({ name }) => name],
    ["SPEC", ({ spec }) => spec],
    ["VERSION", ({ version }) => version],
    ["STATUS", ({ status }) => status],
    ["REPLICAS", ({ replicas }) => replicas],
    ["DEPENDS-ON", ({ depends }) => depends.map(({ app }) => app).join(",")],
    ["USED-BY", ({ usedBy }) => usedBy.join(",")],
    ["AGE", age],
  ],
  appspecs: [
    ["NAME", ({ name }) => name],
    ["VERSION", ({ version }) => version],
    ["IMAGE", ({ image }) => image],
    ["AGE", age],
    ["DESCRIPTION", ({ description }) => description],
  ],
  nodes: [
    ["NAME", ({ name }) => name],
    ["ROLE", ({ role }) => role],
    ["STATUS", ({ status }) => status],
    ["ADDRESS", ({ address }) => address],
    ["INSTANCES", ({ instances }) => instances],
    ["VERSION", ({ version }) => version],
    ["AGE", age],
    ["REASON", reasonOf],
  ],
  channels: [
    ["NAME", ({ name }) => name],
    ["TYPE", ({ type }) => type],
    ["AGE", age],
  ],
  alertrules: [
    ["NAME", ({ name }) => name],
    ["STATE", ({ state, disabled }) => (disabled ? `${state} (disabled)` : state)],
    ["SINCE", ({ since }, now) => age({ createdAt: since }, now)],
    ["CONDITION", ({ op, threshold, window }) => `${op} ${threshold} in ${window}`],
    ["CHANNELS", ({ channels }) => channels.join(",")],
    ["UNDELIVERED", ({ undelivered }) => undelivered.join(",")],
    ["QUERY", ({ logql }) => logql],
  ],
  savedviews: [
    ["NAME", ({ name }) => name],
    ["PINNED", ({ pinned }) => (pinned ? "yes" : "no")],
    ["RANGE", ({ range }) => range],
    ["QUERY", ({ logql }) => logql],
  ],
  policies: [
    ["NAME", ({ name }) => name],
    ["BUILT-IN", ({ builtin }) => (builtin ? "yes" : "no")],
    ["RULES", ({ rules }) => rules.length],
    ["DESCRIPTION", ({ description }) => description],
  ],
  users: [
    ["NAME", ({ name }) => name],
    ["EMAIL", ({ email }) => email],
    ["POLICIES", ({ policies }) => policies.join(",")],
    ["AGE", age],
  ],
  serviceaccounts: [
    ["NAME", ({ name }) => name],
    ["POLICIES", ({ policies }) => policies.join(",")],
    ["AGE", age],
    ["DESCRIPTION", ({ description }) => description],
  ],
  tokens: [
    ["NAME", ({ name }) => name],
    ["KIND", ({ kind }) => kind],
    ["SUBJECT", ({ subjectType, subjectId }) => `${subjectType}:${subjectId}`],
    ["EXPIRES", ({ expiresAt }) => expiresAt ?? "never"],
    ["AGE", ({ issuedAt }, now) => age({ createdAt: issuedAt }, now)],
  ],
  jointokens: [
    ["NAME", ({ name }) => name],
    ["ROLE", ({ role }) => role],
    ["EXPIRES", ({ expiresAt }) => expiresAt],
    ["AGE", age],
  ],
}
