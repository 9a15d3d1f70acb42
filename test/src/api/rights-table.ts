/**
 * Who may call each route and send each command. A row is `[who, input?]`, and every route and command needs one.
 * Calls aim at the namespace `shop` and the name `target`. `outsider` has every right, but only in another namespace.
 */
const ADMINS = ["root", "admin"]
const WRITERS = [...ADMINS, "readwrite"]
const DEPLOYERS = [...WRITERS, "cast"]
const OBSERVERS = [...WRITERS, "readonly"]
const READERS = [...DEPLOYERS, "readonly"]
/** The outsider is answered with what is in its own namespace. */
const FILTERED = [...READERS, "outsider"]
const AUDITORS = [...OBSERVERS, "outsider"]
export const EVERYBODY = [...FILTERED, "nobody"]
/** It takes no bearer token, so one makes no difference. */
export const PUBLIC = "public"
/** It needs a token, and then the rights of the command that it carries. */
export const SESSION = "session"
/** Only nodes, planners or a route send it. */
export const INTERNAL = "internal"

const named = { name: "target" }
const ref = { namespace: "shop", ...named }
const service = { ...ref, image: "app:1", scale: 0 }
const job = { ...ref, suspend: true, template: { image: "app:1" } }
const config = { ...ref, data: { key: "value" } }
const code = { ...ref, spec: { runtime: "shell", code: { inline: "true" } } }
const registry = { ...named, registry: "registry.example" }
const policy = { ...named, rules: [] }
const volume = { ...ref, size: "1Gi" }
const storageClass = { ...named, driver: "local" }
const token = { name: "issued", subjectId: "target" }
const secretHash = "a".repeat(64)

/** The routes that follow from a kind. With a spec, it is castable. */
function kind(plural, { list, read = list, write, spec, namespaced }) {
  const collection = namespaced ? `/v1/namespaces/{namespace}/${plural}` : `/v1/${plural}`
  return {
    [`GET ${collection}`]: [read],
    [`GET /v1/${plural}`]: [list],
    [`GET ${collection}/{name}`]: [read],
    [`DELETE ${collection}/{name}`]: [write],
    ...(spec && { [`PUT ${collection}/{name}`]: [write, spec] }),
  }
}

