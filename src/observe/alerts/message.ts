import * as Result from "effect/Result"
import { isoTime, type Ref } from "../../../domain/core/envelope.ts"
import {
  type ChannelSpec,
  FIELD_REFERENCE,
  isWebUrl,
  SECRET_REFERENCE,
  secretsOfChannel,
  type TemplateField,
} from "../../../domain/observe/channel-spec.ts"
import type { Notice } from "../../../domain/observe/model.ts"

export type SecretReader = (reference: Ref & { readonly key: string }) => string | undefined

/** Opens what a channel needs. It gives nothing for what it cannot open. */
export interface Opener {
  readonly secret: SecretReader
  channel(sealed: ChannelSpec): ChannelSpec | undefined
}

export interface Message {
  readonly url: string
  readonly headers: Readonly<Record<string, string>>
  readonly body: string
}

type Escape = (text: string) => string

const SLACK_BODY =
  '{"text":"*{{.Rule}}* is {{.State}}: {{.Value}} lines in {{.Window}} match `{{.LogQL}}`\\n{{.Description}}"}'
const REFERENCES = new RegExp(`${SECRET_REFERENCE.source}|${FIELD_REFERENCE.source}`, "g")

const ENTITIES: Readonly<Record<string, string>> = {
  "&": "&amp;",
  "<": "&lt;",
  ">": "&gt;",
  '"': "&quot;",
  "'": "&#39;",
}
const entitiesFor =
  (signs: RegExp): Escape =>
  (text) =>
    text.replace(signs, (sign) => ENTITIES[sign] ?? sign)

function escapeFor(contentType: string): Escape {
  if (/json/i.test(contentType)) return (text) => JSON.stringify(text).slice(1, -1)
  if (/urlencoded/i.test(contentType)) return encodeURIComponent
  return /xml|html/i.test(contentType) ? entitiesFor(/[&<>"']/g) : String
}

const fieldsOf = ({ rule, state, previous, value, at }: Notice): Record<TemplateField, string | number> => ({
  Rule: rule.name,
  State: state,
  PrevState: previous,
  Value: value,
  Threshold: rule.threshold,
  Op: rule.op,
  Window: rule.window,
  LogQL: rule.logql,
  Since: isoTime(at),
  Description: rule.description ?? "",
})

function defaultBody(notice: Notice): string {
  const fields = Object.entries(fieldsOf(notice))
  const named = fields.map(([name, value]) => [name.replace(/^LogQL|^./, (start) => start.toLowerCase()), value])
  return JSON.stringify({ id: notice.id, ...Object.fromEntries(named) })
}

/** A failure never quotes a secret. */
export function messageFor(channel: ChannelSpec, notice: Notice, read: SecretReader): Result.Result<Message, string> {
  const lacking = secretsOfChannel(channel).find((reference) => read(reference) === undefined)
  if (lacking)
    return Result.fail(`there is no secret ${lacking.namespace}/${lacking.name} with the key "${lacking.key}"`)
  const secret = (_: string, namespace: string, name: string, key: string): string =>
    // One that came from a file often ends in a newline.
    read({ namespace, name, key })?.replace(/\r?\n$/, "") ?? ""

  const url = channel.url.replace(SECRET_REFERENCE, secret)
  if (!isWebUrl(url)) return Result.fail("with its secrets, the URL is not an http or https one without a user")
  const given = Object.entries(channel.headers ?? {}).map(([name, value]): [string, string] => [
    name.toLowerCase(),
    value.replace(SECRET_REFERENCE, secret),
  ])
  const [unfit] = given.find(([, value]) => /[^\t -~]/.test(value)) ?? []
  if (unfit) return Result.fail(`with its secrets, the header ${unfit} is not one line of ASCII`)
  const headers = { "content-type": "application/json", ...Object.fromEntries(given), "idempotency-key": notice.id }

  const isSlack = channel.type === "slack"
  const template = channel.body || (isSlack ? SLACK_BODY : undefined)
  const [fields, escaped] = [fieldsOf(notice), escapeFor(headers["content-type"])]
  // Slack would take <!channel> in a value as markup.
  const shown = isSlack ? entitiesFor(/[&<>]/g) : String
  // One pass, so that nothing in a value is taken for a reference.
  const body = template?.replace(REFERENCES, (found, namespace, name, key, field?: TemplateField) =>
    escaped(field ? shown(`${fields[field]}`) : secret(found, namespace, name, key)),
  )
  return Result.succeed({ url, headers, body: body ?? defaultBody(notice) })
}
