import type { Instance } from "../../../domain/instance/model.ts"

export const NO_EXECUTABLE = /exec: "(.*?)": (?:executable file not found|stat .*no such file)/
const PORT_TAKEN = /:(\d+)\D*(?:port is already allocated|address already in use)/
const UNSEEN_SOURCE = /bind source path does not exist|mounts denied/i

/** Why the engine would not start a container, in the user's terms where they are known. */
export function explainRefusal(complaint: string, { template }: Instance): string {
  const executable = NO_EXECUTABLE.exec(complaint)?.[1]
  if (executable !== undefined) return `The image ${template.image} has no executable "${executable}".`
  if (UNSEEN_SOURCE.test(complaint))
    return "The Docker engine cannot see this node's files, so it cannot mount secrets or configmaps. Run rune on the engine's own machine, or use env."
  const port = PORT_TAKEN.exec(complaint)?.[1]
  return port ? `Port ${port} is already in use on the node.` : `Docker cannot start the container: ${complaint}.`
}
