export interface LokiSettings {
  readonly url: string
  readonly tenantId?: string
}

export interface ClickHouseSettings {
  readonly dsn: string
  readonly database?: string
  readonly table?: string
  readonly autoMigrate?: boolean
  readonly storagePolicy?: string
  readonly s3Volume?: string
  readonly hotDays?: number
}

/** One node's, from its runefile. At most one back end is set. */
export interface ObservabilitySettings {
  readonly isOff?: boolean
  readonly retentionDays?: number
  readonly maxBytes?: number
  readonly loki?: LokiSettings
  readonly clickhouse?: ClickHouseSettings
  readonly metricsAt?: { readonly host: string; readonly port: number }
}
