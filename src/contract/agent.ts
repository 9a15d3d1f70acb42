import { readdir, readFile } from "node:fs/promises"

/** The build puts a copy beside the bundle. */
const FOLDER = new URL("./agent/", import.meta.url)

/** The scripts that stand in for InnerStack's agent in an app's containers, by name. */
export async function agentScripts(): Promise<Record<string, string>> {
  const names = (await readdir(FOLDER)).sort()
  const texts = await Promise.all(names.map((name) => readFile(new URL(name, FOLDER), "utf8")))
  return Object.fromEntries(names.map((name, at) => [name, texts[at] ?? ""]))
}
