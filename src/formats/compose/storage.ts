import { existsSync, readdirSync } from "node:fs"
import { relative } from "node:path"
import { COMPANY_LABEL, DOCKER_STORAGE } from "../../../domain/volume/model.ts"
import { isWithin } from "../../../domain/volume/mount-spec.ts"
import { isDirectory } from "./discover.ts"
import type { Draft } from "./draft.ts"
import { originOf, placed } from "./findings.ts"
import { resourceLabels } from "./lifecycle.ts"
import { shown } from "./load.ts"
import { namer, slug } from "./names.ts"
import { filled, type Member } from "./project.ts"
import { type Ledger, type Sheet, sizeOf } from "./sheet.ts"
import type { Mount, Tmpfs } from "./syntax.ts"
import { UPLOADED_NAME } from "./upload.ts"

/** A mount's name is part of that of its volume, with its service's. */
const LONGEST_MOUNT_NAME = 28

/** Its own, over those of `volumes_from`. */
function mountsOf(sheet: Sheet, { service }: Member, trail: readonly Member[] = []): Mount[] {
  const borrowed = (service.volumes_from ?? []).flatMap((entry) => {
    const [key = "", access] = entry.split(":")
    const lender = sheet.ledger.project.members.get(key)
    if (!lender || trail.includes(lender)) return []
    return mountsOf(sheet, lender, [...trail, lender]).flatMap((mount) => {
      if (mount.type === "tmpfs") return []
      if (mount.source) return placed({ ...mount, read_only: mount.read_only || access === "ro" }, originOf(mount))
      return sheet.refuse("volumes_from", `cannot share the anonymous volume at ${mount.target}; give it a name`) ?? []
    })
  })
  return [...new Map([...borrowed, ...Object.values(service.volumes ?? {})].map((one) => [one.target, one])).values()]
}

/** Any number of services may mount it. It is `recreate` that keeps two versions of one from doing so at once. */
function openVolume(ledger: Ledger, name: string, owner: unknown, mount: object): Draft {
  const draft = ledger.open("volume", name, owner, originOf(mount))
  Object.assign(draft.spec, DOCKER_STORAGE, { accessMode: "ReadWriteMany" })
  return draft
}

function volumeSourceOf(sheet: Sheet, mount: Mount): object | undefined {
  const { ledger } = sheet
  const { source: key, volume: { nocopy: noCopy } = {} } = mount
  if (!key) return { claimTemplate: DOCKER_STORAGE, noCopy }
  const volume = ledger.project.document.volumes?.[key]
  if (!volume) return sheet.refuse(originOf(mount), `names the volume "${key}", which the project does not define`)
  const name = ledger.nameOf(key, volume)
  if (!volume.external) {
    const draft = openVolume(ledger, name, volume.name ?? volume, volume)
    const driver = volume.driver && volume.driver !== "local" && { driver: volume.driver }
    draft.put("parameters", { ...volume.driver_opts, ...driver }, originOf(volume, "driver_opts"))
    draft.put("labels", resourceLabels(filled(volume.labels)))
  }
  return { claim: { name }, noCopy }
}

/** The places inside a read-only folder at which others are mounted, and whether each is a file. */
function mountPointsIn({ target }: Mount, sheet: Sheet, mounts: readonly Mount[]): [string, boolean][] {
  const { secrets = {}, configs = {}, tmpfs = [] } = sheet.service
  const isFile = ({ type, source = "" }: Mount): boolean =>
    type === "bind" && existsSync(source) && !isDirectory(source)
  const points = [
    ...mounts.map((mount): [string, boolean] => [mount.target, isFile(mount)]),
    ...tmpfs.map(({ path }): [string, boolean] => [path, false]),
    ...Object.keys({ ...secrets, ...configs }).map((path): [string, boolean] => [path, true]),
  ]
  return points.flatMap(([path, file]) =>
    path !== target && isWithin(target, path) ? [[relative(target, path), file]] : [],
  )
}

