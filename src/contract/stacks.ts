import { resourcePath } from "./api.ts"

/** POST, giving `StackDetails`. */
export const stackDetailsPath = (namespace: string, name: string): string =>
  `${resourcePath("stacks", namespace, name)}/reveal`

export interface StackDetails {
  /** What providers and provisioners said when the last run failed. It may hold secrets. */
  readonly details: string
}
