import { cpSync, existsSync, readdirSync, readFileSync, statSync } from "node:fs"
import { join } from "node:path"
import { Level } from "level"
import { removeDir, scratchDir } from "./rune.ts"

/** Inside a longer text, base64 can meet a value at any of three offsets. */
function spellingsOf(value) {
  const base64 = [0, 1, 2].flatMap((shift) =>
    ["base64", "base64url"].map((encoding) => Buffer.from(value).subarray(shift).toString(encoding).slice(0, -4)),
  )
  const hex = Buffer.from(value).toString("hex")
  return [Buffer.from(value), hex, hex.toUpperCase(), ...base64]
}

/** The names of the places, given as `{ name: bytes }`, that hold the value in plain, base64 or hex. */
export const placesWith = (value, places) =>
  Object.keys(places).filter((name) => spellingsOf(value).some((one) => Buffer.from(places[name]).includes(one)))

/** From a copy, so that its node may be running. */
async function decodedLevel(folder) {
  const copy = scratchDir()
  try {
    cpSync(folder, copy, { recursive: true })
    const db = new Level(copy, { keyEncoding: "buffer", valueEncoding: "buffer" })
    return Buffer.concat(
      (
        await db
          .iterator()
          .all()
          .finally(() => db.close())
      ).flat(),
    )
  } finally {
    removeDir(copy)
  }
}

/** Every file under a folder, and the records of every LevelDB there, which compresses its files. */
export async function contentsOf(dir) {
  const places = {}
  for (const name of readdirSync(dir, { recursive: true })) {
    const path = join(dir, name)
    if (statSync(path, { throwIfNoEntry: false })?.isFile()) places[name] = readFileSync(path)
    else if (existsSync(join(path, "CURRENT"))) places[`${name} (decoded)`] = await decodedLevel(path)
  }
  return places
}
