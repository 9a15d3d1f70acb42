/** The items of a stream, or only its first `count`. */
export async function collect(iterable, count = Infinity) {
  const items = []
  for await (const item of iterable) if (items.push(item) === count) break
  return items
}
