import { fullName, type Named, titleOf } from "../../domain/core/title.ts"
import type { Client, ViewOf } from "../client/index.ts"
import type { Column } from "./table.ts"

type Service = ViewOf<"services">

/** A dependency, and the full name of the service that has it. */
export type Link = NonNullable<Service["dependencyStatus"]>[number] & { readonly from: string }

export const linksOf = (service: Service): Link[] =>
  (service.dependencyStatus ?? []).map((dependency) => ({ from: fullName(service), ...dependency }))

export const stateOf = ({ met, exists, timedOut }: Link): string =>
  met ? "met" : !exists ? "missing" : timedOut ? "timed out" : "waiting"

export const LINK_COLUMNS: readonly Column<Link>[] = [
  ["SERVICE", ({ from }) => from],
  ["DEPENDS ON", titleOf],
  [
    "TO BE",
    ({ kind, readyWhen = "ready" }) => (kind === "service" ? readyWhen : kind === "job" ? "succeeded" : "there"),
  ],
  ["OPTIONAL", ({ optional }) => (optional ? "yes" : "no")],
  ["STATE", stateOf],
]

export const CAN_BE_NEEDED: readonly string[] = ["service", "job", "secret", "configmap", "namespace"]

/** From the services that the caller may see. For a namespace, those outside it that need something in it. */
export async function linksTo(client: Client, target: Named & { kind: string }, stale?: boolean): Promise<Link[]> {
  if (!CAN_BE_NEEDED.includes(target.kind)) return []
  const services = (await client.list("services", { allNamespaces: true, stale })).filter(({ deletion }) => !deletion)
  if (target.kind !== "namespace") return services.flatMap(linksOf).filter((link) => titleOf(link) === titleOf(target))
  const isInside = ({ namespace }: Named): boolean => namespace === target.name
  return services.flatMap((service) => (isInside(service) ? [] : linksOf(service).filter(isInside)))
}
