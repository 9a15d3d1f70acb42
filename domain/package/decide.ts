import * as Result from "effect/Result"
import * as Schema from "effect/Schema"
import type { Right } from "../access/model.ts"
import { right } from "../access/rights.ts"
import { Digest } from "../blob/model.ts"
import type { Target } from "../core/envelope.ts"
import { ConditionFields, Natural, Text } from "../core/fields.ts"
import { existing } from "../core/precondition.ts"
import { type Refusal, refuse } from "../core/refusal.ts"
import { same } from "../core/same.ts"
import { accept, type Decision, decider } from "../decider.ts"
import { dueAmong, type Planner } from "../planner.ts"
import type { State } from "../state.ts"
import { chunkCountOf, Header, idOf, PackageId } from "./header-spec.ts"
import { expiryOf, type Package, type Upload } from "./model.ts"
import { usersOfPackage } from "./use.ts"

const MAX_NAMED = 5

type Named = { readonly name: string }

const targetOf = ({ name }: Named): Target => ({ kind: "package", namespace: "", name })

export const rightsToPush = (state: State, { name }: Named): Right[] => [
  right(state.packages.get(name)?.stored ? "update" : "create", "packages"),
]

function unlessUsed(state: State, row: Package | undefined, decision: Decision): Decision {
  const users = row ? usersOfPackage(state, row) : []
  if (users.length === 0) return decision
  const more = users.length > MAX_NAMED ? ` and ${users.length - MAX_NAMED} more` : ""
  return refuse("Conflict", `The package "${row?.name}" is in use by ${users.slice(0, MAX_NAMED).join(", ")}${more}.`)
}

export function uploadOf(state: State, name: string, uploadId: string): Result.Result<Upload, Refusal> {
  const upload = state.packages.get(name)?.upload
  return upload?.id === uploadId
    ? Result.succeed(upload)
    : refuse("Conflict", `The upload of package "${name}" has ended, or another has taken its place. Push it again.`)
}

export const UploadFields = {
  header: Header,
  chunks: Schema.Array(Digest),
  overwrite: Schema.optionalKey(Schema.Boolean),
}

/** For what is stored or under way already, it changes nothing: that is how an upload resumes. */
export const StartPackageUpload = decider("StartPackageUpload", UploadFields, {
  isRouted: true,
  from: (state, { header }) => rightsToPush(state, { name: idOf(header) }),
  target: ({ header }) => targetOf({ name: idOf(header) }),
  decide: (state, { header, chunks, overwrite }, { newId }) => {
    const name = idOf(header)
    const row = state.packages.get(name)
    if (chunks.length !== chunkCountOf(header))
      return refuse("Invalid", `chunks must have ${chunkCountOf(header)} digests, one for each 4 MiB`, "chunks")
    if (row?.stored?.header.release.checksum === header.release.checksum) return accept()
    if (row?.stored && !overwrite)
      return refuse(
        "Conflict",
        `The package "${name}" exists, with other contents. Give this one a new version, or add --overwrite.`,
      )
    const isResumed = same([row?.upload?.header, row?.upload?.chunks], [header, chunks])
    const start = { type: "PackageUploadStarted", name, uploadId: newId(), header, chunks } as const
    return unlessUsed(state, row, isResumed ? accept() : accept(start))
  },
})

const OfUpload = { name: PackageId, uploadId: Text }

export const ReceivePackageChunk = decider(
  "ReceivePackageChunk",
  { ...OfUpload, index: Natural },
  {
    isRouted: true,
    from: rightsToPush,
    target: targetOf,
    decide: (state, { name, uploadId, index }) =>
      Result.flatMap(uploadOf(state, name, uploadId), ({ received }) =>
        received.includes(index) ? accept() : accept({ type: "PackageChunkReceived", name, index }),
      ),
  },
)

/** Once a server has read the whole of it back, and found it sound. */
export const FinishPackageUpload = decider(
  "FinishPackageUpload",
  { ...OfUpload, files: Natural, unpackedSize: Natural },
  {
    isRouted: true,
    from: rightsToPush,
    target: targetOf,
    decide: (state, { name, uploadId, files, unpackedSize }) =>
      Result.flatMap(uploadOf(state, name, uploadId), () =>
        unlessUsed(state, state.packages.get(name), accept({ type: "PackagePushed", name, files, unpackedSize })),
      ),
  },
)

export const FailPackageUpload = decider(
  "FailPackageUpload",
  { ...OfUpload, message: Text },
  {
    from: "system",
    target: targetOf,
    decide: (state, { name, uploadId, message }) =>
      Result.flatMap(uploadOf(state, name, uploadId), () => accept({ type: "PackageUploadFailed", name, message })),
  },
)

export const DeletePackage = decider(
  "DeletePackage",
  { name: PackageId, ...ConditionFields },
  {
    from: () => [right("delete", "packages")],
    target: targetOf,
    decide: (state, { name, ifGeneration }) =>
      Result.flatMap(existing(state.packages.get(name), targetOf({ name }), ifGeneration), (row) =>
        unlessUsed(state, row, accept({ type: "PackageDeleted", name })),
      ),
  },
)

export const packageDeciders = [
  StartPackageUpload,
  ReceivePackageChunk,
  FinishPackageUpload,
  FailPackageUpload,
  DeletePackage,
]

/** Frees the chunks of uploads that nobody has come back to. */
export const packagePlanner: Planner = {
  name: "packages",
  watches: ["packages"],
  plan({ packages }, _, __, now) {
    const { due, wakeAt } = dueAmong(packages.sorted("expiry"), expiryOf, now)
    const intents = due.map(({ name, upload, revision }) => ({
      command: FailPackageUpload.make({ name, uploadId: upload?.id ?? "", message: "Nothing was sent for a day." }),
      cause: revision,
    }))
    return { intents, wakeAt }
  },
}
