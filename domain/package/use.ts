import type { BlobHolder } from "../blob/holder.ts"
import { isDeleting, type Ref } from "../core/envelope.ts"
import { titleOf } from "../core/title.ts"
import type { State } from "../state.ts"
import { chunkSizeOf } from "./header-spec.ts"
import { matchesOf } from "./match.ts"
import { type Contents, headerOf, type Package } from "./model.ts"
import { packageKeyOf, pinnedIdsOf } from "./mount-spec.ts"

const titled =
  (kind: string) =>
  ({ namespace, name }: Ref): string =>
    titleOf({ kind, namespace, name })

/** What runs the package or may go back to it, and the jobs whose next run would find no other. */
export function usersOfPackage(state: State, row: Package): string[] {
  if (!row.stored) return []
  const { metadata } = headerOf(row)
  const services = state.services
    .within("uses", packageKeyOf(metadata))
    .filter((service) => !isDeleting(service))
    .filter((service) => [service, service.fallback].some((one) => one && pinnedIdsOf(one.template).includes(row.name)))
  const jobs = state.jobs
    .within("uses", packageKeyOf(metadata))
    .filter((job) => !isDeleting(job))
    .filter(({ spec }) =>
      spec.template.packages
        ?.map((mount) => matchesOf(state, mount))
        .some((matches) => matches.length === 1 && matches[0] === row.stored),
    )
  const owners = [...state.instances.within("package", row.name), ...state.jobRuns.within("package", row.name)].map(
    ({ namespace, owner: { kind, name } }) => titleOf({ kind, namespace, name }),
  )
  return [...new Set([...services.map(titled("service")), ...jobs.map(titled("job")), ...owners])]
}

const blobAt = ({ header, chunks }: Contents, index: number): { digest: string; size: number } => ({
  digest: chunks[index] ?? "",
  size: chunkSizeOf(header, index),
})

export const packageBlobs: BlobHolder<"packages"> = {
  table: "packages",
  blobsOf: ({ stored, upload }) => [
    ...(stored?.chunks.map((_, index) => blobAt(stored, index)) ?? []),
    ...(upload?.received.map((index) => blobAt(upload, index)) ?? []),
  ],
  concerns: ({ instances }, { name }, nodeId) => instances.within("package", name).some((one) => one.nodeId === nodeId),
}
