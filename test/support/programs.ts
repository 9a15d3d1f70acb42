import { existsSync } from "node:fs"
import { delimiter, join } from "node:path"

const PACKAGES = {
  "nats-server": "nats-server",
  dockerd: "docker.io",
  busybox: "busybox-static",
  ip: "iproute2",
  scmp_sys_resolver: "seccomp",
  nft: "nftables",
  conntrack: "conntrack",
  iperf3: "iperf3",
  "docker-registry": "docker-registry",
  htpasswd: "apache2-utils",
  "clickhouse-server": "clickhouse-server",
  chromium: "chromium",
  curl: "curl",
  "docker-compose": "docker-compose",
  etcd: "etcd-server",
  pebble: "pebble",
  caddy: "caddy",
  zsh: "zsh",
  fish: "fish",
  "systemd-analyze": "systemd",
  wrk: "wrk",
  xz: "xz-utils",
  tar: "tar",
  python3: "python3",
  nginx: "nginx-light",
  "redis-server": "redis-server",
  psql: "postgresql",
  pg_createcluster: "postgresql",
}

const FROM_CONDA = ["tofu", "docker-compose"]
const INSTALL_FROM_CONDA =
  "micromamba create -y -p ./.tools -c conda-forge opentofu terraform-provider-docker terraform-provider-local " +
  'terraform-provider-random docker-compose && export PATH="$PWD/.tools/bin:$PATH"'

/** Its path, if it is. */
export const installed = (program) =>
  [...(process.env.PATH ?? "").split(delimiter), "/usr/sbin"].map((folder) => join(folder, program)).find(existsSync)

/** What to do about the needs that are not met: `root`, or programs. */
export function missing(needs) {
  const absent = needs.filter((need) => need !== "root" && !installed(need))
  const packages = absent.filter((need) => !FROM_CONDA.includes(need)).map((need) => PACKAGES[need])
  const remedies = [
    ...(absent.length > packages.length ? [INSTALL_FROM_CONDA] : []),
    ...(packages.length > 0 ? [`sudo apt-get install ${packages.join(" ")}`] : []),
    ...(needs.includes("root") && process.getuid?.() !== 0 ? ["run it as root"] : []),
  ]
  return remedies.length > 0 ? `needs ${needs.join(", ")}: ${remedies.join(", then ")}` : undefined
}
