import { envelope, touch } from "../domain/core/envelope.ts"
import type { Package, PackageEvent } from "../domain/package/model.ts"
import type { Reducers } from "./draft.ts"

export const packageReducers: Reducers<PackageEvent> = {
  PackageUploadStarted: (draft, { name, uploadId: id, header, chunks }) => {
    const upload = { id, header, chunks, received: [] }
    const row = draft.state.packages.get(name) ?? { ...envelope(id, { namespace: "", name }, draft.state), upload }
    draft.put("packages", touch<Package>(row, draft.state, { upload }))
  },
  PackageChunkReceived: (draft, { name, index }) =>
    draft.update("packages", name, (row) => {
      const { upload } = row
      return upload ? touch(row, draft.state, { upload: { ...upload, received: [...upload.received, index] } }) : row
    }),
  PackageUploadFailed: (draft, { name }) =>
    draft.state.packages.get(name)?.stored
      ? draft.update("packages", name, (row) => touch(row, draft.state, { upload: undefined }))
      : draft.remove("packages", name),
  PackagePushed: (draft, { name, files, unpackedSize }) =>
    draft.update("packages", name, (row) => {
      if (!row.upload) return row
      const { received: _, ...contents } = row.upload
      const stored = { ...contents, files, unpackedSize }
      const generation = row.stored ? row.generation + 1 : row.generation
      return touch<Package>(row, draft.state, { stored, upload: undefined, generation })
    }),
  PackageDeleted: (draft, { name }) => draft.remove("packages", name),
}
