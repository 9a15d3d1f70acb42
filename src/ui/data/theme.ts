import { Cell, remembered } from "./cell.ts"

const chosen = remembered("runelog.theme")
const prefersDark = matchMedia("(prefers-color-scheme: dark)")

export const isDark = new Cell(false)

function adopt(): void {
  const theme = chosen.value ?? (prefersDark.matches ? "dark" : "light")
  document.documentElement.dataset.theme = theme
  isDark.set(theme === "dark")
}
chosen.subscribe(adopt)
prefersDark.addEventListener("change", adopt)
adopt()

/** Going back to the system's own follows the system again. */
export const switchTheme = (): void =>
  chosen.set(isDark.value !== prefersDark.matches ? undefined : isDark.value ? "light" : "dark")
