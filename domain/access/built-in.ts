import { envelope } from "../core/envelope.ts"
import type { Policy } from "./model.ts"
import { type PolicyRule, RESOURCES, type Verb } from "./policy-spec.ts"

const READ: readonly Verb[] = ["get", "list", "watch"]
const WRITE: readonly Verb[] = ["create", "update", "delete"]

const allow = (verbs: PolicyRule["verbs"], resources: readonly PolicyRule["resource"][]): PolicyRule[] =>
  resources.map((resource) => ({ resource, verbs }))

const { deployed, derived, cluster } = RESOURCES

const builtIn = (name: string, description: string, ...rules: PolicyRule[][]): [string, Policy] => [
  name,
  {
    ...envelope(name, { namespace: "", name }, { index: 0, time: 0 }),
    spec: { name, description, rules: rules.flat() },
  },
]

/** They are code and not rows, so that they take in the kinds of a later version. */
export const BUILT_IN_POLICIES: ReadonlyMap<string, Policy> = new Map([
  builtIn("root", "Everything", allow(["*"], ["*"])),
  builtIn("admin", "Everything", allow(["*"], ["*"])),
  builtIn("readonly", "Read workloads and the cluster", allow(READ, [...deployed, ...derived, ...cluster])),
  builtIn(
    "readwrite",
    "Read, change and enter unprivileged workloads",
    allow(READ, [...deployed, ...derived, ...cluster]),
    allow(WRITE, [...deployed, "instances", "functionruns", "namespaces"]),
    allow(WRITE, ["alertrules", "savedviews"]),
    allow(["scale", "exec"], ["services"]),
    allow(["use"], ["secrets"]),
  ),
  builtIn(
    "cast",
    "Deploy and prune unprivileged workloads",
    allow([...READ, ...WRITE], deployed),
    allow(READ, derived),
    allow([...READ, "create", "update"], ["namespaces"]),
    allow(["scale"], ["services"]),
    allow(["use"], ["secrets"]),
  ),
])
