import type { SessionEvent } from "../domain/session/model.ts"
import type { Reducers } from "./draft.ts"

export const sessionReducers: Reducers<SessionEvent> = {
  ExecStarted: () => {},
  PortForwardStarted: () => {},
}
