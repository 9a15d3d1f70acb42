import { mkdir, readFile, rm } from "node:fs/promises"
import { join } from "node:path"
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import * as Schema from "effect/Schema"
import { ulid } from "ulid"
import { messageOf } from "../../contract/thrown.ts"
import { writeAtomically } from "../../ports/files.ts"
import { NodeError } from "../../ports/node-error.ts"
import { Identity } from "./identity.ts"
import { generateKey } from "./keys.ts"

const FORMAT = 1
const IDENTITY_FILE = "identity.json"
const APPLICANT_FILE = "joining.json"

const Applicant = Schema.Struct({ id: Schema.String, key: Schema.String })
type Applicant = typeof Applicant.Type

const formatOf = Schema.decodeUnknownOption(Schema.fromJsonString(Schema.Struct({ format: Schema.Int })))

const onDisk = <A>(verb: string, path: string, act: () => Promise<A>): Effect.Effect<A, NodeError> =>
  Effect.tryPromise({
    try: act,
    catch: (error) =>
      new NodeError({
        message: `Cannot ${verb} ${path}: ${messageOf(error)}. Check the data directory's owner and free space.`,
      }),
  })

const read = Effect.fnUntraced(function* <A>(
  path: string,
  schema: Schema.Codec<A>,
): Effect.fn.Return<A | undefined, NodeError> {
  const text = yield* onDisk("read", path, () =>
    readFile(path, "utf8").catch((error) => (error.code === "ENOENT" ? undefined : Promise.reject(error))),
  )
  if (text === undefined) return undefined
  if (Option.exists(formatOf(text), ({ format }) => format > FORMAT)) {
    return yield* new NodeError({ message: `${path} was written by a newer version of rune. Run that version.` })
  }
  // The decoder's own message could quote a key.
  const content = Schema.decodeUnknownOption(Schema.fromJsonString(schema))(text)
  if (Option.isSome(content)) return content.value
  return yield* new NodeError({
    message: `${path} is damaged. Restore it, or remove this node from the cluster and join with an empty data directory.`,
  })
})

const write = (dataDir: string, file: string, content: object): Effect.Effect<void, NodeError> =>
  onDisk("write", join(dataDir, file), async () => {
    await mkdir(dataDir, { recursive: true, mode: 0o700 })
    await writeAtomically(join(dataDir, file), `${JSON.stringify({ format: FORMAT, ...content }, null, 2)}\n`, 0o600)
  })

/** `undefined` if the node has neither founded nor joined a cluster. */
export const loadIdentity = (dataDir: string): Effect.Effect<Identity | undefined, NodeError> =>
  read(join(dataDir, IDENTITY_FILE), Identity)

export const saveIdentity = Effect.fnUntraced(function* (
  dataDir: string,
  identity: Identity,
): Effect.fn.Return<void, NodeError> {
  // What could not be loaded again must not replace what can.
  if (!Schema.is(Identity)(identity)) {
    return yield* new NodeError({ message: "This node's name, address or ports are not valid. Check its flags." })
  }
  const applicant = join(dataDir, APPLICANT_FILE)
  yield* write(dataDir, IDENTITY_FILE, identity)
  yield* onDisk("remove", applicant, () => rm(applicant, { force: true }))
})

/** The id and key to join with. They are on disk first, so that a repeated join is the same node. */
export const applicantIn = Effect.fnUntraced(function* (dataDir: string): Effect.fn.Return<Applicant, NodeError> {
  const earlier = yield* read(join(dataDir, APPLICANT_FILE), Applicant)
  if (earlier) return earlier
  const applicant = { id: ulid(), key: generateKey() }
  yield* write(dataDir, APPLICANT_FILE, applicant)
  return applicant
})
