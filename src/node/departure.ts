import * as Effect from "effect/Effect"
import { dismiss, edgeFolderOf } from "../edge/process.ts"
import { leaveHost } from "../runners/network/leave.ts"
import { attempt } from "./failure.ts"

/** A removed node hears of no more changes, so its routes and answers could only go wrong. */
export const depart = (dataDir: string, hasOverlay: boolean): Effect.Effect<void> =>
  attempt("take down this node's network", async () => {
    await dismiss(edgeFolderOf(dataDir))
    if (hasOverlay) await leaveHost()
  }).pipe(Effect.catch(({ message }) => Effect.logWarning(message)))
