import type { PackageView } from "../../domain/package/kind.ts"

export const PACKAGES_PATH = "/v1/packages"

export const uploadPath = (name: string, uploadId: string): string => `${PACKAGES_PATH}/${name}/uploads/${uploadId}`

/** The answer to the start of an upload. With no `upload`, the cluster has those bytes already. */
export interface UploadStart {
  readonly package: PackageView
  readonly upload?: { readonly id: string; readonly missing: readonly number[] }
}

/** The answer to the finish of an upload. With no `package`, the server is still at it: ask again. */
export interface UploadFinish {
  readonly package?: PackageView
  readonly verifiedBytes: number
}
