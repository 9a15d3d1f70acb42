import * as Schema from "effect/Schema"
import { Labels } from "../../../domain/core/fields.ts"
import { invocationOf, userOf } from "./container.ts"
import { originOf } from "./findings.ts"
import type { Dependency, Service } from "./grammar.ts"
import { slug } from "./names.ts"
import { filled, type Member } from "./project.ts"
import type { Entries } from "./readers.ts"
import type { Sheet } from "./sheet.ts"

/** A job's retries have a number, and Docker's need not. */
const ENDLESS_RETRIES = 1_000
const OWN_LABEL = "rune.io/compose-service"

const POLICIES: Entries<string> = {
  no: "Never",
  none: "Never",
  false: "Never",
  "on-failure": "OnFailure",
  always: "Always",
  "unless-stopped": "Always",
  any: "Always",
}

const NODE_FACTS: Entries<string> = { "node.hostname": "rune.io/node", "node.role": "rune.io/node-role" }
const NODE_ROLES: Entries<string> = { manager: "server", worker: "agent" }

/** The conditions on which other services wait for each one. */
export type Awaited = ReadonlyMap<string, ReadonlySet<Dependency["condition"]>>

export const isJob = ({ key, service }: Member, awaited: Awaited): boolean =>
  service.deploy?.mode === "replicated-job" || Boolean(awaited.get(key)?.has("service_completed_successfully"))

const isDisabled = ({ healthcheck }: Service): boolean =>
  Boolean(healthcheck?.disable) || healthcheck?.test?.[0] === "NONE"

const isChecked = ({ key, service }: Member, awaited: Awaited): boolean =>
  !isDisabled(service) && (service.healthcheck !== undefined || Boolean(awaited.get(key)?.has("service_healthy")))

/** The labels that a resource may have. The container has them all. */
export const resourceLabels = (labels: Entries<string>): Entries<string> =>
  Object.fromEntries(Object.entries(labels).filter(([name, value]) => Schema.is(Labels)({ [name]: value })))

function putRestarts(sheet: Sheet): void {
  const { restart, deploy: { restart_policy: policy } = {} } = sheet.service
  const [word = "", count] = policy ? [policy.condition ?? "any", policy.max_attempts] : (restart || "no").split(":")
  const [restartPolicy, limit] = [Object.hasOwn(POLICIES, word) && POLICIES[word], Number(count ?? 0)]
  const source = policy ? originOf(policy) : sheet.at("restart")
  if (!restartPolicy || Number.isNaN(limit))
    sheet.refuse(source, "must be no, always, on-failure[:N] or unless-stopped")
  else if (sheet.isJob)
    sheet.draft.put("retryPolicy", restartPolicy !== "Never" && { count: limit || ENDLESS_RETRIES }, source)
  else {
    sheet.put("restartPolicy", restartPolicy, source)
    sheet.put("restartLimit", (restartPolicy === "OnFailure" && limit) || undefined, source)
  }
}

function putHealth(sheet: Sheet): void {
  const { test: [form, ...words] = [], interval, timeout, retries, start_period = 0 } = sheet.service.healthcheck ?? {}
  if (form !== undefined && form !== "CMD" && form !== "CMD-SHELL")
    sheet.refuse("healthcheck", "has a test whose list does not start with CMD, CMD-SHELL or NONE")
  const command = form === "CMD-SHELL" ? ["/bin/sh", "-c", ...words] : words
  const [intervalSeconds, timeoutSeconds, failureThreshold] = [
    interval || 30,
    timeout || 30,
    Math.min(retries || 3, 1_000),
  ]
  const probe = form ? { type: "exec", command } : { type: "image" }
  sheet.put("health.readiness", { ...probe, intervalSeconds, timeoutSeconds, failureThreshold }, "healthcheck")
  // When Docker would call it unhealthy. An image's own check may have a start period that is not known here.
  const patience = start_period + failureThreshold * intervalSeconds + timeoutSeconds
  sheet.put("readyTimeoutSeconds", form ? patience : Math.max(patience, 300), "healthcheck")
}

function putHooks(sheet: Sheet): void {
  for (const key of ["post_start", "pre_stop"] as const)
    for (const [at, hook] of sheet.service[key]?.entries() ?? []) {
      const task = {
        name: slug(`${key}-${at + 1}`),
        ...invocationOf(hook.command ?? []),
        [key === "post_start" ? "onStartup" : "onShutdown"]: true,
        dependsOn: at > 0 && [slug(`${key}-${at}`)],
        user: userOf(hook.user),
        workingDir: hook.working_dir,
        maxAttempts: 1,
      }
      if (sheet.isJob) sheet.refuse(key, "is not supported for a service that runs to completion")
      else sheet.add("tasks", task, originOf(hook))
    }
}

