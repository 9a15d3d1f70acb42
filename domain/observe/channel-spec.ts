import * as Schema from "effect/Schema"
import type { Ref } from "../core/envelope.ts"
import { between, Choice, isNoMark, MapOf, Name, rule, Text, withDefault } from "../core/fields.ts"
import { mapTexts, type Seal, sealParts } from "../keyring/model.ts"

export const TEMPLATE_FIELDS = [
  ...["Rule", "State", "PrevState", "Value", "Threshold", "Op", "Window", "LogQL", "Since", "Description"],
] as const
export type TemplateField = (typeof TEMPLATE_FIELDS)[number]

export const SECRET_REFERENCE = /\$\{secret:([a-z0-9-]{1,63})\/([a-z0-9-]{1,63})\/([\w.-]{1,256})\}/g
export const FIELD_REFERENCE = new RegExp(`\\{\\{ *\\.(${TEMPLATE_FIELDS.join("|")}) *\\}\\}`, "g")

const MAX_TEMPLATE_CHARS = 16_384
const MAX_HEADERS = 32
const OWN_HEADERS = /^(host|content-length|transfer-encoding|connection|keep-alive|upgrade|expect|idempotency-key)$/i

const WithSecrets = Text.check(
  isNoMark,
  Schema.isMaxLength(MAX_TEMPLATE_CHARS, { message: `must be at most ${MAX_TEMPLATE_CHARS} characters` }),
  rule(
    (text: string) => !text.replace(SECRET_REFERENCE, "").includes(`\${secret`),
    `has a reference that is not of the form \${secret:NAMESPACE/NAME/KEY}`,
  ),
)

export function isWebUrl(text: string): boolean {
  const url = URL.canParse(text) ? new URL(text) : undefined
  return url !== undefined && /^https?:$/.test(url.protocol) && url.username + url.password === ""
}

/** One that begins with a secret is checked when it is used. */
const Url = WithSecrets.check(
  rule(
    (text: string) => text.search(SECRET_REFERENCE) === 0 || isWebUrl(text.replace(SECRET_REFERENCE, "1")),
    "must be an http or https URL without a user or password",
  ),
)

const Body = WithSecrets.check(
  rule(
    (text: string) => !text.replace(FIELD_REFERENCE, "").includes("{{"),
    `may have only these between {{ and }}: .${TEMPLATE_FIELDS.join(" .")}`,
  ),
)

const HeaderValue = WithSecrets.check(Schema.isPattern(/^[\t -~]*$/, { message: "must be one line of ASCII" }))

export const ChannelSpec = Schema.Struct({
  name: Name,
  type: withDefault(Choice("webhook", "slack"), "webhook"),
  url: Url,
  headers: Schema.optionalKey(
    MapOf(/^[\w!#$%&'*+.^`|~-]{1,256}$/, "is not a header's name", HeaderValue).check(
      Schema.isMaxProperties(MAX_HEADERS, { message: `must have at most ${MAX_HEADERS} headers` }),
    ),
  ),
  body: Schema.optionalKey(Body),
}).check(
  between(({ headers = {} }, fault) => {
    for (const name of Object.keys(headers)) if (OWN_HEADERS.test(name)) fault("is set by Runelog", "headers", name)
  }),
)
export type ChannelSpec = typeof ChannelSpec.Type

export const secretsOfChannel = ({ url, headers = {}, body = "" }: ChannelSpec): (Ref & { key: string })[] =>
  [url, body, ...Object.values(headers)].flatMap((text) =>
    Array.from(text.matchAll(SECRET_REFERENCE), ([, namespace = "", name = "", key = ""]) => ({
      namespace,
      name,
      key,
    })),
  )

/** All that lies between references, which stay legible for the check of rights, but for `Bearer ` before one. */
const TYPED_IN = /(?<=^|\$\{secret:[^}]{1,400}\})(?!(?:Bearer|Basic) \$\{secret:)(?:(?!\$\{secret:).)+/gs

export const channelContext = (name: string): string[] => ["channel", name]

/** Receivers take their tokens in the URL, in a header or in the body. */
export function sealChannel(spec: ChannelSpec, seal: Seal, stored?: ChannelSpec): ChannelSpec {
  const { name, type, ...request } = spec
  const sealed = mapTexts(request, (text, box) => sealParts(seal, text, TYPED_IN, channelContext(name), box), stored)
  const plain = Object.entries(spec.headers ?? {}).filter(([header]) => /^content-type$/i.test(header))
  return {
    name,
    type,
    ...sealed,
    ...(sealed.headers && { headers: { ...sealed.headers, ...Object.fromEntries(plain) } }),
  }
}
