import { isUtf8 } from "node:buffer"
import { readFileSync, statSync } from "node:fs"
import { MAX_OBJECT_BYTES } from "../../../domain/core/limits.ts"
import { unreadable } from "../sources.ts"
import { originOf } from "./findings.ts"
import type { Content } from "./grammar.ts"
import { resourceLabels } from "./lifecycle.ts"
import { shown } from "./load.ts"
import { namer, slug } from "./names.ts"
import { filled, tellRemarks } from "./project.ts"
import type { Ledger, Sheet } from "./sheet.ts"

/** Each secret and config is a resource with this one key. */
const KEY = "value"

interface Stored {
  readonly kind: "secret" | "configmap"
  readonly name: string
  /** Compose mounts the very file, which keeps its mode. */
  readonly isExecutable?: boolean
}

function contentsOf(ledger: Ledger, definition: Content): { bytes: Buffer; isExecutable?: boolean } | undefined {
  const { findings, variables } = ledger.project
  const { file, environment, content } = definition
  if ([file, environment, content].filter((source) => source !== undefined).length !== 1)
    return findings.refuse(originOf(definition), "needs exactly one of file, environment, content and external")
  if (file === undefined) {
    const text = content ?? variables.get(environment ?? "")
    if (text !== undefined) return { bytes: Buffer.from(text) }
    return ledger.missing(originOf(definition, "environment"), `names the variable ${environment}, which is not set`)
  }
  const origin = originOf(definition, "file")
  try {
    const stat = statSync(file)
    if (!stat.isFile()) return findings.refuse(origin, `names ${shown(file)}, which is not a file`)
    if (stat.size > MAX_OBJECT_BYTES)
      return findings.refuse(origin, `names ${shown(file)}, which is over the limit of 1 MiB`)
    return { bytes: readFileSync(file), isExecutable: (stat.mode & 0o100) !== 0 }
  } catch (error) {
    return ledger.missing(origin, `names ${shown(file)}, which ${unreadable(file, error).message}`)
  }
}

/** A config is a secret too if it comes from a variable, or is not text. */
function store(ledger: Ledger, isSecret: boolean, key: string, definition: Content): Stored {
  tellRemarks(definition, ledger.project.findings)
  const plain = ledger.nameOf(key, definition)
  const contents = definition.external ? undefined : contentsOf(ledger, definition)
  if (!contents) return { kind: isSecret ? "secret" : "configmap", name: plain }
  const { bytes, isExecutable } = contents
  const isText = !isSecret && definition.environment === undefined && isUtf8(bytes) && !bytes.includes(0)
  const [kind, name] = isText
    ? (["configmap", plain] as const)
    : (["secret", isSecret ? plain : slug(`${plain}-config`)] as const)
  const draft = ledger.open(kind, name, definition, originOf(definition))
  draft.put("labels", resourceLabels(filled(definition.labels)))
  draft.put(isText ? "data" : "dataBase64", { [KEY]: bytes.toString(isText ? "utf8" : "base64") })
  return { kind, name, isExecutable }
}

/** Mounts a service's secrets and configs, each as one file. */
export function putGrants(sheet: Sheet): void {
  const { ledger, service } = sheet
  const nameFor = namer(63)
  for (const section of ["secrets", "configs"] as const)
    for (const grant of Object.values(service[section] ?? {})) {
      const { source, target: mountPath, uid: fsUser, gid: fsGroup, mode } = grant
      const definition = ledger.project.document[section]?.[source]
      if (!definition) {
        sheet.refuse(originOf(grant), `names "${source}", which is not among the project's ${section}`)
        continue
      }
      const { kind, name, isExecutable } = store(ledger, section === "secrets", source, definition)
      const fsMode = mode ?? (isExecutable && "0555")
      const mount = { name: nameFor(source), [`${kind}Name`]: name, key: KEY, mountPath, fsUser, fsGroup, fsMode }
      sheet.add(`${kind}Mounts`, mount, originOf(grant))
    }
}
