import type { ServicePort } from "./template.ts"

const variableName = (name: string): string => name.toUpperCase().replaceAll("-", "_")

/** How the variables that tell an instance of its own service begin. */
export const serviceVariable = (service: string): string => `${variableName(service)}_SERVICE`

export const portVariablesOf = (service: string, ports: readonly ServicePort[]): Record<string, string> => ({
  ...(ports[0] && { [`${serviceVariable(service)}_PORT`]: String(ports[0].port) }),
  ...Object.fromEntries(
    ports.map(({ name, port }) => [`${serviceVariable(service)}_PORT_${variableName(name)}`, String(port)]),
  ),
})
