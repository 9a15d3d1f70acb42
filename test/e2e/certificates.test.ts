import { X509Certificate } from "node:crypto"
import { readFileSync } from "node:fs"
import { join } from "node:path"
import { expect, it } from "vitest"
import { describeWith } from "../support/needs.ts"
import { until } from "../support/until.ts"
import { cast, clusterForTest, places, sleeper, untilReady } from "./support.ts"

function expiryOf({ dataDir }) {
  const { certificate } = JSON.parse(readFileSync(join(dataDir, "identity.json"), "utf8"))
  return Date.parse(new X509Certificate(certificate).validTo)
}

function outliveCertificates({ nodes }) {
  const lastExpiry = Math.max(...nodes.map(expiryOf))
  // A certificate is valid through the whole of its last second.
  return until("the certificates have expired", () => Date.now() > lastExpiry + 1000)
}

async function expectEveryNodeWorks(cluster, service) {
  await cast(cluster, sleeper(service, 4))
  const instances = await untilReady(cluster, service, 4)
  expect(instances.map(({ nodeName }) => nodeName).sort()).toEqual(["a1", "s1", "s2", "s3"])
}

describeWith(["nats-server"], "certificates", () => {
  it("are renewed while the nodes run, and after an outage longer than their life", async () => {
    const cluster = await clusterForTest().addServers(places(82, 3, { args: ["--certificate-lifetime", "8s"] }))
    await cluster.add("agent", "a1", { address: "127.0.82.4" })

    await outliveCertificates(cluster)
    // Only a new connection checks a certificate.
    await Promise.all(cluster.nodes.map((node) => node.killNats()))
    await expectEveryNodeWorks(cluster, "first")

    await Promise.all(cluster.nodes.map((node) => node.crash()))
    await outliveCertificates(cluster)
    await Promise.all(cluster.nodes.map((node) => node.start()))
    await expectEveryNodeWorks(cluster, "second")
  })
})
