import { readFileSync } from "node:fs"
import { dirname } from "node:path"
import { quote } from "shlex"
import type { Template } from "../../../domain/instance/template.ts"
import { capabilityOf, ulimitsOf } from "../limits.ts"
import type { Bind } from "../runtime.ts"
import { type Account, accountOf } from "./account.ts"
import type { Cgroup } from "./cgroups.ts"
import { HOST_RESOLV_CONF } from "./resolver.ts"
import { compileFilter } from "./seccomp.ts"
import { runTool, tool } from "./tools.ts"

/** Where the programs that become the workload find its system call filter. */
export const FILTER_FD = 5

const KERNEL_MOUNTS = /^\/(proc|sys|dev)(\/|$)/

/**
 * How to confine a process. Each program here replaces itself with the next, so the pid stays the same throughout:
 * `outer`, a shell that runs `setup`, `inner`, and then the workload.
 */
export interface Sandbox {
  readonly outer: readonly string[]
  readonly setup: readonly string[]
  readonly inner: readonly string[]
  readonly filter?: Buffer
  readonly account?: Account
  /** Does from outside what can be done so, while the shell waits. */
  restrain(pid: number): Promise<void>
}

export interface Surrounds {
  readonly binds: readonly Bind[]
  /** The one folder that `readOnlyFS` spares. */
  readonly scratch: string
  readonly cgroup?: Cgroup
  /** A file to stand in for the host's resolver settings. */
  readonly resolver?: string
}

export const NO_SANDBOX: Sandbox = { outer: [], setup: [], inner: [], restrain: async () => {} }

const line = (...words: readonly string[]): string => words.map(quote).join(" ")

const isRoot = (): boolean => process.getuid?.() === 0

const writableMounts = (): string[] =>
  readFileSync("/proc/self/mountinfo", "utf8")
    .split("\n")
    .map((entry) => entry.split(" "))
    .filter(([, , , , path = "", options]) => options?.startsWith("rw") && !KERNEL_MOUNTS.test(path))
    .map(([, , , , path = ""]) =>
      path.replace(/\\(\d{3})/g, (_, octal) => String.fromCharCode(Number.parseInt(octal, 8))),
    )

function mountingOf({ binds, scratch }: Surrounds, readOnlyFS: boolean): string[] {
  const mount = (...args: string[]): string => line(tool("mount"), "--no-mtab", ...args)
  // A mount that has gone since it was listed, or that this user cannot reach, cannot be written to either.
  const freeze = (path: string): string =>
    `${mount("-o", "remount,bind,ro", path)} || ! ${line(tool("mountpoint"), "-q", path)}`
  return [
    ...binds.flatMap(({ source, target, isFile, isWritable }) => [
      line(tool("mkdir"), "-p", isFile ? dirname(target) : target),
      ...(isFile ? [`${line("test", "-e", target)} || ${line(tool("touch"), target)}`] : []),
      mount("--bind", source, target),
      ...(isWritable ? [] : [mount("-o", "remount,bind,ro", target)]),
    ]),
    ...(readOnlyFS ? [mount("--bind", scratch, scratch), ...writableMounts().map(freeze)] : []),
  ]
}

/** Without root, a user namespace lends the right to mount, and `privilegesOf` takes it away again. */
const namespaceOf = (...options: readonly string[]): string[] => [
  tool("unshare"),
  ...(isRoot() ? [] : ["--map-current-user", "--keep-caps"]),
  "--mount",
  ...options,
  "--",
]

function privilegesOf(account: Account | undefined, capabilities: readonly string[], hasMounts: boolean): string[] {
  const added = ["-all", ...capabilities.map((name) => `+${capabilityOf(name).toLowerCase()}`)]
  return [
    ...(account
      ? [`--reuid=${account.uid}`, `--regid=${account.gid}`, account.isListed ? "--init-groups" : "--clear-groups"]
      : []),
    ...(capabilities.length > 0 || (hasMounts && !isRoot()) ? [`--inh-caps=${added}`, `--ambient-caps=${added}`] : []),
    // Or root could simply undo the mounts.
    ...(hasMounts && !added.includes("+sys_admin") ? ["--bounding-set=-sys_admin"] : []),
  ]
}

/** Nothing, if the template confines nothing. */
export async function sandboxOf(template: Template, surrounds: Surrounds): Promise<Sandbox | undefined> {
  const security = template.process?.securityContext ?? {}
  const { user, group, readOnlyFS = false, capabilities = [], allowedSyscalls = [], deniedSyscalls = [] } = security
  const account = (user ?? group) === undefined ? undefined : await accountOf(user, group)
  const mounting = mountingOf(surrounds, readOnlyFS)
  const privileges = privilegesOf(account, capabilities, mounting.length > 0)
  const setpriv = privileges.length > 0 ? [tool("setpriv"), ...privileges, "--"] : []
  const hasLists = allowedSyscalls.length + deniedSyscalls.length > 0
  const spelled = (limit: number): string => (limit === -1 ? "unlimited" : String(limit))
  const ulimits = ulimitsOf(template).map(({ name, soft, hard }) => `--${name}=${spelled(soft)}:${spelled(hard)}`)
  const { cgroup, resolver } = surrounds
  if (setpriv.length === 0 && !hasLists && ulimits.length === 0 && !cgroup && !resolver) return undefined
  const resolving = resolver ? [line(tool("mount"), "--no-mtab", "--bind", "-o", "ro", resolver, HOST_RESOLV_CONF)] : []
  return {
    // A process that is not confined goes on seeing what the host mounts.
    outer: mounting.length > 0 ? namespaceOf() : resolver ? namespaceOf("--propagation=slave") : [],
    // The rehearsal makes a refusal a failure to start, with its cause, and not an exit of the workload.
    setup: [...resolving, ...mounting, ...(setpriv.length > 0 ? [line(...setpriv, tool("true"))] : [])],
    inner: setpriv,
    filter: hasLists ? await compileFilter(allowedSyscalls, deniedSyscalls) : undefined,
    account,
    async restrain(pid) {
      cgroup?.admit(pid)
      if (ulimits.length > 0) await runTool("prlimit", [`--pid=${pid}`, ...ulimits])
    },
  }
}
