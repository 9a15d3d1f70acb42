import type { Client, ClusterStatus } from "../../client/index.ts"
import { writeAtomically } from "../../contract/atomic-write.ts"
import { asFailure, Failure } from "../failure.ts"
import { type Format, note, print, printData } from "../output.ts"
import { clientFor, type SessionOptions } from "../session.ts"
import { type Column, table } from "../table.ts"
import { DEFAULT_WAIT_MS, eventually, timedOut } from "../waiting.ts"
import { type DeleteOptions, remove as removeResource } from "./delete.ts"

type Member = ClusterStatus["members"][number]

/** A server that has caught up gets its vote within this time, if it is to get one. */
const PROMOTION_WAIT_MS = 3_000

export async function status(options: SessionOptions & { readonly output: Format }): Promise<void> {
  const cluster = await (await clientFor(options)).clusterStatus()
  if (options.output !== "table") return printData(cluster, options.output)
  const columns: Column<Member>[] = [
    ["NAME", ({ name }) => name],
    ["ROLE", ({ role }) => role],
    ["STATE", ({ name, reachable }) => (name === cluster.leader ? "leader" : reachable ? "reachable" : "unreachable")],
    ["ADDRESS", ({ address }) => address],
    ["APPLIED", ({ applied }) => applied],
  ]
  const { id, format, term, leader } = cluster
  print(`Cluster ${id}, format ${format}, term ${term}, ${leader ? `led by ${leader}` : "no leader"}`)
  print(table(columns, cluster.members))
  for (const alarm of cluster.alarms) print(`Alarm: ${alarm}`)
}

export async function token(options: SessionOptions & { role: "server" | "agent"; ttl?: number }): Promise<void> {
  const { role, ttl } = options
  const issued = await (await clientFor(options)).issueJoinToken(role, ttl && Math.ceil(ttl / 1000))
  print(issued.token)
  if (process.stderr.isTTY)
    note(`It expires at ${issued.expiresAt}. \`rune cluster revoke ${issued.name}\` ends it sooner.`)
}

export async function revoke(name: string, options: SessionOptions): Promise<void> {
  await (await clientFor(options)).delete("jointokens", name)
  print(`jointoken ${name} revoked`)
}

export const remove = (name: string, options: DeleteOptions): Promise<void> =>
  removeResource("node", name, { ...options, yes: true })

export async function demote(name: string, options: SessionOptions & { readonly timeout?: number }): Promise<void> {
  const isDone = await setVoting(await clientFor(options), name, false, options.timeout ?? DEFAULT_WAIT_MS)
  if (!isDone) throw timedOut(`server ${name} to give up its vote`)
  print(`server ${name} is a learner`)
}

export async function promote(name: string, options: SessionOptions): Promise<void> {
  const isDone = await setVoting(await clientFor(options), name, true, PROMOTION_WAIT_MS)
  const outlook = "it will vote once it has caught up, and there are at least three servers that can"
  print(`server ${name} ${isDone ? "is a voter" : `is still a learner: ${outlook}`}`)
}

async function setVoting(client: Client, name: string, voting: boolean, timeoutMs: number): Promise<boolean> {
  const { index } = await client.submit({ type: "SetNodeVoting", name, voting })
  const votes = async (): Promise<boolean> =>
    (await client.clusterStatus()).members.some((member) => member.name === name && member.role === "voter")
  return eventually(client, { from: index, kinds: ["nodes"], timeoutMs }, async () => (await votes()) === voting)
}

export async function transfer(name: string | undefined, options: SessionOptions): Promise<void> {
  print(`server ${(await (await clientFor(options)).transferLeadership(name)).leader} is the leader`)
}

export async function confirm(options: SessionOptions): Promise<void> {
  await (await clientFor(options)).submit({ type: "ConfirmEpoch" })
  print("The epoch is confirmed. Nodes may now remove workloads that the cluster does not know.")
}

export async function finalize(options: SessionOptions): Promise<void> {
  const client = await clientFor(options)
  await client.submit({ type: "FinalizeUpgrade" })
  const [{ version, format = 1 } = {}] = await client.list("nodes")
  print(`The upgrade to ${version} is final. The cluster is on format ${format}.`)
}

export async function backup(file: string, options: SessionOptions): Promise<void> {
  const client = await clientFor(options)
  // An interrupted download must get to remove its temporary file.
  const interruption = new AbortController()
  for (const signal of ["SIGINT", "SIGTERM"]) process.once(signal, () => interruption.abort())
  try {
    await writeAtomically(file, client.backup({ signal: interruption.signal }), 0o600)
  } catch (error) {
    const { message, exitCode } = interruption.signal.aborted ? new Failure("It was interrupted.") : asFailure(error)
    throw new Failure(`The backup was not saved to ${file}. ${message}`, exitCode)
  }
  print(`The backup is in ${file}. Restoring it needs the key that \`rune cluster key export\` prints.`)
}

export async function exportKey(options: SessionOptions): Promise<void> {
  const { key, fingerprint } = await (await clientFor(options)).exportKey()
  print(key)
  note(`The key's fingerprint is ${fingerprint}. Keep it apart from the backups.`)
}
