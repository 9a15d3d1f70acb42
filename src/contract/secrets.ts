import { resourcePath } from "./api.ts"

/** POST `{ version? }` for a secret, or GET with `?version=` for a configmap, giving `Values`. */
export const valuesPath = (plural: "secrets" | "configmaps", namespace: string, name: string): string =>
  `${resourcePath(plural, namespace, name)}/${plural === "secrets" ? "reveal" : "data"}`

/** POST `{ host? }`, giving `RegistryCheck`. */
export const registryTestPath = (name: string): string => `${resourcePath("registries", "", name)}/test`

/** POST `NewKey`, giving `Rotation`. */
export const ROTATE_KEY_PATH = "/v1/cluster/key/rotate"

/** One version's values. Those that are not UTF-8 are in `dataBase64`. */
export interface Values {
  readonly namespace: string
  readonly name: string
  readonly version: number
  readonly data: Readonly<Record<string, string>>
  readonly dataBase64?: Readonly<Record<string, string>>
}

export interface RegistryCheck {
  readonly host: string
  readonly ok: boolean
  readonly message: string
}

/** With neither, the server generates a key. */
export interface NewKey {
  readonly key?: string
  readonly passphrase?: string
}

export interface Rotation {
  readonly fingerprint: string
  /** The servers that did not take the key. Each fetches it when it is back. */
  readonly behind: readonly string[]
  /** The server that answered keeps its key outside of its data directory, where the operator must replace it. */
  readonly isExternal: boolean
}