// biome-ignore format: one line a row
export const ROUTES = {
  ...kind("namespaces", { list: FILTERED, read: READERS, write: DEPLOYERS, spec: named }),
  "DELETE /v1/namespaces/{name}": [WRITERS],
  ...kind("services", { list: FILTERED, read: READERS, write: DEPLOYERS, spec: service, namespaced: true }),
  ...kind("jobs", { list: FILTERED, read: READERS, write: DEPLOYERS, spec: job, namespaced: true }),
  ...kind("jobruns", { list: FILTERED, read: READERS, write: DEPLOYERS, namespaced: true }),
  ...kind("instances", { list: FILTERED, read: READERS, write: WRITERS, namespaced: true }),
  ...kind("secrets", { list: FILTERED, read: READERS, write: DEPLOYERS, spec: config, namespaced: true }),
  ...kind("configmaps", { list: FILTERED, read: READERS, write: DEPLOYERS, spec: config, namespaced: true }),
  ...kind("functions", { list: FILTERED, read: READERS, write: DEPLOYERS, spec: code, namespaced: true }),
  ...kind("functionruns", { list: FILTERED, read: READERS, write: WRITERS, namespaced: true }),
  "POST /v1/namespaces/{namespace}/functions/{name}/invoke": [WRITERS],
  "GET /v1/namespaces/{namespace}/functionruns/{name}/result": [WRITERS],
  ...kind("registries", { list: ADMINS, write: ADMINS, spec: registry }),
  ...kind("storageclasses", { list: OBSERVERS, write: ADMINS, spec: storageClass }),
  ...kind("volumes", { list: FILTERED, read: READERS, write: DEPLOYERS, spec: volume, namespaced: true }),
  ...kind("snapshots", { list: FILTERED, read: READERS, write: DEPLOYERS, namespaced: true }),
  "GET /v1/usage/volumes": [FILTERED],
  ...kind("nodes", { list: OBSERVERS, write: ADMINS }),
  ...kind("policies", { list: ADMINS, write: ADMINS, spec: policy }),
  ...kind("users", { list: ADMINS, write: ADMINS, spec: named }),
  ...kind("serviceaccounts", { list: ADMINS, write: ADMINS, spec: named }),
  ...kind("tokens", { list: ADMINS, write: ADMINS }),
  ...kind("jointokens", { list: ADMINS, write: ADMINS }),
  "GET /v1/namespaces/{namespace}/services/{name}/logs": [READERS],
  "GET /v1/namespaces/{namespace}/instances/{name}/logs": [READERS],
  "GET /v1/namespaces/{namespace}/services/{name}/health": [OBSERVERS],
  "GET /v1/namespaces/{namespace}/jobs/{name}/logs": [READERS],
  "GET /v1/namespaces/{namespace}/jobruns/{name}/logs": [READERS],
  "POST /v1/commands": [EVERYBODY, []],
  "GET /v1/session": [SESSION],
  "GET /v1/usage/instances": [FILTERED],
  "GET /v1/usage/nodes": [OBSERVERS],
  "GET /v1/watch": [FILTERED],
  "GET /v1/log": [AUDITORS],
  "GET /v1/audit": [AUDITORS],
  "GET /v1/events": [AUDITORS],
  "GET /v1/diff": [AUDITORS, { from: "1" }],
  "GET /v1/log/export": [AUDITORS],
  "GET /v1/log/verify": [OBSERVERS],
  "GET /v1/log/{index}": [OBSERVERS],
  "POST /v1/log/{index}/revert": [WRITERS],
  "GET /v1/why": [OBSERVERS, { kind: "service", ...ref }],
  "GET /v1/network": [OBSERVERS],
  "GET /v1/rebalance": [OBSERVERS],
  "GET /v1/cluster": [OBSERVERS],
  "GET /v1/cluster/checkup": [OBSERVERS],
  "GET /v1/cluster/backup": [ADMINS],
  "POST /v1/cluster/key": [ADMINS],
  "POST /v1/cluster/key/rotate": [ADMINS],
  "POST /v1/namespaces/{namespace}/secrets/{name}/reveal": [ADMINS],
  "GET /v1/namespaces/{namespace}/configmaps/{name}/data": [READERS],
  "POST /v1/registries/{name}/test": [ADMINS],
  "POST /v1/cluster/tokens": [ADMINS, { role: "agent" }],
  "POST /v1/cluster/transfer": [ADMINS, { to: "target" }],
  "POST /v1/tokens": [ADMINS, token],
  "GET /v1/auth/whoami": [EVERYBODY],
  "GET /v1/auth/can-i": [EVERYBODY, { verb: "get", resource: "services" }],
  "GET /v1/openapi.json": [EVERYBODY],
  "GET /healthz": [PUBLIC],
  "GET /readyz": [PUBLIC],
  "POST /v1/auth/refresh": [PUBLIC, { refreshToken: "refresh_unknown" }],
  "POST /v1/cluster/join": [PUBLIC],
  "POST /v1/cluster/renew": [PUBLIC],
}

