import { homedir } from "node:os"
import { isAbsolute, posix, resolve } from "node:path"
import { isEmpty } from "../tree.ts"
import { placed } from "./findings.ts"
import { asWhole } from "./merge.ts"
import {
  byShape,
  bytes,
  bytesIn,
  converted,
  type Entries,
  flag,
  keyedList,
  listBy,
  mapOf,
  moot,
  number,
  oneOf,
  type Read,
  type Reader,
  refuse,
  type Spot,
  struct,
  text,
  texts,
  unsupported,
  whole,
} from "./readers.ts"

const MAX_PORTS_IN_RANGE = 1_000

const resolved = (path: string, { setting }: Spot): string =>
  resolve(setting.directory, path.replace(/^~(?=\/|$)/, homedir))

export const path = converted(text, resolved)

const WORD = /(?:\$\([^)]*\)|`[^`]*`|'[^']*'|"(?:\\.|[^"\\])*"|\\.|[^\s'"`\\;&|<>()])+|\S/gs
const QUOTING = /'([^']*)'|"((?:\\.|[^"\\])*)"|\\./gs

const unescaped = (written: string): string =>
  written.replace(/\\(.)/gs, (_, letter) => (letter === "n" ? "\n" : letter === "t" ? "\t" : letter))

/** As Compose splits a command, which is not as a shell does: it expands nothing, and stops at the first operator. */
function split(line: string, spot: Spot): string[] | undefined {
  const words: string[] = []
  for (const { 0: word, index } of line.matchAll(WORD)) {
    if (/^['"`\\()]$/.test(word))
      return refuse(spot, "has an unmatched quote, or a bracket or backslash outside quotes")
    if (/^[;&|<>]$/.test(word)) {
      spot.setting.findings.warn(spot, `ends at "${word}", as in Compose: no shell runs it. Write sh -c '...' for one`)
      return word === ">" && /(^|\s)\d$/.test(line.slice(0, index)) ? words.slice(0, -1) : words
    }
    words.push(word.replace(QUOTING, (all, single, double) => single ?? unescaped(double ?? all)))
  }
  return words
}

export const command = whole(byShape<readonly string[]>({ scalar: converted(text, split), list: texts }))

/** To Compose, an unquoted `1.10` is a number, and a container gets `1.1`. */
const setting: Reader<string | null> = (spot) => {
  const { tree } = spot
  if (tree.shape !== "scalar" || typeof tree.value === "string") return text(spot)
  if (isEmpty(tree)) return null
  const isOctal = /^0[0-7]+$/.test(tree.text)
  const meant = /^-?[1-9]\d*$/.test(tree.text)
    ? tree.text
    : String(isOctal ? Number.parseInt(tree.text, 8) : tree.value)
  if (meant !== tree.text && typeof tree.value === "number")
    spot.setting.findings.warn(spot, "is read as a number, as in Compose, which changes its text; quote it")
  return meant
}

const assignment = converted(text, (written): [[string, string | null]] => {
  const [name = "", value = null] = written.split(/=(.*)/s)
  return [[name, value]]
})

/** A mapping, or a list of `NAME=value`. A name without a value is null. */
export const settings = byShape<Entries<string | null>>({ mapping: mapOf(setting), list: keyedList(assignment) })

/** A list of names, or a mapping that says more about each. */
export const named = <Value>(reader: Reader<Value>, plain: () => Value): Reader<Entries<Value>> =>
  byShape({ mapping: mapOf(reader), list: keyedList(converted(text, (name) => [[name, plain()]])) })

export const mode = converted(text, (written, spot) => {
  const isDecimal = spot.tree.shape === "scalar" && typeof spot.tree.value === "number" && !written.startsWith("0")
  const digits = isDecimal ? Number(written).toString(8) : written.replace(/^0o/, "")
  return /^[0-7]{1,5}$/.test(digits) ? digits.padStart(4, "0") : refuse(spot, "must be a mode, such as 0440")
})

export interface Port {
  readonly target: number
  /** A number or a range. Without it, any free port. */
  readonly published?: string
  readonly host_ip?: string
  readonly protocol?: string
  readonly name?: string
}

export function rangeIn(written: string): number[] | undefined {
  const [, first, last = first] = /^(\d{1,5})(?:-(\d{1,5}))?$/.exec(written) ?? []
  const length = Number(last) - Number(first) + 1
  return length > 0 ? Array.from({ length }, (_, at) => Number(first) + at) : undefined
}

function shortPorts(written: string, spot: Spot): Port[] | undefined {
  const [, host_ip, published = "", target = "", protocol = "tcp"] =
    /^(?:(?:\[?([\w.:]*)\]?:)?([\d-]*):)?([\d-]+)(?:\/([a-z]+))?$/i.exec(written.trim()) ?? []
  const [targets, sources] = [rangeIn(target), published ? rangeIn(published) : []]
  if (!targets || !sources) return refuse(spot, "must be [[ADDRESS:]PUBLISHED:]TARGET[/PROTOCOL], such as 8080:80")
  if (targets.length > MAX_PORTS_IN_RANGE) return refuse(spot, "is over the limit of 1,000 ports in a range")
  if (targets.length > 1 && published && sources.length !== targets.length)
    return refuse(spot, "has ranges of different lengths")
  return targets.map((one, at) => ({
    target: one,
    published: targets.length > 1 ? sources[at]?.toString() : published,
    host_ip,
    protocol,
  }))
}

const longPort = converted(
  struct({
    target: number,
    published: text,
    host_ip: text,
    protocol: text,
    name: text,
    mode: moot,
    app_protocol: moot,
  }),
  ({ target, ...rest }, spot) => (target === undefined ? refuse(spot, "needs a target") : [{ target, ...rest }]),
)

const identityOf = ({ host_ip, published, target, protocol = "tcp" }: Port): string =>
  `${host_ip || "0.0.0.0"}:${published ?? ""}:${target}/${protocol.toLowerCase()}`

export const ports = keyedList(
  converted(byShape<readonly Port[]>({ scalar: converted(text, shortPorts), mapping: longPort }), (found) =>
    found.map((port) => [identityOf(port), asWhole(port)] as const),
  ),
)

const PROPAGATIONS = ["private", "rprivate", "slave", "rslave", "shared", "rshared"] as const

const longMount = struct({
  type: oneOf("bind", "volume", "tmpfs", "image", "npipe", "cluster"),
  source: text,
  target: text,
  read_only: flag,
  consistency: moot,
  bind: struct({
    propagation: oneOf(...PROPAGATIONS),
    create_host_path: flag,
    selinux: text,
    recursive: unsupported(),
  }),
  volume: struct({ nocopy: flag, subpath: unsupported(), labels: unsupported() }),
  tmpfs: struct({ size: bytes, mode }),
  image: moot,
})

export interface Mount extends Read<typeof longMount> {
  readonly target: string
  /** Its source was written as a path from the project's directory. */
  readonly isRelative?: boolean
}

const MOUNT_OPTION = /^(r[ow]|nocopy|[zZ]|cached|delegated|consistent|r?(private|slave|shared))$/

function shortMount(written: string, spot: Spot): Read<typeof longMount> | undefined {
  const [source = "", target, options, ...more] = written.split(":")
  if (target === undefined) return { type: "volume", target: source }
  const words = options?.split(",") ?? []
  if (!source || more.length > 0 || !target.startsWith("/") || !words.every((word) => MOUNT_OPTION.test(word)))
    return refuse(spot, "must be SOURCE:/TARGET, with options such as :ro after it")
  const common = { source, target, read_only: words.includes("ro") }
  if (!/^[./~]/.test(source)) return { ...common, type: "volume", volume: { nocopy: words.includes("nocopy") } }
  const propagation = PROPAGATIONS.find((word) => words.includes(word))
  return { ...common, type: "bind", bind: { propagation, selinux: words.find((word) => /^z$/i.test(word)) } }
}

export const cleaned = (target: string): string => posix.normalize(target).replace(/(?<=.)\/$/, "")

function completed(mount: Read<typeof longMount>, spot: Spot): Mount | undefined {
  const { type, source = "", target } = mount
  if (!type || !target) return refuse(spot, `needs a ${type ? "target" : "type"}`)
  if (type !== "bind") return { ...mount, target: cleaned(target) }
  if (!source) return refuse(spot, "needs a source")
  const isFromHere = spot.tree.shape === "scalar" && /^\$\{?PWD\b/.test(spot.tree.text)
  const isRelative = isFromHere || !(isAbsolute(source) || source.startsWith("~"))
  return { ...mount, source: resolved(source, spot), target: cleaned(target), isRelative }
}

export const mounts = listBy(
  converted(byShape({ scalar: converted(text, shortMount), mapping: longMount }), completed),
  ({ target }) => target,
)

export interface Tmpfs {
  readonly path: string
  readonly size?: number
  readonly exec?: boolean
  readonly fsUser?: number
  readonly fsGroup?: number
  readonly fsMode?: string
}

export const tmpfs = converted(text, (written, spot): Tmpfs | undefined => {
  const [target = "", options] = written.split(/:(.*)/s)
  let found: Tmpfs = { path: cleaned(target) }
  for (const option of options ? options.split(",") : []) {
    const [name = "", value = ""] = option.split("=")
    if (name === "size" && bytesIn(value) !== undefined) found = { ...found, size: bytesIn(value) }
    else if (name === "mode") found = { ...found, fsMode: value }
    else if (name === "uid" || name === "gid")
      found = { ...found, [name === "uid" ? "fsUser" : "fsGroup"]: Number(value) }
    else if (name === "exec") found = { ...found, exec: true }
    else if (!["rw", "noexec", "nosuid", "nodev", "noatime", "relatime"].includes(name))
      return refuse(spot, `has the option ${option}, which is not supported`)
  }
  return found
})

const longGrant = struct({ source: text, target: text, uid: number, gid: number, mode })

/** A service's secrets or configs, by where each goes. A relative target is in `folder`. */
export const grants = (folder: string): Reader<Entries<Read<typeof longGrant> & { source: string; target: string }>> =>
  listBy(
    converted(
      byShape<Read<typeof longGrant>>({ scalar: converted(text, (source) => ({ source })), mapping: longGrant }),
      ({ source, target, ...rest }, spot) =>
        source ? { ...rest, source, target: posix.resolve(folder, target || source) } : refuse(spot, "needs a source"),
    ),
    ({ target }) => target,
  )

const longDevice = struct({ source: text, target: text, permissions: text })

function shortDevice(written: string): Read<typeof longDevice> {
  const [source, ...rest] = written.split(":")
  return rest[0]?.startsWith("/") ? { source, target: rest[0], permissions: rest[1] } : { source, permissions: rest[0] }
}

export const devices = listBy(
  byShape({ scalar: converted(text, shortDevice), mapping: longDevice }),
  ({ source = "", target = source }) => target,
)

const hostEntry = (name: string, address: string): string => `${name}:${address.replace(/^\[(.*)\]$/, "$1")}`

/** Each as `NAME:ADDRESS`. */
export const extraHosts = byShape<readonly string[]>({
  list: converted(texts, (entries) =>
    entries.map((entry) => {
      const [name = "", address = ""] = entry.split(entry.includes("=") ? /=(.*)/s : /:(.*)/s)
      return hostEntry(name, address)
    }),
  ),
  mapping: converted(
    mapOf(byShape<readonly string[]>({ scalar: converted(text, (one) => [one]), list: texts })),
    (hosts, spot) =>
      placed(
        Object.entries(hosts).flatMap(([name, addresses]) => addresses.map((address) => hostEntry(name, address))),
        spot,
      ),
  ),
})
