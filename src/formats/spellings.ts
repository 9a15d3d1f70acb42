/** Spellings from Rune's own documentation. Each stands for its field wherever that field exists. */
export const SPELLINGS: ReadonlyMap<string, string> = new Map([
  ["configMounts", "configmapMounts"],
  ["configName", "configmapName"],
  ["configRef", "configmap"],
  ["secretRef", "secret"],
  ["storageClass", "storageClassName"],
  ["workdir", "workingDir"],
  ["initialDelay", "initialDelaySeconds"],
  ["interval", "intervalSeconds"],
  ["timeout", "timeoutSeconds"],
])

/** Other tools' names for our fields. They are errors, but too far from ours for a guess by spelling. */
export const FOREIGN_WORDS: ReadonlyMap<string, string> = new Map([
  ["replicas", "scale"],
  ["environment", "env"],
  ["entrypoint", "command"],
  ["imagePullPolicy", "imagePull"],
  ["containerPort", "port"],
])

/** Top-level keys, singular and plural, of kinds that cannot be cast yet. */
export const FUTURE_KEYS: ReadonlySet<string> = new Set([
  ...["secret", "configmap", "volume", "job", "function", "gateway", "route", "stack"].flatMap(withPlural),
  ...["secretsEngine", "alertRule", "channel", "savedView"].flatMap(withPlural),
  ...["storageclass", "storageclasses", "storageClass", "storageClasses"],
])

function withPlural(word: string): string[] {
  return [word, `${word}s`]
}