// biome-ignore format: one line a row
export const COMMANDS = {
  Cast: [DEPLOYERS, { services: [service] }],
  ApplyNamespace: [DEPLOYERS, { spec: { name: "shop" } }],
  DeleteNamespace: [WRITERS, { name: "shop", force: true }],
  ApplyService: [DEPLOYERS, { spec: service }],
  ScaleService: [DEPLOYERS, { ...ref, scale: 1 }],
  RestartService: [DEPLOYERS, ref],
  DeleteService: [DEPLOYERS, ref],
  ApplyJob: [DEPLOYERS, { spec: job }],
  SuspendJob: [DEPLOYERS, { ...ref, suspend: true }],
  RunJob: [DEPLOYERS, ref],
  StopJob: [DEPLOYERS, ref],
  DeleteJobRun: [DEPLOYERS, ref],
  DeleteJob: [DEPLOYERS, ref],
  DeleteInstance: [WRITERS, ref],
  StartExec: [WRITERS, { ...ref, exec: {} }],
  StartPortForward: [ADMINS, { ...ref, ports: [80] }],
  MoveInstance: [ADMINS, { ...ref, to: "target" }],
  Rebalance: [ADMINS],
  ApplySecret: [DEPLOYERS, { spec: config }],
  PatchSecret: [DEPLOYERS, config],
  RollbackSecret: [DEPLOYERS, ref],
  DeleteSecret: [DEPLOYERS, ref],
  RevealSecret: [ADMINS, ref],
  ApplyFunction: [DEPLOYERS, { spec: code }],
  DeleteFunction: [DEPLOYERS, ref],
  DeleteFunctionRun: [WRITERS, ref],
  InvokeFunction: [INTERNAL],
  RefreshFunction: [INTERNAL],
  ScheduleFunctionReview: [INTERNAL],
  FinalizeFunction: [INTERNAL],
  StartFunctionRun: [INTERNAL],
  EndFunctionRun: [INTERNAL],
  AbandonFunctionRuns: [INTERNAL],
  ForgetFunctionRuns: [INTERNAL],
  ApplyStorageClass: [ADMINS, { spec: storageClass }],
  DeleteStorageClass: [ADMINS, named],
  ApplyVolume: [DEPLOYERS, { spec: volume }],
  DeleteVolume: [DEPLOYERS, ref],
  DetachVolume: [DEPLOYERS, ref],
  RetryVolume: [DEPLOYERS, ref],
  MoveVolume: [DEPLOYERS, ref],
  CancelVolumeMove: [DEPLOYERS, ref],
  EvacuateVolumes: [ADMINS, named],
  CreateSnapshot: [DEPLOYERS, { ...ref, sourceVolume: "target" }],
  DeleteSnapshot: [DEPLOYERS, ref],
  RestoreVolume: [DEPLOYERS, { ...ref, snapshot: "target" }],
  FinalizeVolume: [INTERNAL],
  ReclaimVolume: [INTERNAL],
  ReportVolume: [INTERNAL],
  ReportDiscard: [INTERNAL],
  ForgetDiscard: [INTERNAL],
  TakeScheduledSnapshot: [INTERNAL],
  ReportSnapshot: [INTERNAL],
  AbandonSnapshot: [INTERNAL],
  ExpireSnapshot: [INTERNAL],
  AbandonVolumeMove: [INTERNAL],
  AdvanceVolumeMove: [INTERNAL],
  ReportVolumeMove: [INTERNAL],
  ApplyRegistry: [ADMINS, { spec: registry }],
  DeleteRegistry: [ADMINS, named],
  RequestKeyRotation: [ADMINS],
  RotateKey: [INTERNAL],
  ApplyConfigmap: [DEPLOYERS, { spec: config }],
  PatchConfigmap: [DEPLOYERS, config],
  RollbackConfigmap: [DEPLOYERS, ref],
  DeleteConfigmap: [DEPLOYERS, ref],
  SetNodeAvailability: [ADMINS, { ...named, availability: "Open" }],
  LabelNode: [ADMINS, { ...named, set: { zone: "a" } }],
  SetNodeVoting: [ADMINS, { ...named, voting: false }],
  RemoveNode: [ADMINS, named],
  ConfirmEpoch: [ADMINS],
  Disclose: [ADMINS, { what: "key" }],
  RequestHandOver: [ADMINS],
  ApplyPolicy: [ADMINS, { spec: policy }],
  DeletePolicy: [ADMINS, named],
  ApplyUser: [ADMINS, { spec: named }],
  DeleteUser: [ADMINS, named],
  ApplyServiceAccount: [ADMINS, { spec: named }],
  CreateServiceAccount: [ADMINS, { name: "ci", permissions: "read", namespace: "other" }],
  DeleteServiceAccount: [ADMINS, named],
  IssueToken: [ADMINS, { ...token, secretHash }],
  RevokeToken: [ADMINS, named],
  SignOut: [EVERYBODY],
  IssueJoinToken: [ADMINS, { role: "agent", lifetimeSeconds: 60, secretHash }],
  RevokeJoinToken: [ADMINS, named],
  Revert: [INTERNAL],
  Configure: [INTERNAL],
  ConfigureRegistry: [INTERNAL],
  ConfigureSecret: [INTERNAL],
  ConfigureTokens: [INTERNAL],
  RefreshService: [INTERNAL],
  CompleteRollout: [INTERNAL],
  FailRollout: [INTERNAL],
  ResumeRollout: [INTERNAL],
  TimeOutDependencies: [INTERNAL],
  AdvanceScaling: [INTERNAL],
  FoundCluster: [INTERNAL],
  StartEpoch: [INTERNAL],
  IssueAdminToken: [INTERNAL],
  RotateToken: [INTERNAL],
  FinalizeNamespace: [INTERNAL],
  JoinNode: [INTERNAL],
  RenewNode: [INTERNAL],
  DescribeNode: [INTERNAL],
  AnnounceRestart: [INTERNAL],
  JudgeNode: [INTERNAL],
  RaiseDivergenceAlarm: [INTERNAL],
  FinalizeNode: [INTERNAL],
  FinalizeService: [INTERNAL],
  FinalizeJob: [INTERNAL],
  TriggerJob: [INTERNAL],
  AdvanceJobRun: [INTERNAL],
  HaltJobRun: [INTERNAL],
  EndJobRun: [INTERNAL],
  ForgetJobRun: [INTERNAL],
  CreateInstances: [INTERNAL],
  PlaceInstances: [INTERNAL],
  StopInstances: [INTERNAL],
  ForgetInstances: [INTERNAL],
  ReportInstance: [INTERNAL],
}