function putDependencies(sheet: Sheet, awaited: Awaited): void {
  for (const [key, dependency] of sheet.member.dependencies) {
    const other = sheet.ledger.project.members.get(key) as Member
    const origin = sheet.service.depends_on?.[key] ? originOf(dependency) : sheet.draft.origin
    const wantsHealth = dependency.condition === "service_healthy"
    if (wantsHealth && isDisabled(other.service))
      sheet.refuse(origin, `waits for "${key}", whose healthcheck is disabled`)
    // Without a check it is ready half a second after its start, and only then does its name lead to it.
    const readyWhen = wantsHealth ? "healthy" : isChecked(other, awaited) ? "started" : "ready"
    const target = isJob(other, awaited) ? { job: slug(key) } : { service: slug(key), readyWhen }
    sheet.draft.add("dependencies", { ...target, optional: dependency.required === false && !sheet.isJob }, origin)
  }
}

function nodeLabelOf(written: string): string | undefined {
  return Object.hasOwn(NODE_FACTS, written) ? NODE_FACTS[written] : /^node\.labels\.(.+)$/.exec(written)?.[1]
}

function putPlacement(sheet: Sheet): void {
  const { placement } = sheet.service.deploy ?? {}
  if (!placement) return
  const { constraints = [], preferences = [], max_replicas_per_node: most } = placement
  for (const constraint of constraints) {
    const [subject = "", operator, value = ""] = constraint.split(/(==|!=)/).map((part) => part.trim())
    const [label, origin] = [nodeLabelOf(subject), originOf(placement, "constraints")]
    const term = `${label}${operator === "==" ? "=" : operator}${(subject === "node.role" && NODE_ROLES[value]) || value}`
    if (label && operator) sheet.add("affinity.required", term, origin)
    else sheet.refuse(origin, `tests ${subject}, and only node.labels, node.hostname and node.role are supported`)
  }
  const spread = nodeLabelOf(preferences[0]?.spread ?? "")
  if (preferences.length > (spread ? 1 : 0))
    sheet.refuse(originOf(placement, "preferences"), "is supported only with one spread, over node.labels")
  sheet.put("affinity.spread", spread, originOf(placement, "preferences"))
  const origin = originOf(placement, "max_replicas_per_node")
  if (most === 1) sheet.add("affinity.avoid", `${OWN_LABEL}=${sheet.draft.name}`, origin)
  else if (most) sheet.refuse(origin, "is supported only as 1")
}

/** How many run, where, after what, and for how long. */
export function putLifecycle(sheet: Sheet, awaited: Awaited): void {
  const { service, member, draft } = sheet
  const { deploy = {} } = service
  const [scale, scaleSource] = [
    deploy.replicas ?? service.scale ?? 1,
    deploy.replicas === undefined ? "scale" : "deploy",
  ] as const
  if (scale !== (service.scale ?? scale)) sheet.refuse("scale", "differs from deploy.replicas")
  const own = deploy.placement?.max_replicas_per_node && { [OWN_LABEL]: draft.name }
  draft.put("labels", { ...resourceLabels(member.labels), ...filled(deploy.labels), ...own }, sheet.at("deploy"))
  if (sheet.isJob) {
    draft.put("suspend", scale === 0)
    draft.put("array", scale > 1 && { count: scale }, sheet.at(scaleSource))
    if (deploy.mode === "global")
      sheet.refuse(originOf(deploy, "mode"), "cannot be global for a service that runs to completion")
    if (service.healthcheck && !isDisabled(service))
      sheet.warn("healthcheck", "is not run, since the service runs to completion")
  } else {
    sheet.put("scale", scale, scaleSource)
    sheet.put("mode", deploy.mode === "global" && "global", "deploy")
    sheet.put("updateStrategy", deploy.update_config?.order === "start-first" ? "rolling" : "recreate", "deploy")
    sheet.put("discovery.mode", deploy.endpoint_mode === "dnsrr" && "headless", "deploy")
    if (isChecked(member, awaited)) putHealth(sheet)
  }
  putRestarts(sheet)
  putHooks(sheet)
  putDependencies(sheet, awaited)
  putPlacement(sheet)
}
