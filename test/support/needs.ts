import { existsSync } from "node:fs"
import { delimiter, join } from "node:path"
import { describe, it } from "vitest"

const PACKAGES = {
  "nats-server": "nats-server",
  dockerd: "docker.io",
  busybox: "busybox-static",
  ip: "iproute2",
  nft: "nftables",
  "docker-registry": "docker-registry",
}

const installed = (program) =>
  [...(process.env.PATH ?? "").split(delimiter), "/usr/sbin"].some((folder) => existsSync(join(folder, program)))

/** A suite that needs root or programs. Without them it is skipped, under a name that says what to install. */
export function describeWith(needs, name, suite) {
  const missing = needs.filter((need) => need !== "root" && !installed(need)).map((need) => PACKAGES[need])
  const remedies = [
    ...(missing.length > 0 ? [`sudo apt-get install ${missing.join(" ")}`] : []),
    ...(needs.includes("root") && process.getuid?.() !== 0 ? ["run the tests as root"] : []),
  ]
  if (remedies.length === 0) describe(name, suite)
  else it(name, ({ skip }) => skip(`needs ${needs.join(", ")}: ${remedies.join(", then ")}`))
}
