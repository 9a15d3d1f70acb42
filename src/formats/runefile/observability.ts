import { parseBytes } from "../../../domain/core/quantity.ts"
import { parseEndpoint } from "../../contract/address.ts"
import type { ObservabilitySettings } from "../../contract/observability.ts"
import { expanded } from "../secret-values.ts"
import type { Blame } from "./cluster-wide.ts"
import type { Written } from "./schema.ts"

const isDecodable = (text: string): boolean => !/%(?![0-7][\da-f])/i.test(text)

/** `${VAR}` in a back end's address comes from the environment, since it may hold a password. */
export function observabilityIn({ observability = {}, telemetry }: Written, blame: Blame): ObservabilitySettings {
  const { enabled, backend, retention_days, max_size = "", loki = {}, clickhouse = {} } = observability
  const metricsAt = parseEndpoint(telemetry?.metrics_addr ?? "")
  if (enabled === false) return { metricsAt, isOff: true }
  const fault = (message: string, ...path: string[]): void => blame({ path: ["observability", ...path], message })

  function addressIn(text: string | undefined, schemes: readonly string[], ...path: string[]): string {
    const address = expanded(text ?? "", (message) => fault(message, ...path))
    const url = URL.canParse(address) ? new URL(address) : undefined
    const isSound =
      url?.hostname && schemes.includes(url.protocol.slice(0, -1)) && isDecodable(url.username + url.password)
    if (!text) fault(`needs ${path.join(".")}`, "backend")
    else if (!isSound) fault(`must be a URL that begins with ${schemes.join(":// or ")}://`, ...path)
    return address
  }

  const common = { metricsAt, retentionDays: retention_days || undefined, maxBytes: parseBytes(max_size) }
  if (backend === "loki")
    return { ...common, loki: { url: addressIn(loki.url, ["http", "https"], "loki", "url"), tenantId: loki.tenant_id } }
  if (backend !== "clickhouse") return common
  const { database, table, auto_migrate: autoMigrate, storage_policy: storagePolicy, hot_days: hotDays } = clickhouse
  const dsn = addressIn(clickhouse.dsn, ["clickhouse", "http", "https"], "clickhouse", "dsn")
  if (URL.canParse(dsn) && !/^\/?\w*$/.test(new URL(dsn).pathname))
    fault("must name a database of letters, digits and underscores", "clickhouse", "dsn")
  const s3Volume = clickhouse.s3_volume || undefined
  return { ...common, clickhouse: { dsn, database, table, autoMigrate, storagePolicy, hotDays, s3Volume } }
}
