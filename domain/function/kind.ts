import type { BlobHolder } from "../blob/holder.ts"
import { isDeleting, isoTime, keyOf, optionalTime } from "../core/envelope.ts"
import { isLive } from "../instance/model.ts"
import { type Kind, prefixOf } from "../kind.ts"
import type { State } from "../state.ts"
import { ApplyFunction, DeleteFunction } from "./decide.ts"
import { DeleteFunctionRun } from "./decide-runs.ts"
import { FunctionSpec } from "./function-spec.ts"
import type { FunctionRun, RunStatus, StoredFunction } from "./model.ts"
import { templateOf } from "./workload.ts"

export interface FunctionView extends FunctionSpec {
  readonly id: string
  readonly image?: string
  readonly status: "Cold" | "Warm" | "Terminating"
  readonly instances: number
  readonly runs: { readonly pending: number; readonly running: number }
  readonly createdAt: string
  readonly updatedAt: string
}

function viewFunction(state: State, row: StoredFunction): FunctionView {
  const { id, name, namespace, labels, spec, template } = row
  const live = state.instances.within("owner", id).filter(isLive)
  const count = (status: RunStatus): number => state.functionRuns.count("status", `${id} ${status}`)
  return {
    id,
    name,
    namespace,
    labels,
    spec,
    image: template.image,
    status: isDeleting(row)
      ? "Terminating"
      : live.some(({ whereabouts, stopRequested }) => whereabouts && !stopRequested)
        ? "Warm"
        : "Cold",
    instances: live.length,
    runs: { pending: count("Pending"), running: count("Running") },
    createdAt: isoTime(row.createdAt),
    updatedAt: isoTime(row.updatedAt),
  }
}

export const functionKind: Kind<StoredFunction, FunctionView> = {
  name: "function",
  plural: "functions",
  aliases: ["fn"],
  namespaced: true,
  table: "functions",
  find: (state, ref) => state.functions.get(keyOf(ref)),
  list: (state, namespace, from) => state.functions.values(prefixOf(namespace), from && keyOf(from)),
  view: viewFunction,
  cast: { spec: FunctionSpec, command: ApplyFunction.type },
  deletion: DeleteFunction.type,
  image: {
    digestOf: (state, { template, imageDigest, lastDigest }, { spec }: FunctionSpec) =>
      template.image === templateOf(state, spec).image ? (imageDigest ?? lastDigest) : undefined,
    pin: (_, { namespace, name, imageDigest }, digest) =>
      imageDigest === digest ? [] : [{ type: "FunctionImagePinned", namespace, name, digest }],
  },
}

export interface FunctionRunView {
  readonly id: string
  readonly name: string
  readonly namespace: string
  readonly functionId: string
  readonly functionName: string
  readonly status: RunStatus
  readonly error?: string
  readonly instanceId?: string
  readonly startTime?: string
  readonly endTime?: string
  readonly durationMs?: number
  readonly invokedBy: string
  readonly createdAt: string
}

export const viewRun = (run: FunctionRun): FunctionRunView => ({
  id: run.id,
  name: run.name,
  namespace: run.namespace,
  functionId: run.owner.id,
  functionName: run.owner.name,
  status: run.status,
  error: run.message,
  instanceId: run.instanceId,
  startTime: optionalTime(run.startedAt),
  endTime: optionalTime(run.endedAt),
  durationMs: run.durationMs,
  invokedBy: run.invokedBy,
  createdAt: isoTime(run.createdAt),
})

export const functionRunKind: Kind<FunctionRun, FunctionRunView> = {
  name: "functionrun",
  plural: "functionruns",
  aliases: [],
  namespaced: true,
  table: "functionRuns",
  find: (state, ref) => state.functionRuns.get(keyOf(ref)),
  list: (state, namespace, from) => state.functionRuns.values(prefixOf(namespace), from && keyOf(from)),
  view: (_, run) => viewRun(run),
  deletion: DeleteFunctionRun.type,
}

/** Only servers open them, so no agent reads them as blobs. */
export const functionRunBlobs: BlobHolder<"functionRuns"> = {
  table: "functionRuns",
  blobsOf: ({ input, result }) => [input, result],
}
