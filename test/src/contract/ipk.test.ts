import { execFileSync } from "node:child_process"
import { hash } from "node:crypto"
import { mkdtempSync, readdirSync, readFileSync, realpathSync, statSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { Readable } from "node:stream"
import { gzipSync } from "node:zlib"
import fc from "fast-check"
import { afterAll, describe, expect, it } from "vitest"
import { digestOf } from "../../../domain/package/header-spec.ts"
import { IpkFile, preambleOf } from "../../../src/contract/ipk.ts"
import { inspectTar, unpackTar } from "../../../src/contract/tar.ts"
import { Unsound } from "../../../src/contract/unsound.ts"
import { tarOf } from "../../../src/ports/package-bytes.ts"
import { describeWith } from "../../support/needs.ts"
import { headerFor, tarWith } from "../../support/packages.ts"
import { removeDir, scratchDir } from "../../support/rune.ts"

const home = realpathSync(scratchDir())
afterAll(() => removeDir(home))

const link = (path, linkpath, type = "SymbolicLink") => ({ path, linkpath, type })
const MEMBERS = [
  { path: "bin/", type: "Directory" },
  { path: "bin/run", text: "#!/bin/sh\n", mode: 0o4700 },
  { path: "lib/libx.so.1.2", text: "library ".repeat(200) },
  link("lib/libx.so.1", "libx.so.1.2"),
  link("lib/libx.so", "libx.so.1"),
  link("bin/lib", "../lib"),
  link("bin/again", "bin/run", "Link"),
  { path: "./empty" },
]
const TAR = tarWith(MEMBERS)

const COMPRESSORS = {
  "": (bytes) => bytes,
  gzip: gzipSync,
  xz: (input) => execFileSync("xz", ["-0"], { input }),
}
const wrapped = (archive, compress) => Buffer.concat([preambleOf(headerFor(archive, { compress })), archive])

/** All that happens to a file between a push and a mount. Gives the folder that it was unpacked into. */
function delivered(bytes) {
  const place = mkdtempSync(join(home, "case-"))
  writeFileSync(join(place, "given.ipk"), bytes)
  return IpkFile.use(join(place, "given.ipk"), async (ipk) => {
    const chunks = await ipk.digests()
    const blobs = {
      async *read(digest) {
        yield await ipk.chunk(chunks.indexOf(digest))
      },
    }
    const build = { chunks, digest: digestOf(ipk.header), compress: ipk.header.release.compress ?? "" }
    await inspectTar(tarOf(blobs, build))
    const folder = mkdtempSync(join(place, "root-"))
    await unpackTar(folder, tarOf(blobs, build)).catch((cause) => {
      throw new Error("A server took what a node cannot unpack", { cause })
    })
    expect(readdirSync(place)).toHaveLength(2)
    return folder
  })
}

/** The refusal, if there is one. Any other failure is a crash. */
const refusalOf = (bytes) =>
  delivered(bytes).then(
    () => undefined,
    (error) => {
      if (!(error instanceof Unsound)) throw error
      expect(error.message).toMatch(/^(is|has|ends|expands) [^\n]{10,600}$/)
      expect(error.message).not.toMatch(/undefined|\[object/)
      return error.message
    },
  )

describeWith(["xz"], "an IPK file", () => {
  it.each(Object.keys(COMPRESSORS))(
    "compressed with '%s' unpacks with its links, and no set-id bit",
    async (compress) => {
      const folder = await delivered(wrapped(COMPRESSORS[compress](TAR), compress))
      expect(readFileSync(join(folder, "bin/lib/libx.so"), "utf8")).toBe(MEMBERS[2].text)
      expect(readFileSync(join(folder, "empty"), "utf8")).toBe("")
      expect(statSync(join(folder, "bin/again")).mode & 0o7700).toBe(0o700)
    },
  )

  it("is read from a header with keys that are not ours", async () => {
    const header = headerFor(TAR, { compress: undefined, signer: "somebody" })
    expect(await refusalOf(Buffer.concat([preambleOf({ ...header, file: { state: "" } }), TAR]))).toBeUndefined()
  })

  const damage = fc.oneof(
    fc.record({ at: fc.nat(), cut: fc.constant(1), add: fc.uint8Array({ minLength: 1, maxLength: 1 }) }),
    fc.record({ at: fc.nat(), cut: fc.nat(600), add: fc.uint8Array({ maxLength: 600 }) }),
    fc.record({ at: fc.nat(), cut: fc.constant(Infinity), add: fc.constant(new Uint8Array()) }),
  )
  const damaged = (bytes, { at, cut, add }) =>
    Buffer.concat([bytes.subarray(0, at % bytes.length), add, bytes.subarray((at % bytes.length) + cut)])
  const compressions = fc.constantFrom("", "", "gzip", "gzip", "xz")

  it("that is damaged anywhere is refused in a sentence, unless its archive is untouched", async () => {
    const archives = Object.fromEntries(Object.entries(COMPRESSORS).map(([name, compress]) => [name, compress(TAR)]))
    const property = fc.asyncProperty(compressions, damage, async (compress, harm) => {
      const bytes = damaged(wrapped(archives[compress], compress), harm)
      if ((await refusalOf(bytes)) === undefined)
        expect(bytes.subarray(-archives[compress].length).equals(archives[compress])).toBe(true)
    })
    await fc.assert(property, { numRuns: 300 })
  })

  it("that was damaged before its digest was taken is refused in a sentence, or unpacks", async () => {
    const refusals = new Set()
    const property = fc.asyncProperty(compressions, damage, fc.boolean(), async (compress, harm, isInside) => {
      const squeeze = COMPRESSORS[compress]
      const archive = isInside ? squeeze(damaged(TAR, harm)) : damaged(squeeze(TAR), harm)
      refusals.add((await refusalOf(wrapped(archive, compress)))?.replace(/ \(.*/, ""))
    })
    await fc.assert(property, { numRuns: 200 })
    for (const what of ["sound gzip data", "sound xz data", "a sound tar archive", "a whole tar archive"])
      expect(refusals).toContain(`is not ${what}`)
  })
})

describe("an archive", () => {
  it("of any members is refused, or unpacks with every link leading inside", async () => {
    const path = fc.array(fc.constantFrom("a", "b", "c", "a", "b", "..", ".", ""), { minLength: 1, maxLength: 3 })
    const paths = path.map((names) => names.join("/") || "d")
    const member = fc.oneof(
      fc.record({ path: paths, type: fc.constantFrom("File", "Directory") }),
      fc.record({ path: paths, linkpath: paths, type: fc.constantFrom("SymbolicLink", "SymbolicLink", "Link") }),
    )
    let taken = 0
    const property = fc.asyncProperty(fc.array(member, { maxLength: 4 }), async (members) => {
      const bytes = wrapped(tarWith(members), "")
      if (await refusalOf(bytes)) return
      taken += 1
      const folder = await delivered(bytes)
      const ends = members.flatMap(({ path }) => resolved(join(folder, path)) ?? [])
      expect(ends.filter((end) => !`${end}/`.startsWith(`${folder}/`))).toEqual([])
    })
    await fc.assert(property, { numRuns: 300 })
    expect(taken).toBeGreaterThan(50)
  })

  it.each([
    [[{ path: "a/../../etc/passwd" }], 'escapes its directory: "a/../../etc/passwd"'],
    [[{ path: "/etc/passwd" }], 'escapes its directory: "/etc/passwd"'],
    [[link("etc", "/etc")], 'links out of its directory: "etc"'],
    [[link("a/up", "../..")], 'links out of its directory: "a/up"'],
    [[link("here", "."), link("up", "here/..")], 'links out of its directory: "up"'],
    [[link("a", "b"), { path: "a/file" }], 'clashes with an earlier link: "a/file"'],
    [[link("shadow", "../etc/shadow", "Link")], 'is a hard link to no earlier file: "shadow"'],
    [[{ path: "disk", type: "BlockDevice" }], 'is not a file, a folder or a link: "disk"'],
    [[{ path: "bomb", size: 3 * 2 ** 30 }], "expands past the limit of 2 GiB"],
  ])("is refused by name: %j", async (members, message) => {
    expect(await refusalOf(wrapped(gzipSync(tarWith(members)), "gzip"))).toContain(message)
  })

  it("is refused when it is compressed twice, or trails zeros without end", async () => {
    expect(await refusalOf(wrapped(gzipSync(gzipSync(TAR)), "gzip"))).toContain("is gzip data where")
    async function* endless() {
      yield TAR
      for (const zeros = Buffer.alloc(2 ** 20); ; ) yield zeros
    }
    await expect(inspectTar(endless())).rejects.toThrow("expands past the limit of 2 GiB")
  })

  it("is refused at its end if its chunks do not add up to its digest", async () => {
    const blobs = { read: () => Readable.from([TAR]) }
    const build = { chunks: ["one"], digest: hash("sha256", "another"), compress: "" }
    await expect(inspectTar(tarOf(blobs, build))).rejects.toThrow(`its SHA-256 is ${hash("sha256", TAR)}`)
  })
})

/** Nothing for a link that dangles or loops. */
function resolved(path) {
  try {
    return realpathSync.native(path)
  } catch {
    return undefined
  }
}
