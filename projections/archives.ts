import { type ArchiveEvent, archiveKey } from "../domain/archive/model.ts"
import type { Reducers } from "./draft.ts"

export const archiveReducers: Reducers<ArchiveEvent> = {
  ArchiveUploaded: (draft, { namespace, digest, blob }) =>
    draft.put("archives", { namespace, digest, blob, uploadedAt: draft.state.time }),
  ArchiveForgotten: (draft, { namespace, digest }) => draft.remove("archives", archiveKey(namespace, digest)),
}
