import { basename, dirname } from "node:path"
import * as Result from "effect/Result"
import { type Path, suggest } from "../../domain/core/decode.ts"
import { MAX_OBJECT_BYTES } from "../../domain/core/limits.ts"
import { DEFAULT_NAMESPACE } from "../../domain/namespace/model.ts"
import { cyclesAmong } from "./cycles.ts"
import { withExposedHostPort } from "./exposed-port.ts"
import { describePlace, type Fault, mebibytes, type Place, placedFaults, placeFinder, type Report } from "./fault.ts"
import { foreignFormatOf, helmOffset, isRunefile, LOOKS_LIKE_HELM, LOOKS_LIKE_RUNEFILE } from "./foreign.ts"
import { MANIFEST_FILE, type Source, sourcesAt } from "./sources.ts"
import { SPEC_KINDS, type Spec, type SpecKind } from "./specs.ts"
import { SECTION_SPELLINGS } from "./spellings.ts"
import { withFilesOfDir } from "./stack-dir.ts"
import { Transcript, truthOf } from "./transcript.ts"
import { isEmpty, type Mapping, type Pair, pairNamed, parseTrees, type Tree } from "./tree.ts"

export interface ReadOptions {
  /** Overrides the namespaces in the files. */
  readonly namespace?: string
  /** For resources that name none. */
  readonly defaultNamespace?: string
  readonly recursive?: boolean
  /** Takes the runefiles, which are otherwise refused. */
  readonly onRunefile?: (source: Source) => void
  /** Takes the directories of the runesets that are come across, which are otherwise refused. */
  readonly onRuneset?: (directory: string) => void
  /** Throws `Faulty` for a path that the files may not name. */
  readonly confine?: (path: string) => void
  /** Renders each file first. */
  readonly template?: (source: Source) => Source
}

export interface Resource {
  readonly kind: string
  readonly plural: string
  readonly spec: Spec
  readonly placeOf: (path: Path) => Place
  /** The namespace in the file, if the options overrode it. */
  readonly overriddenNamespace?: string
}

/** The resources mean nothing unless there are no faults. */
export interface Reading {
  readonly resources: readonly Resource[]
  readonly faults: readonly Fault[]
}

export const CAST_FILE = /\.(ya?ml|json)$/i
const CAST_FILE_OR_RUNEFILE = /\.(ya?ml|json)$|^runefile\b.*\.toml$/i

const TOP_LEVEL_KEYS = SPEC_KINDS.flatMap(({ name, plural }) => [name, plural])

/** Reads files, directories and `-` for standard input, and finds every fault in all of them. */
export async function readCastFiles(paths: readonly string[], options: ReadOptions = {}): Promise<Reading> {
  const defined = new Map<string, Place>()
  const readings: Reading[] = []
  const { recursive = false, onRunefile, onRuneset, template } = options
  for await (const source of sourcesAt(paths, recursive, onRunefile ? CAST_FILE_OR_RUNEFILE : CAST_FILE)) {
    if (!("text" in source)) readings.push({ resources: [], faults: [source] })
    else if (onRunefile && isRunefile(source)) onRunefile(source)
    else if (onRuneset && basename(source.file) === MANIFEST_FILE) onRuneset(dirname(source.file))
    else readings.push(parseCastFile(template?.(source) ?? source, options, defined))
  }
  const resources = readings.flatMap((reading) => reading.resources)
  const workloads = resources.filter(({ kind }) => kind === "service" || kind === "job")
  return { resources, faults: [...readings.flatMap(({ faults }) => faults), ...cyclesAmong(workloads)] }
}

/** `defined` holds where each resource of the same cast was first seen. */
export const parseCastFile = (source: Source, options: ReadOptions = {}, defined = new Map<string, Place>()): Reading =>
  new CastFile(source, options, defined).read()

const textUnder = (mapping: Mapping, key: string): string | undefined => {
  const value = pairNamed(mapping, key)?.value
  return value?.shape === "scalar" && !isEmpty(value) ? value.text : undefined
}

class CastFile {
  readonly #source: Source
  readonly #options: ReadOptions
  readonly #defined: Map<string, Place>
  readonly #placeAt: (offset: number) => Place
  readonly #resources: Resource[] = []
  readonly #faults: { offset: number; message: string }[] = []
  readonly #report: Report = (offset, message) => void this.#faults.push({ offset, message })

  constructor(source: Source, options: ReadOptions, defined: Map<string, Place>) {
    // YAML takes a lone carriage return for a line break, and the parser does not.
    this.#source = { ...source, text: source.text.replace(/\r(?!\n)/g, "\n") }
    this.#options = options
    this.#defined = defined
    this.#placeAt = source.rendering?.placeAt.bind(source.rendering) ?? placeFinder(this.#source)
  }

