import { type ServicePort, type Template, targetPortOf } from "../instance/template.ts"

/** The TCP port that a number names: one that the instance listens on, or else one of its service. */
export function declaredPort({ ports = [] }: Template, number: number): ServicePort | undefined {
  const tcp = ports.filter(({ protocol }) => protocol === "tcp")
  return tcp.find((port) => targetPortOf(port) === number) ?? tcp.find(({ port }) => port === number)
}