function bindSourceOf(sheet: Sheet, mount: Mount, mounts: readonly Mount[]): object | undefined {
  const { ledger } = sheet
  const { source = "", isRelative, read_only, bind } = mount
  const { uploads } = ledger.terms
  const origin = originOf(mount)
  const mayCreate = bind !== undefined && bind.create_host_path !== false
  if (!uploads || !isRelative) {
    if (bind?.selinux) sheet.warn(origin, "is not relabelled for SELinux; where that is enforced, label it yourself")
    return { hostPath: source, createHostPath: mayCreate, propagation: bind?.propagation }
  }
  const isThere = existsSync(source)
  if (!isThere && !mayCreate) return ledger.missing(origin, `names ${shown(source)}, which does not exist`)
  if (!isThere || (isDirectory(source) && readdirSync(source).length === 0)) {
    const name = slug(`${ledger.project.name}-${relative(ledger.project.directory, source)}`)
    openVolume(ledger, name, source, mount)
    sheet.warn(origin, `is the volume ${name} on this cluster, since ${shown(source)} has no files to upload`)
    return { claim: { name } }
  }
  const packed = uploads.pack(source, mountPointsIn(mount, sheet, mounts))
  if ("complaint" in packed) return sheet.refuse(origin, `cannot be uploaded: ${packed.complaint}`)
  if (!read_only) sheet.warn(origin, "is uploaded, and so is read-only on this cluster; for data, use a named volume")
  return { archive: packed.digest, subPath: UPLOADED_NAME, readOnly: true }
}

function putTmpfs(sheet: Sheet, { size, ...tmpfs }: Tmpfs, written: object): void {
  if (tmpfs.path === "/dev/shm") sheet.put("shmSize", sizeOf(size), originOf(written))
  else sheet.add("tmpfs", { ...tmpfs, size: sizeOf(size) }, originOf(written))
}

export function putStorage(sheet: Sheet): void {
  const nameFor = namer(LONGEST_MOUNT_NAME)
  const mounts = mountsOf(sheet, sheet.member)
  sheet.put("imageVolumes", { keepAs: slug(sheet.ledger.project.name) }, sheet.draft.origin)
  for (const tmpfs of sheet.service.tmpfs ?? []) putTmpfs(sheet, tmpfs, tmpfs)
  for (const mount of mounts) {
    const { type, target: mountPath, read_only: readOnly, tmpfs } = mount
    if (type === "tmpfs") putTmpfs(sheet, { path: mountPath, size: tmpfs?.size, fsMode: tmpfs?.mode }, mount)
    else if (type === "bind" || type === "volume") {
      const source = type === "bind" ? bindSourceOf(sheet, mount, mounts) : volumeSourceOf(sheet, mount)
      // An anonymous volume is found again by this name, which no other project may have.
      const name = nameFor(mount.source ? mountPath : `${sheet.ledger.project.name}${mountPath}`)
      if (source) sheet.add("volumes", { name, mountPath, readOnly, ...source }, originOf(mount))
    } else sheet.refuse(originOf(mount), `is of the type ${type}, which is not supported`)
  }
}

/** A Docker volume cannot move, so those that any one service needs together must be made on one node. */
export function keepVolumesTogether(ledger: Ledger, sheets: readonly Sheet[]): void {
  const companies = new Map<string, Set<string>>()
  for (const { draft } of sheets) {
    const { volumes = [] } = (draft.spec.template ?? draft.spec) as { volumes?: { claim?: { name: string } }[] }
    const names = volumes.flatMap(({ claim }) => claim?.name ?? [])
    const company = new Set(names.flatMap((name) => [...(companies.get(name) ?? [name])]))
    for (const name of company) companies.set(name, company)
  }
  for (const [name, company] of companies) {
    const draft = ledger.drafts.get(`volume ${name}`)
    if (company.size > 1)
      draft?.put("labels", { ...(draft.spec.labels as object), [COMPANY_LABEL]: [...company].sort()[0] })
  }
}
