import type { Target } from "../../domain/core/envelope.ts"
import type { Guards } from "../../domain/ingress/fields-spec.ts"
import type { Counters } from "./protocol.ts"

/** Past this, the clients seen longest ago start afresh. */
const MAX_CLIENTS = 50_000

/** What outlasts a change of one `expose` or route: its counts, and its clients' allowances. */
export class Account {
  readonly responses = [0, 0, 0, 0, 0]
  retries = 0
  streams = 0
  private totalMs = 0
  /** When each client's allowance will be whole again. Two generations, so that forgetting costs nothing. */
  private recent = new Map<string, number>()
  private earlier = new Map<string, number>()

  constructor(private readonly source: Target) {}

  record(status: number, durationMs = 0): void {
    const at = Math.min(4, Math.floor(status / 100) - 1)
    this.responses[at] = (this.responses[at] ?? 0) + 1
    this.totalMs += durationMs
  }

  /** Takes one request from a client's allowance, or says that it has none left. */
  allows(client: string, { requestsPerSecond, burst = requestsPerSecond }: NonNullable<Guards["rateLimit"]>): boolean {
    const [now, costMs] = [performance.now(), 1000 / requestsPerSecond]
    const wholeAt = Math.max(now, this.recent.get(client) ?? this.earlier.get(client) ?? 0)
    if (wholeAt - now > (burst - 1) * costMs) return false
    if (this.recent.size >= MAX_CLIENTS) [this.earlier, this.recent] = [this.recent, new Map()]
    this.recent.set(client, wholeAt + costMs)
    return true
  }

  get counts(): Counters["sources"][number] {
    const { responses, retries, streams } = this
    return { ...this.source, responses, retries, streams, totalSeconds: this.totalMs / 1000 }
  }
}
