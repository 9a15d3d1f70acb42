import type { Balancer } from "./balancer.ts"
import { linesFrom, run } from "./programs.ts"

/** The VIP and its port, then where the flow was sent. */
const FLOW = /dst=(\S+) sport=\d+ dport=(\d+) .*?src=(\S+) dst=\S+ sport=(\d+)/

/** UDP has no end, so a client that keeps sending would stay with an endpoint that has gone. */
export async function forgetStaleFlows(serviceCidr: string, balancer: Balancer): Promise<void> {
  const stale = new Set<string>()
  for await (const line of linesFrom("conntrack", ["--dump", "--proto", "udp", "--orig-dst", serviceCidr])) {
    const [, vip, port = "", address = "", targetPort = ""] = FLOW.exec(line) ?? []
    if (vip && !balancer.leadsTo(vip, port, address, targetPort))
      stale.add(`--orig-dst ${vip} --orig-port-dst ${port} --reply-src ${address} --reply-port-src ${targetPort}`)
  }
  // It counts as a failure if they have timed out meanwhile.
  for (const flows of stale) await run("conntrack", ["--delete", "--proto", "udp", ...flows.split(" ")]).catch(() => {})
}
