import * as Schema from "effect/Schema"
import { between, Choice, MapOf, Port, Seconds, Text, Whole, withDefault } from "../core/fields.ts"

const FIELDS_OF = {
  http: ["port", "host", "path", "scheme", "headers"],
  tcp: ["port", "host"],
  exec: ["command"],
  /** The command of the image's HEALTHCHECK. It passes if there is none. */
  image: ["type"],
} as const

export const Probe = Schema.Struct({
  type: Choice("http", "tcp", "exec", "image"),
  port: Schema.optionalKey(Port),
  host: Schema.optionalKey(
    Schema.String.check(Schema.isPattern(/^[\w.:-]{1,253}$/, { message: "must be a host name or an address" })),
  ),
  path: Schema.optionalKey(
    Schema.String.check(Schema.isPattern(/^\/[!-~]*$/, { message: "must start with / and have no spaces" })),
  ),
  scheme: Schema.optionalKey(Choice("http", "https")),
  headers: Schema.optionalKey(
    MapOf(
      /^[\w!#$%&'*+.^`|~-]+$/,
      "is not a header name",
      Schema.String.check(Schema.isPattern(/^[\t -~]*$/, { message: "must be one line of ASCII" })),
    ),
  ),
  command: Schema.optionalKey(Schema.Array(Text).check(Schema.isMinLength(1, { message: "must not be empty" }))),
  initialDelaySeconds: withDefault(Seconds(), 0),
  intervalSeconds: withDefault(Seconds(1), 10),
  timeoutSeconds: withDefault(Seconds(1), 5),
  failureThreshold: withDefault(Whole(1, 1_000), 3),
  successThreshold: withDefault(Whole(1, 1_000), 1),
}).check(
  between((probe, fault) => {
    const [required, ...optional]: readonly [string, ...string[]] = FIELDS_OF[probe.type]
    if (!(required in probe)) fault(`is required for a probe of type ${probe.type}`, required)
    for (const field of [...FIELDS_OF.http, ...FIELDS_OF.exec])
      if (field in probe && field !== required && !optional.includes(field))
        fault(`is not for a probe of type ${probe.type}`, field)
  }),
)
export type Probe = typeof Probe.Type

export const Health = Schema.Struct({ liveness: Schema.optionalKey(Probe), readiness: Schema.optionalKey(Probe) })
