import * as Schema from "effect/Schema"

const DOCKER_HUB = "docker.io"
const HUB_ALIASES = ["index.docker.io", "registry-1.docker.io"]

export const HostPattern = Schema.String.check(
  Schema.isPattern(/^(?=.{1,260}$)(\*|[a-z0-9-]+)(\.(\*|[a-z0-9-]+))*(:\d{1,5})?$/, {
    message: "must be a host in lower case, such as ghcr.io, localhost:5000 or *.dkr.ecr.*.amazonaws.com",
  }),
).check(
  Schema.makeFilter(
    (pattern: string) =>
      !pattern.split(".").slice(-2).join().includes("*") ||
      "must end in a domain without wildcards, or anyone could register a host that gets the credentials",
  ),
)

/** The host in a registry's address, which may be a URL. */
export function canonicalHost(address: string): string {
  const [host = ""] = address
    .toLowerCase()
    .replace(/^https?:\/\//, "")
    .split("/")
  return HUB_ALIASES.includes(host) ? DOCKER_HUB : host
}

/** The registry that Docker asks for an image. */
export function hostOfImage(image: string): string {
  const [first = "", ...rest] = image.split("/")
  return rest.length > 0 && /[.:A-Z]|^localhost$/.test(first) ? canonicalHost(first) : DOCKER_HUB
}

/** A `*` stands for exactly one label, as in a certificate. The port is part of the host. */
export function coversHost(pattern: string, host: string): boolean {
  const [wanted, labels] = [canonicalHost(pattern).split("."), host.split(".")]
  return wanted.length === labels.length && wanted.every((label, at) => label === "*" || label === labels[at])
}

/** Among patterns that cover one host, that with the most written out comes first. */
export const bySpecificity = (a: string, b: string): number =>
  a.split("*").length - b.split("*").length || b.length - a.length
