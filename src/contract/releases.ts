import type { Step } from "../../domain/release/model.ts"
import { resourcePath } from "./api.ts"

/** POST a cast, a rollback or an uninstall as a command, giving `Steps`. */
export const PLAN_PATH = "/v1/plan"

/** GET with `?from=&to=` for two revisions, or without them for drift, giving `Steps`. */
export const releaseDiffPath = (namespace: string, name: string): string =>
  `${resourcePath("releases", namespace, name)}/diff`

/** POST `{ revision? }`, giving `ReleaseValues`. */
export const releaseValuesPath = (namespace: string, name: string): string =>
  `${resourcePath("releases", namespace, name)}/reveal`

export interface Steps {
  readonly steps: readonly Step[]
}

export interface ReleaseValues {
  readonly revision: number
  /** As the revision's caster gave them: JSON. */
  readonly values: string
}
