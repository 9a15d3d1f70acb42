import { onTestFinished } from "vitest"
import { LogStore } from "../../../src/observe/store/store.ts"
import { systemTime } from "../../../src/ports/time.ts"
import { removeDir, scratchDir } from "../../support/rune.ts"

export const shell = (name, script, more = {}) => ({ name, process: { command: "sh", args: ["-c", script] }, ...more })

export function openStore(options = {}) {
  const folder = options.folder ?? scratchDir()
  const store = new LogStore({
    retentionMs: 86_400_000,
    maxBytes: 2 ** 30,
    time: systemTime,
    warn: () => {},
    ...options,
    folder,
  })
  onTestFinished(() => store.close().then(() => removeDir(folder)))
  return store
}

export async function write(store, service, texts, { time = Date.now(), position = "end" } = {}) {
  const lines = texts.map((text) => ({ time, stream: "stdout", text }))
  await store.append(service, { namespace: "shop", service, instance: `${service}-0` }, { lines, position })
  await store.placeOf(service)
}

/** Every line of a search, oldest first. */
export async function allLines(client, query, more = {}) {
  const lines = []
  let cursor: string | undefined
  do {
    const page = await client.observe.search({ query, direction: "forward", limit: 2_000, cursor, ...more })
    lines.push(...page.items.map(({ text }) => text))
    cursor = page.next
  } while (cursor)
  return lines
}
