import * as Context from "effect/Context"
import * as Result from "effect/Result"

/** How a node proves itself to a registry. */
export type PullAuth =
  | { readonly type: "basic"; readonly username: string; readonly password: string }
  | { readonly type: "token"; readonly token: string }
  /** The node runs `docker-credential-HELPER`. */
  | { readonly type: "helper"; readonly helper: string; readonly region?: string }

export interface VaultFailure {
  /** No server answered, so it is worth asking again. */
  readonly isPassing: boolean
  readonly message: string
}

export interface VolumeSecrets {
  readonly parameters: Readonly<Record<string, string>>
  /** Of the snapshot that the volume is to be made from. */
  readonly seedKey?: Uint8Array
}

export interface ArchiveKey {
  readonly plain: Uint8Array
  readonly sealed: string
}

/** Where an uploaded archive is in the blob store, and what decrypts it. */
export interface OpenedArchive {
  readonly blobDigest: string
  readonly key: Uint8Array
}

type Opened<Value> = Promise<Result.Result<Value, VaultFailure>>

/** The plain text that one of this node's own live instances or volumes needs. Any server answers, with or without quorum. */
export class Vault extends Context.Service<
  Vault,
  {
    /** The secrets among `template.inputs`, under the same keys, as of the entry `since` or later. */
    secretsOf(
      instanceId: string,
      since?: number,
    ): Opened<Readonly<Record<string, Readonly<Record<string, Uint8Array>>>>>
    /** For the instance's image or one of its init steps'. Nothing means an anonymous pull. */
    pullAuthFor(instanceId: string, image: string): Opened<PullAuth | undefined>
    secretsOfVolume(handle: string): Opened<VolumeSecrets>
    /** For one that the instance mounts. */
    archiveFor(instanceId: string, digest: string): Opened<OpenedArchive>
    /** Each is new, and is for one try at a snapshot. */
    newArchiveKey(): Opened<ArchiveKey>
  }
>()("runelog/Vault") {}

/** No server could say, which is no fault of what was asked about. */
export class VaultOutage extends Error {}

export const orThrow = <Value>(opened: Result.Result<Value, VaultFailure>): Value =>
  Result.getOrThrowWith(opened, ({ isPassing, message }) => (isPassing ? new VaultOutage(message) : new Error(message)))
