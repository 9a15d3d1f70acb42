import { type Mapping, pairNamed, type Tree } from "./tree.ts"

const withValue = (mapping: Mapping, name: string, value: Tree): Mapping => ({
  ...mapping,
  pairs: mapping.pairs.map((pair) => (pair.key.text === name ? { ...pair, value } : pair)),
})

/** Moves a service's `expose.hostPort`, an older spelling, to the port that it exposes. */
export function withExposedHostPort(service: Mapping): Mapping {
  const [expose, ports] = ["expose", "ports"].map((name) => pairNamed(service, name)?.value)
  if (expose?.shape !== "mapping" || ports?.shape !== "list") return service
  const [hostPort, wanted] = [pairNamed(expose, "hostPort"), pairNamed(expose, "port")?.value]
  const names = (tree: Tree | undefined): boolean =>
    tree?.shape === "scalar" && wanted?.shape === "scalar" && tree.text === wanted.text
  const port = ports.items.find(
    (item) => item.shape === "mapping" && ["name", "port"].some((key) => names(pairNamed(item, key)?.value)),
  )
  if (!hostPort || port?.shape !== "mapping") return service
  const items = ports.items.map((item) => (item === port ? { ...port, pairs: [...port.pairs, hostPort] } : item))
  const rest = { ...expose, pairs: expose.pairs.filter((pair) => pair !== hostPort) }
  return withValue(withValue(service, "expose", rest), "ports", { ...ports, items })
}
