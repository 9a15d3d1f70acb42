import { CLUSTER } from "../cluster/model.ts"
import { type Resolution, resolveInputs } from "../config/inputs.ts"
import type { Language, Template } from "../instance/template.ts"
import type { NetworkPolicy } from "../network/policy-spec.ts"
import type { State } from "../state.ts"
import { domainNamesOf, type FunctionDefinition, languageOf, peerOf } from "./function-spec.ts"
import type { Addresses } from "./model.ts"

const DEFAULT_IMAGES: Readonly<Record<Language, (version?: string) => string>> = {
  node: (version = "22") => `node:${version}-alpine`,
  python: (version = "3.13") => `python:${version}-alpine`,
  shell: () => "alpine:3",
}

/** The handler runs beside this, which only keeps the container up and collects its orphans. */
const IDLE = "while sleep 86400 & wait; do :; done"

function imageOf({ cluster }: State, { image, runtime }: FunctionDefinition): string {
  const { language, version } = languageOf(runtime)
  const configured = cluster.get(CLUSTER)?.settings?.functionImages?.[`${language}${version ?? ""}`]
  return image ?? configured ?? DEFAULT_IMAGES[language](version)
}

function policyOf({ allow }: NonNullable<FunctionDefinition["networkPolicy"]>, addresses: Addresses): NetworkPolicy {
  const egress = allow.flatMap(({ host, ports }) => {
    const peer = peerOf(host)
    const to = peer ? [peer] : (addresses[host] ?? []).map((address) => ({ cidr: `${address}/32` }))
    return to.length > 0 ? [{ to, ...(ports && { ports }) }] : []
  })
  return { egress }
}

/** A function's instances, but for the code. Names are pinned in them to the addresses that the policy allows. */
export function templateOf(state: State, spec: FunctionDefinition, addresses: Addresses = {}): Template {
  const { env, imagePull = "missing", memoryLimit, cpuLimit, networkPolicy } = spec
  const pinned = domainNamesOf(spec).flatMap((name) => (addresses[name] ?? []).map((address) => `${name}:${address}`))
  return {
    image: imageOf(state, spec),
    imagePull,
    command: "sh",
    args: ["-c", IDLE],
    user: "65534:65534",
    workingDir: "/tmp",
    readOnlyRoot: true,
    tmpfs: ["/tmp"],
    securityContext: { capDrop: ["ALL"] },
    resources: { memory: { request: memoryLimit, limit: memoryLimit }, cpu: { limit: cpuLimit } },
    restartPolicy: "Never",
    stopSignal: "SIGKILL",
    ...(env && { env }),
    ...(networkPolicy && { networkPolicy: policyOf(networkPolicy, addresses) }),
    ...(pinned.length > 0 && { pinnedHosts: pinned }),
  }
}

/** With the code, which the log holds only in the spec, and with the secrets and configmaps as they are now. */
export const completed = (state: State, namespace: string, spec: FunctionDefinition, template: Template): Resolution =>
  resolveInputs(state, namespace, {
    ...template,
    program: {
      language: languageOf(spec.runtime).language,
      code: spec.code.inline,
      ...(spec.handler && { handler: spec.handler }),
    },
  })
