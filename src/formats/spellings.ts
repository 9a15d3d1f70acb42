/** Spellings from Rune's own documentation, and InnerStack's for tasks. Each stands for the first of its fields that exists in that place. */
export const SPELLINGS: ReadonlyMap<string, readonly string[]> = new Map([
  ["configMounts", ["configmapMounts"]],
  ["configName", ["configmapName", "configmap"]],
  ["configmapName", ["configmap"]],
  ["configRef", ["configmap"]],
  ["configmapRef", ["configmap"]],
  ["secretName", ["secret"]],
  ["secretRef", ["secret"]],
  ["storageClass", ["storageClassName"]],
  ["timezone", ["timeZone"]],
  ["working_dir", ["workingDir"]],
  ["run_user", ["user"]],
  ["on_startup", ["onStartup"]],
  ["on_shutdown", ["onShutdown"]],
  ["interval_seconds", ["intervalSeconds"]],
  ["depends_on", ["dependsOn"]],
  ["max_attempts", ["maxAttempts"]],
  ["retry_backoff_seconds", ["retryBackoffSeconds"]],
  ["workdir", ["workingDir"]],
  ["restart_policy", ["restartPolicy"]],
  ["initialDelay", ["initialDelaySeconds"]],
  ["interval", ["intervalSeconds"]],
  ["timeout", ["timeoutSeconds"]],
])

/** The fields under which a key may be in any letter case. */
export const CASELESS: ReadonlySet<unknown> = new Set(["envFrom"])

/** Other tools' names for our fields. They are errors, but too far from ours for a guess by spelling. */
export const FOREIGN_WORDS: ReadonlyMap<string, string> = new Map([
  ["replicas", "scale"],
  ["environment", "env"],
  ["entrypoint", "command"],
  ["imagePullPolicy", "imagePull"],
  ["containerPort", "port"],
  ["depends_on", "dependencies"],
  ["dependsOn", "dependencies"],
  ["initContainers", "initSteps"],
  ["backoffLimit", "retryPolicy"],
  ["periodSeconds", "intervalSeconds"],
])

/** Other spellings of top-level keys. */
export const SECTION_SPELLINGS: ReadonlyMap<string, string> = new Map([
  ["alertRule", "alertrule"],
  ["alertRules", "alertrules"],
  ["savedView", "savedview"],
  ["savedViews", "savedviews"],
  ["storageClass", "storageclass"],
  ["storageClasses", "storageclasses"],
  ["secretsEngine", "secretsengine"],
  ["secretsEngines", "secretsengines"],
])