  read(): Reading {
    const { text, rendering } = this.#source
    if (isRunefile(this.#source))
      return { resources: [], faults: [{ ...this.#placeAt(0), message: LOOKS_LIKE_RUNEFILE }] }
    const documents = parseTrees(text, this.#report, rendering?.fill.bind(rendering))
    // What else is wrong would be their echo.
    if (rendering?.faults.length) return { resources: [], faults: rendering.faults }
    const isHelm = helmOffset(text) >= 0 && (this.#faults.length > 0 || /^apiVersion:/m.test(text))
    if (isHelm) this.#faults.unshift({ offset: helmOffset(text), message: LOOKS_LIKE_HELM })
    else for (const document of documents) this.#readDocument(document)
    if (documents.length === 0 && this.#faults.length === 0) this.#report(0, "the file is empty")
    return { resources: this.#resources, faults: placedFaults(text, this.#faults, this.#placeAt) }
  }

  #readDocument(document: Tree): void {
    if (document.shape !== "mapping" || document.pairs.length === 0) {
      this.#report(document.offset, `a cast file is a mapping with keys such as "service" or "services"`)
      return
    }
    const foreign = foreignFormatOf(document)
    if (foreign) this.#report(document.offset, foreign)
    else for (const pair of document.pairs) this.#readSection(pair)
  }

  #readSection({ key, value }: Pair): void {
    const complain = (message: string): void => this.#report(key.offset, `${key.text} ${message}`)
    const word = SECTION_SPELLINGS.get(key.text) ?? key.text
    const kind = SPEC_KINDS.find(({ name, plural }) => word === name || word === plural)
    if (!kind) {
      complain(`is not a known key; ${suggest(key.text, TOP_LEVEL_KEYS)}`)
    } else if (word === kind.name) {
      if (value.shape === "mapping") this.#readResource(kind, value, key.offset)
      else if (value.shape === "list") complain(`must be a mapping; a list goes under "${kind.plural}"`)
      else complain(`must be a mapping with a name${kind.namespaced ? "" : `, which defines a ${kind.name}`}`)
    } else if (value.shape === "list") {
      for (const [at, item] of value.items.entries()) {
        if (item.shape === "mapping") this.#readResource(kind, item, item.offset)
        else this.#report(item.offset, `${key.text}[${at}] must be a mapping`)
      }
    } else if (!isEmpty(value)) complain(`must be a list; a single ${kind.name} goes under "${kind.name}"`)
  }

  #readResource(kind: SpecKind, mapping: Mapping, offset: number): void {
    const name = textUnder(mapping, "name")
    const title = name ? `${kind.name} "${name.slice(0, 64)}"` : kind.name
    const report: Report = (at, message) => this.#report(at, `${title}: ${message}`)
    const skip = pairNamed(mapping, "skip")
    if (skip && truthOf(skip.value)) return
    if (skip && !isEmpty(skip.value) && truthOf(skip.value) === undefined)
      report(skip.value.offset, "skip must be true or false")
    if (mapping.bytes > MAX_OBJECT_BYTES) {
      report(offset, `it is over the limit of ${mebibytes(MAX_OBJECT_BYTES)} per object`)
      return
    }

    const written = kind.namespaced ? textUnder(mapping, "namespace") || undefined : undefined
    const { namespace: override, defaultNamespace = DEFAULT_NAMESPACE } = this.#options
    const namespace = kind.namespaced ? (override ?? written ?? defaultNamespace) : undefined
    const place = this.#placeAt(offset)
    const identity = [kind.name, namespace, name].join("/")
    const first = name ? this.#defined.get(identity) : undefined
    if (first) report(offset, `it is defined twice, first at ${describePlace(first)}`)
    else this.#defined.set(identity, place)

    const fields = { ...mapping, offset, pairs: mapping.pairs.filter((pair) => pair !== skip) }
    const transcript = new Transcript(withExposedHostPort(fields), kind.ast, report)
    // A namespace of the wrong shape stays, to be refused.
    const stated = pairNamed(mapping, "namespace")?.value
    const placement = namespace === undefined || (stated && stated.shape !== "scalar") ? {} : { namespace }
    const value = { ...(transcript.value as object), ...placement }
    const whole = kind.name === "stack" ? withFilesOfDir(value, this.#source.file, this.#options.confine) : undefined
    const decoded = Result.flatMap(
      Result.mapError(whole ?? Result.succeed(value), (message) => [{ path: ["dir"], message }]),
      kind.decode,
    )
    if (Result.isFailure(decoded)) for (const problem of decoded.failure) transcript.blame(problem)
    else {
      const overriddenNamespace = written === namespace ? undefined : written
      const placeOf = (path: Path): Place => this.#placeAt(transcript.offsetOf(path))
      this.#resources.push({
        kind: kind.name,
        plural: kind.plural,
        spec: decoded.success,
        placeOf,
        overriddenNamespace,
      })
    }
  }
}
