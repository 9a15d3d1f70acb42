import { Check, Menu, Search } from "lucide"
import type { VNode } from "preact"
import { useEffect, useErrorBoundary, useState } from "preact/hooks"
import { messageOf } from "../../contract/thrown.ts"
import { useCell } from "../data/cell.ts"
import { useKeys } from "../data/keys.ts"
import { outage, useRows } from "../data/live.ts"
import { useAt } from "../data/moment.ts"
import { amend, go, href, place, useParams } from "../data/place.ts"
import { caller } from "../data/session.ts"
import { switchTheme } from "../data/theme.ts"
import { pageAt } from "../pages/index.tsx"
import { news } from "../parts/action.tsx"
import { Icon, IconButton } from "../parts/icon.tsx"
import { Choice } from "../parts/layout.tsx"
import { Failure, Notice } from "../parts/states.tsx"
import { Help } from "./help.tsx"
import { Palette } from "./palette.tsx"
import { sections } from "./sections.ts"
import { Sidebar } from "./sidebar.tsx"
import { Slider } from "./slider.tsx"
import { Why } from "./why.tsx"

const NEWS_MS = 4_000

function News(): VNode {
  const latest = useCell(news)
  useEffect(() => {
    const fading = setTimeout(() => news.set(undefined), NEWS_MS)
    return () => clearTimeout(fading)
  }, [latest])
  return (
    <output class="news">
      {latest && <Icon of={Check} />}
      {latest?.text}
    </output>
  )
}

function Namespaces(): VNode {
  const { ns = "" } = useParams()
  const names = new Set([...(useRows("namespaces").value ?? []).map(({ name }) => name), ns].filter(Boolean))
  return (
    <Choice
      label="Namespace"
      value={ns}
      options={[["", "All namespaces"], ...names]}
      onChoose={(ns) => amend({ ns })}
    />
  )
}

function Content({ path }: { readonly path: readonly string[] }): VNode {
  const [error] = useErrorBoundary()
  return error ? <Failure error={error} /> : pageAt(path)
}

const find = (selector: string): HTMLElement | null => document.querySelector(selector)

export function Shell(): VNode {
  const { path, params } = useCell(place)
  const [trouble, isPast] = [useCell(outage), useAt() !== undefined]
  const [opened, setOpened] = useState<"palette" | "help" | "menu">()
  const close = (): void => setOpened(undefined)
  const page = path.join("/")
  useCell(caller)
  useEffect(() => setOpened((one) => (one === "menu" ? undefined : one)), [page])
  useKeys({
    "mod k": () => setOpened("palette"),
    "/": () => (find("main .search input") ? find("main .search input")?.focus() : setOpened("palette")),
    "?": () => setOpened("help"),
    t: switchTheme,
    w: () => (find("tr:focus-within .why") ?? find(".page-head .why"))?.click(),
    ...Object.fromEntries(sections().flatMap(({ key, path }) => (key ? [[`g ${key}`, () => go(href(path))]] : []))),
  })
  return (
    <div class="shell" data-past={isPast} data-menu={opened === "menu"}>
      <Sidebar onHelp={() => setOpened("help")} />
      <header class="topbar">
        <IconButton class="menu" of={Menu} label="Menu" onClick={() => setOpened(opened ? undefined : "menu")} />
        <Namespaces />
        <button type="button" class="button finder" onClick={() => setOpened("palette")}>
          <Icon of={Search} /> <span>Go to…</span> <kbd>Ctrl K</kbd>
        </button>
      </header>
      <main key={page}>
        {trouble !== undefined && <Notice tone="warn">What you see may be out of date. {messageOf(trouble)}</Notice>}
        <Content path={path} />
      </main>
      <Slider />
      <News />
      {params.why && <Why key={params.why} path={params.why} />}
      {opened === "palette" && <Palette close={close} />}
      {opened === "help" && <Help close={close} />}
    </div>
  )
}
