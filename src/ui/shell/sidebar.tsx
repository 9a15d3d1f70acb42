import { Keyboard, LogOut, Moon, Sun } from "lucide"
import type { VNode } from "preact"
import { useCell } from "../data/cell.ts"
import { useRows } from "../data/live.ts"
import { href, place } from "../data/place.ts"
import { caller, signOut } from "../data/session.ts"
import { isDark, switchTheme } from "../data/theme.ts"
import { Icon, IconButton, Logo } from "../parts/icon.tsx"
import { OTHER_KINDS, type Section, sections } from "./sections.ts"

function Firing(): VNode | null {
  const count = useRows("alertrules").value?.filter(({ state }) => state === "firing").length
  return count ? (
    <span class="count" title="Firing">
      {count}
    </span>
  ) : null
}

export function Sidebar({ onHelp }: { readonly onHelp: () => void }): VNode {
  const [current = ""] = useCell(place).path
  const all = sections()
  const link = ({ path, title, icon }: Section): VNode => (
    <a key={path} href={href(path)} aria-current={path === current ? "page" : undefined}>
      {icon && <Icon of={icon} />}
      {title}
      {path === "alertrules" && <Firing />}
    </a>
  )
  return (
    <aside class="sidebar">
      <a class="brand" href={href("")}>
        <Logo /> Runelog
      </a>
      <nav aria-label="Sections">
        {[...new Set(all.map(({ group }) => group))].map((name) => {
          const members = all.filter(({ group }) => group === name)
          return name === OTHER_KINDS ? (
            <details key={name} open={members.some(({ path }) => path === current)}>
              <summary>{name}</summary>
              {members.map(link)}
            </details>
          ) : (
            <div key={name}>
              {name && <span class="label">{name}</span>}
              {members.map(link)}
            </div>
          )
        })}
      </nav>
      <footer>
        <span class="who">{caller.value?.actor.replace(/^user:/, "")}</span>
        <IconButton of={Keyboard} label="Keyboard shortcuts" onClick={onHelp} />
        <IconButton of={useCell(isDark) ? Sun : Moon} label="Switch theme" onClick={switchTheme} />
        <IconButton of={LogOut} label="Sign out" onClick={() => void signOut().catch(() => {})} />
      </footer>
    </aside>
  )
}
