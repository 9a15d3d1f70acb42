import type { OutputLine, OutputQuery } from "../contract/output.ts"
import type { Method } from "./link.ts"

/** Streams one instance's output from its node, a batch of lines at a time. */
export const ReadOutput: Method<
  OutputQuery & { readonly instanceId: string },
  readonly Omit<OutputLine, "instance">[]
> = { name: "output", callers: "servers" }
