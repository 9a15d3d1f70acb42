export const NOTICE = "`npm run docs` writes this page from the code."

export const code = (text) => `\`${text}\``

/** Outside of code, angle brackets and stars would be read as markup. */
export const prose = (text) => text.replace(/`[^`]*`|[<*]/g, (found) => (found.length > 1 ? found : `\\${found}`))

const row = (cells) => `| ${cells.map((cell) => cell.replaceAll("|", "\\|")).join(" | ")} |`

export const table = (headings, rows) => [headings, headings.map(() => "---"), ...rows].map(row).join("\n")

export const page = (...blocks) => `${blocks.flat(2).filter(Boolean).join("\n\n")}\n`
