import { messageOf } from "../../contract/thrown.ts"
import { LinkError } from "../../ports/link.ts"

export const linkError = (reason: LinkError["reason"], message: string): LinkError => new LinkError({ reason, message })

export const asLinkError = (thrown: unknown): LinkError =>
  thrown instanceof LinkError ? thrown : linkError("Failed", messageOf(thrown))
