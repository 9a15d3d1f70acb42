import { randomUUID } from "node:crypto"
import type { Feature } from "../../../domain/instance/needs-spec.ts"
import type { Template } from "../../../domain/instance/template.ts"
import { systemTime } from "../../ports/time.ts"
import type { Bind, Lacks } from "../runtime.ts"
import { Cgroup } from "./cgroups.ts"
import { runOnce } from "./once.ts"
import { sandboxOf } from "./sandbox.ts"
import { runTool, tool } from "./tools.ts"

const TRIAL_TIMEOUT_MS = 60_000
const AS_ROOT = "run rune as root on Linux, with util-linux and coreutils"

export interface Abilities {
  readonly lacks: Lacks
  /** A process can have a parent that keeps its exit code. */
  readonly hasWitness: boolean
}

type Security = NonNullable<Template["process"]>["securityContext"]

const holds = (trial: () => Promise<unknown>): Promise<boolean> => trial().then(Boolean, () => false)

async function canLimit(): Promise<boolean> {
  const cgroup = new Cgroup(`trial-${randomUUID()}`)
  try {
    cgroup.create({ cpuQuotaMicros: 1_000, memoryLimit: 2 ** 30 })
    return true
  } finally {
    await cgroup.remove(systemTime)
  }
}

/** Finds out what this node can enforce by trying it, since a program's presence says nothing of the right to use it. */
export async function tryFeatures(scratch: string): Promise<Abilities> {
  const works = (securityContext: Security, binds: readonly Bind[] = [], more = {}): Promise<boolean> =>
    holds(async () => {
      const sandbox = await sandboxOf({ process: { command: "true", securityContext } }, { binds, scratch })
      const program = { argv: [tool("true")], cwd: "/", env: { TRIAL: "1" } } as const
      return (await runOnce({ program, sandbox, ...more }, TRIAL_TIMEOUT_MS)) === 0
    })
  const [hasWitness, isRoot, canMount, canUlimit, hasCgroups, canFilter] = await Promise.all([
    works({}, [], { statusFile: "/dev/null" }),
    works({ user: "65534", capabilities: ["NET_BIND_SERVICE"] }),
    works({}, [{ source: scratch, target: scratch }]),
    holds(() => runTool("prlimit", ["--nofile"])),
    holds(canLimit),
    works({ deniedSyscalls: ["reboot"] }),
  ])
  const noNamespace = `it cannot make a mount namespace: ${AS_ROOT}, or allow user namespaces`
  const causes: Partial<Record<Feature, string | false>> = {
    processAccount: !isRoot && `it cannot change a process's user: ${AS_ROOT}`,
    processCapabilities: !isRoot && `it cannot grant capabilities: ${AS_ROOT}`,
    processLimits: !(hasCgroups && hasWitness) && `it cannot make cgroups for memory and CPU: ${AS_ROOT}`,
    processUlimits: !(canUlimit && hasWitness) && "it cannot set ulimits: install util-linux and coreutils",
    processMounts: !canMount && noNamespace,
    processReadOnly: !canMount && noNamespace,
    processSyscalls:
      !canFilter && "it cannot filter system calls: install util-linux 2.41 or later, and scmp_sys_resolver",
  }
  return { hasWitness, lacks: Object.fromEntries(Object.entries(causes).filter(([, cause]) => cause)) }
}
