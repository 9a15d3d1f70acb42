import * as Effect from "effect/Effect"
import * as Result from "effect/Result"
import * as Schema from "effect/Schema"
import type { Tagged } from "../../../domain/decider.ts"
import {
  FailPackageUpload,
  FinishPackageUpload,
  ReceivePackageChunk,
  rightsToPush,
  StartPackageUpload,
  UploadFields,
  uploadOf,
} from "../../../domain/package/decide.ts"
import { chunkSizeOf, idOf } from "../../../domain/package/header-spec.ts"
import { viewPackage } from "../../../domain/package/kind.ts"
import { missingOf, type Package, type Upload } from "../../../domain/package/model.ts"
import type { State } from "../../../domain/state.ts"
import { PACKAGES_PATH, type UploadFinish, type UploadStart, uploadPath } from "../../contract/packages.ts"
import { type Problem, problem } from "../../contract/problem.ts"
import { messageOf } from "../../contract/thrown.ts"
import { Unsound } from "../../contract/unsound.ts"
import { BlobError } from "../../ports/blobs.ts"
import { currentState, stateFor } from "../access.ts"
import { submit } from "../admit.ts"
import { bodyReader, invalidField } from "../input.ts"
import { Pace } from "../packages/pace.ts"
import { Verifier } from "../packages/verifier.ts"
import type { Backend, Call, Route } from "../route.ts"

const Start = Schema.Struct(UploadFields)
const UPLOAD_PATH = uploadPath(":name", ":upload")

const unavailable = ({ message }: BlobError): Problem => problem("NoQuorum", message, { fate: "not-applied" })

const uploadIn = (state: State, { params: { name = "", upload = "" } }: Call): Effect.Effect<Upload, Problem> =>
  Effect.fromResult(Result.mapError(uploadOf(state, name, upload), ({ reason, message }) => problem(reason, message)))

export function packageRoutes(backend: Backend): Route[] {
  const { engine, blobs, time } = backend
  const pace = new Pace(time, () => engine.state().index)
  const verifier = new Verifier(blobs, time, pace)
  const readStart = bodyReader(Start)

  const record = ({ actor }: Call, command: Tagged): Effect.Effect<{ readonly index: number }, Problem> => {
    pace.expectEntry()
    return submit(backend, { actor, command })
  }

  const stateToPush = ({ actor, params: { name = "" } }: Call): Effect.Effect<State, Problem> =>
    stateFor(backend, actor, (state) => rightsToPush(state, { name }), false)

  const rowNow = (name: string): Effect.Effect<Package, Problem> =>
    Effect.flatMap(currentState(backend), ({ packages }) => {
      const row = packages.get(name)
      return row
        ? Effect.succeed(row)
        : Effect.fail(problem("Conflict", `The package "${name}" has just been deleted.`))
    })

  /** Only a fault of the bytes themselves ends the upload. */
  async function refusalOf(name: string, uploadId: string, failure: unknown): Promise<Problem> {
    if (failure instanceof BlobError) return unavailable(failure)
    if (!(failure instanceof Unsound))
      return problem("Internal", `The package "${name}" cannot be verified on this server: ${messageOf(failure)}.`)
    const command = FailPackageUpload.make({ name, uploadId, message: `It ${failure.message}.` })
    await engine.submit({ actor: "system:packages", command })
    return problem("Invalid", `The package "${name}" ${failure.message}.`)
  }

  return [
    {
      method: "POST",
      path: PACKAGES_PATH,
      summary: "Starts or resumes the upload of a package, and says which chunks are missing.",
      body: Start,
      handle: Effect.fnUntraced(function* (call) {
        const start = yield* readStart(call.body)
        const { index } = yield* record(call, StartPackageUpload.make(start))
        const row = yield* rowNow(idOf(start.header))
        const upload = row.stored?.header.release.checksum === start.header.release.checksum ? undefined : row.upload
        const json: UploadStart = {
          package: viewPackage(row),
          upload: upload && { id: upload.id, missing: missingOf(upload) },
        }
        return { index, json }
      }),
    },
    {
      method: "POST",
      path: `${UPLOAD_PATH}/chunks/:index`,
      summary: "Takes one chunk as raw bytes, and answers once a majority of the servers have it.",
      handle: Effect.fnUntraced(function* (call) {
        const { header, chunks, id: uploadId } = yield* uploadIn(yield* stateToPush(call), call)
        const [name, at, { body = new Uint8Array() }] = [idOf(header), Number(call.params.index), call]
        if (!chunks[at]) return yield* Effect.fail(invalidField("index", `must be from 0 to ${chunks.length - 1}`))
        const corrupt = (why: string): Effect.Effect<never, Problem> =>
          Effect.fail(problem("Invalid", `Chunk ${at} of package "${name}" is corrupt: ${why}.`))
        const size = chunkSizeOf(header, at)
        if (body.length !== size) return yield* corrupt(`it has ${body.length} bytes, not ${size}`)
        const put = yield* Effect.promise(() => pace.run(() => blobs.put(body)))
        const { digest } = yield* Effect.fromResult(Result.mapError(put, unavailable))
        if (digest !== chunks[at]) return yield* corrupt(`its SHA-256 is ${digest}, not ${chunks[at]}`)
        const { index } = yield* record(call, ReceivePackageChunk.make({ name, uploadId, index: at }))
        return { index, json: { digest } }
      }),
    },
    {
      method: "POST",
      path: `${UPLOAD_PATH}/finish`,
      summary: "Verifies an upload and makes it the package. It answers 202 while that goes on: call it again.",
      handle: Effect.fnUntraced(function* (call) {
        const { name = "", upload: uploadId = "" } = call.params
        const state = yield* stateToPush(call)
        if (state.packages.get(name)?.stored?.id !== uploadId) {
          const upload = yield* uploadIn(state, call)
          const [gap] = missingOf(upload)
          if (gap !== undefined)
            return yield* Effect.fail(problem("Conflict", `Chunk ${gap} of package "${name}" is missing.`))
          const { bytes, verdict } = yield* Effect.promise(() => verifier.ask(upload))
          if (!verdict) return { status: 202, json: { verifiedBytes: bytes } satisfies UploadFinish }
          if (Result.isFailure(verdict))
            return yield* Effect.fail(yield* Effect.promise(() => refusalOf(name, uploadId, verdict.failure)))
          yield* record(call, FinishPackageUpload.make({ name, uploadId, ...verdict.success }))
        }
        const row = yield* rowNow(name)
        const view = viewPackage(row)
        return { index: row.revision, json: { package: view, verifiedBytes: view.size } satisfies UploadFinish }
      }),
    },
  ]
}
