/** Node's own test compiles a pattern that costs the CLI milliseconds at every start. */
export const isV6 = (host: string): boolean => host.includes(":")

export const hostPort = (host: string, port: number): string => `${isV6(host) ? `[${host}]` : host}:${port}`
