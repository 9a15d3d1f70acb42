import * as Data from "effect/Data"
import * as Result from "effect/Result"
import * as Schema from "effect/Schema"

export class CredentialError extends Data.TaggedError("CredentialError")<{ readonly message: string }> {}

const KINDS = {
  join: { prefix: "rune-join-", name: "a join token", source: "rune cluster token" },
  api: { prefix: "rune-api-", name: "an API credential", source: "rune admin token create" },
} as const
export type CredentialKind = keyof typeof KINDS

const ServerUrl = Schema.String.check(Schema.makeFilter((url) => /^https?:\/\//.test(url) && URL.canParse(url)))

/** All that a stranger needs to find a cluster, recognise it and prove itself. */
const Credential = Schema.Struct({
  servers: Schema.Array(ServerUrl),
  caFingerprint: Schema.String,
  secret: Schema.String,
})
export type Credential = typeof Credential.Type

const parse = Schema.decodeUnknownResult(Schema.fromJsonString(Credential))

export const encodeCredential = (kind: CredentialKind, { servers, caFingerprint, secret }: Credential): string =>
  KINDS[kind].prefix + Buffer.from(JSON.stringify({ servers, caFingerprint, secret })).toString("base64url")

/** What the text claims to be, or `undefined` for anything else, such as a bare bearer token. */
export const credentialKindOf = (text: string): CredentialKind | undefined =>
  (["join", "api"] as const).find((kind) => text.trim().startsWith(KINDS[kind].prefix))

/** No message repeats the text, which is a secret. */
export const decodeCredential = (
  text: string,
  expected?: CredentialKind,
): Result.Result<Credential & { readonly kind: CredentialKind }, CredentialError> => {
  const kind = credentialKindOf(text)
  const wanted = KINDS[expected ?? kind ?? "api"]
  const refuse = (problem: string): CredentialError =>
    new CredentialError({ message: `${problem}. \`${wanted.source}\` prints one.` })

  if (!kind) return Result.fail(refuse(`This is not ${wanted.name}, which starts with "${wanted.prefix}"`))
  if (KINDS[kind] !== wanted) return Result.fail(refuse(`This is ${KINDS[kind].name}, but ${wanted.name} is needed`))
  return Result.mapBoth(parse(Buffer.from(text.trim().slice(wanted.prefix.length), "base64url").toString()), {
    onSuccess: (credential) => ({ ...credential, kind }),
    onFailure: () => refuse(`This is ${wanted.name}, but truncated or damaged: copy the whole line`),
  })
}
