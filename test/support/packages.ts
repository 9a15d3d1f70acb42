import { hash } from "node:crypto"
import { writeFileSync } from "node:fs"
import { join } from "node:path"
import { gzipSync } from "node:zlib"
import { Header } from "tar"
import { idOf } from "../../domain/package/header-spec.ts"
import { preambleOf } from "../../src/contract/ipk.ts"

/** A tar archive of `{ path, type?, text?, linkpath?, size?, mode? }`, however unwise they are. */
export function tarWith(members) {
  const blocks = members.flatMap(({ text = "", ...fields }) => {
    const [header, body] = [Buffer.alloc(512), Buffer.from(text)]
    new Header({ type: "File", mode: 0o644, size: body.length, ...fields }).encode(header)
    return [header, body, Buffer.alloc(-body.length & 511)]
  })
  return Buffer.concat([...blocks, Buffer.alloc(1024)])
}

export const headerFor = (archive, { name = "site", version = "1.0.0", ...release } = {}) => ({
  metadata: { name, version },
  release: {
    ...{ version, os: "all", arch: "src", compress: "gzip" },
    ...{ size: archive.length, checksum: `sha256:${hash("sha256", archive)}` },
    ...release,
  },
})

/** Writes an IPK file around some members, and gives its path. */
export function writeIpk(directory, members, identity = {}) {
  const archive = gzipSync(tarWith(members), { level: 0 })
  const header = headerFor(archive, identity)
  const path = join(directory, `${idOf(header)}.ipk`)
  writeFileSync(path, Buffer.concat([preambleOf(header), archive]))
  return path
}
