import * as Schema from "effect/Schema"
import { Digest } from "../blob/model.ts"
import { RelativePath } from "../config/reference-spec.ts"
import type { Ref } from "../core/envelope.ts"
import {
  AbsolutePath,
  AccountId,
  between,
  Choice,
  isNoMark,
  MapOf,
  Mode,
  Name,
  rule,
  Text,
  Whole,
  withDefault,
} from "../core/fields.ts"
import { parseBytes } from "../core/quantity.ts"
import { Schedule, TimeZone } from "../core/recurrence.ts"
import { Size } from "../instance/resources-spec.ts"

const optional = Schema.optionalKey

export const AccessMode = Choice("ReadWriteOnce", "ReadOnlyMany", "ReadWriteMany")
export type AccessMode = typeof AccessMode.Type

export const ReclaimPolicy = Choice("retain", "delete")
export type ReclaimPolicy = typeof ReclaimPolicy.Type

export const Parameters = MapOf(
  /^[A-Za-z][\w./-]{0,127}$/,
  "is not a parameter's name: use letters, digits, '.', '_', '-' and '/'",
  Text.check(
    rule(
      (text: string) => !/^\s*(\{\{\s*)?(secret:|rune:\/\/secret\/)/.test(text),
      "cannot refer to a secret: write the credential itself, which is then sealed",
    ),
    isNoMark,
  ),
)
export type Parameters = typeof Parameters.Type

const SnapshotSchedule = Schema.Struct({
  cron: Schedule,
  timeZone: optional(TimeZone),
  retention: withDefault(Whole(1, 1_000), 7),
})

/** What a volume and a claim template have in common. */
export const StorageFields = {
  storageClassName: optional(Name),
  size: Size.check(rule((text: string) => parseBytes(text) !== 0, "must be more than zero")),
  accessMode: withDefault(AccessMode, "ReadWriteOnce"),
  reclaimPolicy: optional(ReclaimPolicy),
  parameters: optional(Parameters),
  snapshotSchedule: optional(SnapshotSchedule),
}

export const HostPath = AbsolutePath.check(
  rule((path: string) => !path.split("/").includes(".."), "must have no .. in it"),
)

const asFolder = (path: string): string => `${path}/`.replace(/\/(\.?\/)+/g, "/")

export const isWithin = (root: string, path: string): boolean => asFolder(path).startsWith(asFolder(root))

const ClaimedName = Schema.String.check(
  rule(
    (text: string) => text.split("/").length <= 2 && text.split("/").every(Schema.is(Name)),
    "must be a volume's name, or NAMESPACE/NAME",
  ),
)

export const VolumeMount = Schema.Struct({
  name: Name,
  mountPath: AbsolutePath,
  readOnly: optional(Schema.Boolean),
  subPath: optional(RelativePath),
  /** An empty volume of the docker driver is not filled from the image. No other ever is. */
  noCopy: optional(Schema.Boolean),
  claim: optional(Schema.Struct({ name: ClaimedName })),
  claimTemplate: optional(Schema.Struct(StorageFields)),
  /** A folder or file of the node. The first instance to be placed pins the others to its node. */
  hostPath: optional(HostPath),
  createHostPath: optional(Schema.Boolean),
  /** Whether later mounts under a `hostPath` show in the container, and the reverse. */
  propagation: optional(Choice("private", "rprivate", "slave", "rslave", "shared", "rshared")),
  /** The files of a tar archive that was uploaded to the namespace, read-only. */
  archive: optional(Digest),
  fsUser: optional(AccountId),
  fsGroup: optional(AccountId),
  fsMode: optional(Mode),
}).check(
  between((mount, fault) => {
    const { claim, claimTemplate, hostPath, archive } = mount
    if ([claim, claimTemplate, hostPath, archive].filter(Boolean).length !== 1)
      fault("must have exactly one of claim, claimTemplate, hostPath and archive")
    for (const key of archive ? ["fsUser", "fsGroup", "fsMode"] : [])
      if (key in mount) fault("cannot be used with an archive", key)
    if (archive && mount.readOnly === false) fault("cannot be false for an archive", "readOnly")
    for (const key of hostPath === undefined ? ["createHostPath", "propagation"] : [])
      if (key in mount) fault("goes with hostPath", key)
  }),
)
export type VolumeMount = typeof VolumeMount.Type

/** As much of an instance as names its volumes. */
export interface Mounter {
  readonly namespace: string
  readonly owner: { readonly name: string }
  readonly ordinal: number
  readonly template: { readonly mode?: string; readonly volumes?: readonly VolumeMount[] }
}

export function claimedBy(name: string, home: string): Ref {
  const [first = "", second] = name.split("/")
  return second === undefined ? { namespace: home, name: first } : { namespace: first, name: second }
}

/** A global service's host path is on every node, so no volume stands for it. Nor does one for an archive. */
export function volumeOf({ namespace, owner, ordinal, template }: Mounter, mount: VolumeMount): Ref | undefined {
  if (mount.claim) return claimedBy(mount.claim.name, namespace)
  if (mount.claimTemplate) return { namespace, name: `${mount.name}-${owner.name}-${ordinal}` }
  return mount.archive || template.mode === "global" ? undefined : { namespace, name: `${mount.name}-${owner.name}` }
}

export const volumeKeysOf = (mounter: Mounter): string[] => [
  ...new Set(
    mounter.template.volumes?.flatMap((mount) => {
      const volume = volumeOf(mounter, mount)
      return volume ? `${volume.namespace}/${volume.name}` : []
    }),
  ),
]

export const hasAny = (parameters: Parameters = {}): boolean => Object.keys(parameters).length > 0

/** A driver's parameters can name any path or device of a node. */
export const mountsHost = ({ hostPath, claimTemplate }: VolumeMount): boolean =>
  hostPath !== undefined || hasAny(claimTemplate?.parameters)
