import { randomBytes } from "node:crypto"
import { readdirSync, readFileSync, statSync } from "node:fs"
import { join } from "node:path"
import { gzipSync } from "node:zlib"
import * as Result from "effect/Result"
import { expect, it, onTestFinished } from "vitest"
import { ciphered } from "../../../src/contract/cipher.ts"
import { BlobError } from "../../../src/ports/blobs.ts"
import { VaultOutage } from "../../../src/ports/vault.ts"
import { parcelsOf } from "../../../src/runners/volumes/parcels.ts"
import { Shelf } from "../../../src/runners/volumes/shelf.ts"
import { tarWith } from "../../support/packages.ts"
import { removeDir, scratchDir } from "../../support/rune.ts"

const MINUTE_MS = 60_000
const TAR = tarWith([{ path: "private/file", text: "contents", mode: 0o600 }])

function shelfForTest() {
  const home = scratchDir()
  onTestFinished(() => removeDir(home))
  const root = join(home, "archives")
  const reads = []
  const key = randomBytes(32)
  const vault = {
    archiveFor: async (_, blobDigest) =>
      blobDigest === "locked"
        ? Result.fail({ isPassing: true, message: "Away." })
        : Result.succeed({ blobDigest, key }),
  }
  const blobs = {
    async *read(digest) {
      reads.push(digest)
      yield* ciphered([digest === "zipped" ? gzipSync(TAR) : TAR], key)
      if (digest === "damaged") throw new BlobError({ reason: "Unavailable", message: "It was damaged on its way." })
    },
  }
  const shelf = new Shelf(root)
  const stock = (archive) =>
    shelf.stock(parcelsOf({ id: "I1", template: { volumes: [{ archive }] } }, { blobs, vault })[0])
  return { root, reads, shelf, stock }
}

it("fetches an archive once, however many ask, for every user to read", async () => {
  const { root, reads, stock } = shelfForTest()
  expect(await Promise.all([stock("zipped"), stock("zipped")])).toEqual([true, true])
  expect([await stock("zipped"), reads]).toEqual([false, ["zipped"]])
  expect(readFileSync(join(root, "zipped/private/file"), "utf8")).toBe("contents")
  expect(["", "zipped", "zipped/private/file"].map((path) => statSync(join(root, path)).mode & 0o777)).toEqual([
    0o700, 0o755, 0o644,
  ])
})

it("keeps nothing of one whose source fails after its last byte", async () => {
  const { root, stock } = shelfForTest()
  await expect(stock("damaged")).rejects.toBeInstanceOf(BlobError)
  expect(readdirSync(root)).toEqual([])
})

it("is not to blame when no server can give a key", async () => {
  await expect(shelfForTest().stock("locked")).rejects.toBeInstanceOf(VaultOutage)
})

it("removes one that has been unused for a quarter of an hour", async () => {
  const { root, shelf, stock } = shelfForTest()
  for (const digest of ["running", "unused", "used-between"]) await stock(digest)
  const after = (minutes) => shelf.tidy(() => ["running"], minutes * MINUTE_MS).then(() => readdirSync(root))
  await after(0)
  await stock("used-between")
  expect(await after(14)).toEqual(["running", "unused", "used-between"])
  expect(await after(15)).toEqual(["running", "used-between"])
  expect(await after(29)).toEqual(["running"])
})
