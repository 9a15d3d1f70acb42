import { joinTokens, policies, serviceAccounts, tokens, users } from "./access/model.ts"
import { appSpecs } from "./app/model.ts"
import { archives } from "./archive/model.ts"
import { cluster } from "./cluster/model.ts"
import { configmaps, configVersions, secrets } from "./config/model.ts"
import type { Moment } from "./core/envelope.ts"
import { functionReviews, functionRuns, functions } from "./function/model.ts"
import { acmeAccounts, certificates, gateways, routes } from "./ingress/model.ts"
import { instances } from "./instance/model.ts"
import { jobRuns, jobs } from "./job/model.ts"
import { keyring } from "./keyring/model.ts"
import { namespaces } from "./namespace/model.ts"
import { freeAddresses, freeVips, network, subnets, vips } from "./network/model.ts"
import { nodes } from "./node/model.ts"
import { alertRules, channels, savedViews } from "./observe/model.ts"
import { packages } from "./package/model.ts"
import { receipts, sessions } from "./receipt/model.ts"
import { registries } from "./registry/model.ts"
import { ownerships, releases, renderings } from "./release/model.ts"
import { secretsengines } from "./rotation/model.ts"
import { services } from "./service/model.ts"
import { checkpoints, stacks } from "./stack/model.ts"
import { storageClasses } from "./volume/class-model.ts"
import { discards, volumes } from "./volume/model.ts"
import { snapshots } from "./volume/snapshot-model.ts"

const emptyTables = {
  cluster,
  policies,
  users,
  serviceAccounts,
  tokens,
  joinTokens,
  namespaces,
  nodes,
  alertRules,
  channels,
  savedViews,
  secrets,
  configmaps,
  configVersions,
  secretsengines,
  functions,
  functionRuns,
  functionReviews,
  keyring,
  registries,
  packages,
  storageClasses,
  volumes,
  discards,
  snapshots,
  archives,
  releases,
  renderings,
  ownerships,
  appSpecs,
  services,
  jobs,
  jobRuns,
  stacks,
  checkpoints,
  instances,
  gateways,
  routes,
  certificates,
  acmeAccounts,
  network,
  vips,
  freeVips,
  subnets,
  freeAddresses,
  receipts,
  sessions,
}

export type Tables = Readonly<typeof emptyTables>
export type TableName = keyof Tables
export type RowOf<Name extends TableName> = Parameters<Tables[Name]["keyOf"]>[0]

/** The whole cluster after the entry at `index`. */
export interface State extends Tables, Moment {}

export const TABLE_NAMES = Object.keys(emptyTables) as readonly TableName[]

export const initialState: State = { index: 0, time: 0, ...emptyTables }

/** For a long replay that nothing else waits on: only the indexes that reducers read are kept up along the way. */
export const withDeferredIndexes = (state: State): State => ({
  ...state,
  ...Object.fromEntries(TABLE_NAMES.map((name) => [name, state[name].deferred()])),
})

/** One row, before and after the entry at `index`. */
export type Change<Name extends TableName = TableName> = {
  [Kind in Name]: {
    readonly kind: Kind
    readonly id: string
    readonly index: number
    readonly before: RowOf<Kind> | undefined
    readonly after: RowOf<Kind> | undefined
  }
}[Name]

/** The row as it is, or as it last was. */
export const rowOf = <Row>(change: { readonly before: Row | undefined; readonly after: Row | undefined }): Row =>
  (change.after ?? change.before) as Row

/** Every row as a change from nothing: what a snapshot holds, and what a new leader plans from. */
export function* everyRow(state: State, kinds: readonly TableName[] = TABLE_NAMES): Generator<Change> {
  for (const kind of kinds) {
    const table: { values(): Iterable<unknown>; keyOf(row: unknown): string } = state[kind]
    for (const after of table.values())
      yield { kind, id: table.keyOf(after), index: state.index, before: undefined, after } as Change
  }
}
