const CPU = /^(?:(\d{1,9})m|(\d{1,6}(?:\.\d+)?|\.\d+))$/
const MEMORY = /^(\d+(?:\.\d+)?|\.\d+) ?(?:([kmgtpe])(i?))?b?$/i

/** Millicores, from `0.5`, `2` or `500m`. */
export function parseCpu(text: string): number | undefined {
  const [, millicores, cores] = CPU.exec(text) ?? []
  if (millicores !== undefined) return Number(millicores)
  return cores === undefined ? undefined : Math.ceil(Number(`${cores}e3`))
}

/** Bytes. `512m` and `512MB` are powers of 1000, and `512Mi` of 1024. */
export function parseBytes(text: string): number | undefined {
  const [, amount, unit, binary] = MEMORY.exec(text) ?? []
  const power = unit === undefined ? 0 : "kmgtpe".indexOf(unit.toLowerCase()) + 1
  const bytes = Math.round(Number(amount) * (binary ? 1024 : 1000) ** power)
  return Number.isSafeInteger(bytes) ? bytes : undefined
}
