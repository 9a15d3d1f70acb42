import type { Instance } from "../../domain/instance/model.ts"
import type { ExecSpec } from "../../domain/session/model.ts"
import type { Problem } from "../contract/problem.ts"
import type { Method } from "./link.ts"

/** What the log has allowed. The node grants nothing else. */
export type SessionGrant = { readonly instance: Instance } & (
  | { readonly exec: ExecSpec }
  | { readonly ports: readonly number[] }
)

/** Carries a session's bytes both ways. The first item is a refusal, or no bytes. */
export const HoldSession: Method<SessionGrant, Uint8Array | Problem> = { name: "session", callers: "servers" }
