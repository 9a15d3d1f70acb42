import { type AppEvent, EDITIONS_KEPT, editionsOf } from "../domain/app/model.ts"
import { envelope, revise } from "../domain/core/envelope.ts"
import type { Reducers } from "./draft.ts"

export const appReducers: Reducers<AppEvent> = {
  AppSpecPublished: (draft, { id, name, edition: latest }) => {
    const listing = draft.state.appSpecs.get(name)
    draft.put(
      "appSpecs",
      listing
        ? revise(listing, draft.state, { latest, earlier: editionsOf(listing).slice(0, EDITIONS_KEPT - 1) })
        : { ...envelope(id, { namespace: "", name }, draft.state), latest, earlier: [] },
    )
  },
  AppSpecDeleted: (draft, { name }) => draft.remove("appSpecs", name),
}
