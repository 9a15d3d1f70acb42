import type { ConfigmapSpec, SecretSpec } from "../config/model.ts"
import { parseBytes, parseCpu } from "../core/quantity.ts"
import type { Resources } from "../instance/resources-spec.ts"
import type { Task } from "../instance/task-spec.ts"
import type { Manifest, ReleaseSource } from "../release/model.ts"
import type { ServiceSpec } from "../service/model.ts"
import type { VolumeMount } from "../volume/mount-spec.ts"
import { ACTION_ID, type AppSpec, type AppTask, BOOT_TASK, labelOf, taskOf } from "./app-spec.ts"
import { generatorOf } from "./field-spec.ts"
import { filesOf, type Installation, SHARED_KEYS } from "./files.ts"
import { GENERATED_LABEL, secretOfApp, versionOf } from "./model.ts"
import { bindVariables } from "./shell.ts"
import type { Sizes } from "./size-spec.ts"

const HOME = "/home/action"
const AGENT = `${HOME}/.innerstack`

const DEFAULT_VOLUME = "1Gi"
/** As in InnerStack, a node takes limits of up to three times its cores. */
const CPU_OVERCOMMIT = 3

export interface Deployment extends Installation {
  readonly sizes: Sizes
  readonly isStopped?: boolean
}

export interface CompiledApp {
  readonly source: ReleaseSource
  readonly manifest: Manifest
  readonly resources: {
    readonly configmaps: readonly ConfigmapSpec[]
    readonly secrets: readonly SecretSpec[]
    readonly services: readonly ServiceSpec[]
  }
}

/** A start-up task runs in a subshell, so that its end is noted whatever it does. */
export function scriptOf(task: AppTask, agent = AGENT): string {
  const { lookups, body } = bindVariables(task.script, task.working_dir || agent.replace(/\/[^/]*$/, ""))
  const watched = task.on_startup ? [`app_begin ${labelOf(task.name)}`, "(", body, ")"] : [body]
  return [`app_home=${agent}`, '. "$app_home/lib/task.sh"', ...lookups, ...watched].join("\n")
}

/** A start-up task that nothing waits for may be the daemon, and never end. ready.sh judges those. */
function tasksOf({ tasks = [] }: AppSpec): Task[] {
  const awaited = new Set(tasks.flatMap((task) => (task.on_startup ? (task.depends_on ?? []) : [])).map(labelOf))
  const own = tasks.map((written): Task => {
    const task = taskOf(written)
    const dependsOn = [BOOT_TASK, ...(task.dependsOn ?? [])]
    return {
      ...task,
      script: scriptOf(written),
      dependsOn,
      ...(task.onStartup && { required: awaited.has(task.name) }),
    }
  })
  return [{ name: BOOT_TASK, command: "sh", args: [`${AGENT}/lib/boot.sh`], onStartup: true }, ...own]
}

/** The two folders that persist share the size. */
function volumesOf({ volume = DEFAULT_VOLUME }: Sizes): VolumeMount[] {
  const size = `${Math.ceil((parseBytes(volume) ?? 0) / 2 ** 21)}Mi`
  return Object.entries({ opt: "/opt", home: HOME }).map(([name, mountPath]) => ({
    name,
    mountPath,
    claimTemplate: { size, accessMode: "ReadWriteOnce" },
    fsUser: ACTION_ID,
    fsGroup: ACTION_ID,
    fsMode: "0755",
  }))
}

const resourcesOf = ({ cpu, memory }: Sizes): Resources => ({
  ...(cpu && { cpu: { request: `${Math.ceil((parseCpu(cpu) ?? 0) / CPU_OVERCOMMIT)}m`, limit: cpu } }),
  ...(memory && { memory: { request: memory, limit: memory } }),
})

function serviceOf(deployment: Deployment, configmapName: string): ServiceSpec {
  const { namespace, name, edition, bindings, sizes } = deployment
  const { image, service_ports: ports = [], packages, tasks = [] } = edition.spec
  const starting = tasks.filter((task) => task.on_startup).map((task) => labelOf(task.name))
  const check = ["sh", `${AGENT}/lib/ready.sh`, String(ports[0]?.port ?? 0), BOOT_TASK, ...starting]
  const pace = { initialDelaySeconds: 0, intervalSeconds: 10, timeoutSeconds: 10, failureThreshold: 3 }
  return {
    namespace,
    name,
    scale: deployment.isStopped ? 0 : deployment.replicas,
    image,
    command: "sh",
    args: [`${AGENT}/lib/init.sh`],
    user: "0:0",
    env: { APP_NAME: name, HOME },
    ports: ports.map((one) => ({ name: labelOf(one.name), port: one.port, protocol: "tcp" })),
    resources: resourcesOf(sizes),
    volumes: volumesOf(sizes),
    tmpfs: [AGENT],
    ...(packages && { packages }),
    configmapMounts: [
      { name: "lib", mountPath: `${AGENT}/lib`, configmapName },
      { name: "inagent", mountPath: `${AGENT}/inagent`, configmapName, key: "inagent.sh", fsMode: "0555" },
    ],
    secretMounts: [
      { name: "self", mountPath: `${AGENT}/self`, secretName: secretOfApp(deployment).name },
      ...bindings.map(({ spec, app }, at) => ({
        name: `dependency-${at}`,
        mountPath: `${AGENT}/deps/${spec}`,
        secretName: secretOfApp({ namespace, name: app }).name,
        items: SHARED_KEYS.map((key) => ({ key, path: key })),
      })),
    ],
    dependencies: bindings.map(({ app }) => app),
    tasks: tasksOf(edition.spec),
    health: { readiness: { type: "exec", command: check, successThreshold: 1, ...pace } },
  }
}

const base64Of = (text: string): string =>
  btoa(Array.from(new TextEncoder().encode(text), (byte) => String.fromCharCode(byte)).join(""))

/** An app as a release. Values go in as base64, so that none is read as a reference to another secret. */
export function compileApp(deployment: Deployment, scripts: Readonly<Record<string, string>>): CompiledApp {
  const { namespace, name, edition, sizes, bindings } = deployment
  const { spec } = edition
  const agent = { namespace, name: `${name}-agent`, data: scripts }
  const generates = spec.configs?.some((field) => [field, ...(field.items ?? [])].some(generatorOf))
  const secret: SecretSpec = {
    ...secretOfApp(deployment),
    type: "static",
    ...(generates && { labels: { [GENERATED_LABEL]: name } }),
    dataBase64: Object.fromEntries(Object.entries(filesOf(deployment)).map(([key, text]) => [key, base64Of(text)])),
  }
  return {
    source: { type: "app", location: spec.name },
    manifest: {
      name: spec.name,
      version: versionOf(edition),
      ...(spec.description && { description: spec.description }),
      app: { version: edition.version, sizes, bindings },
    },
    resources: { configmaps: [agent], secrets: [secret], services: [serviceOf(deployment, agent.name)] },
  }
}
