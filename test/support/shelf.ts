/** A shelf on a map. `sync` is given each write to carry out. */
export function memoryShelf(records = new Map(), sync = async (land) => land()) {
  const keysIn = ({ gte, lt }) => [...records.keys()].filter((key) => key >= gte && key < lt).sort()
  return {
    put: (given) =>
      sync(() => {
        for (const [key, bytes] of given) records.set(key, Buffer.from(bytes))
      }),
    async *scan(range, reverse) {
      yield* (reverse ? keysIn(range).reverse() : keysIn(range)).map((key) => records.get(key))
    },
    clear: (range) =>
      sync(() => {
        for (const key of keysIn(range)) records.delete(key)
      }),
  }
}
