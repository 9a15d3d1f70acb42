import * as Schema from "effect/Schema"
import { Env, EnvSource } from "../config/reference-spec.ts"
import { AbsolutePath, between, Choice, Duration, Name, NonEmptyText, Text, withDefault } from "../core/fields.ts"
import { Resources } from "./resources-spec.ts"
import { SecurityContext } from "./security-spec.ts"

export const ImageReference = Schema.String.check(
  Schema.isPattern(
    /^(?=.{1,512}$)([a-zA-Z0-9.-]+(:\d+)?\/)?[a-z0-9][a-z0-9._/-]*(:\w[\w.-]{0,127})?(@sha256:[a-f0-9]{64})?$/,
    { message: "must be an image reference, such as nginx:1.27 or registry.example.com/team/app:v2" },
  ),
)

const RunIf = Schema.Struct({
  type: withDefault(Choice("freshVolume", "fileMissing", "always"), "freshVolume"),
  path: Schema.optionalKey(AbsolutePath),
  volume: Schema.optionalKey(Name),
}).check(
  between(({ type, path }, fault) => {
    if ((type === "fileMissing") !== (path !== undefined))
      fault("is required when type is fileMissing, and only then", "path")
  }),
)

/** Names some of the service's mounts. Left out, the step has them all. */
const MountFilter = Schema.optionalKey(Schema.Array(Name))

/** Runs to its end before the instance's main command starts. */
export const InitStep = Schema.Struct({
  name: Name,
  image: Schema.optionalKey(ImageReference),
  command: NonEmptyText,
  args: Schema.optionalKey(Schema.Array(Text)),
  env: Schema.optionalKey(Env),
  envFrom: Schema.optionalKey(Schema.Array(EnvSource)),
  volumes: MountFilter,
  secretMounts: MountFilter,
  configmapMounts: MountFilter,
  resources: Schema.optionalKey(Resources),
  runIf: Schema.optionalKey(RunIf),
  timeout: Schema.optionalKey(Duration),
  restartPolicy: withDefault(Choice("OnFailure", "Never"), "OnFailure"),
  securityContext: Schema.optionalKey(SecurityContext),
})
export type InitStep = typeof InitStep.Type
