import { useEffect, useRef } from "preact/hooks"

const SEQUENCE_MS = 1_500

let leadUntil = 0
let stroke = ""

/** Names each stroke once, for all listeners: `j`, `g s` or `mod k`. One that is meant for a field has no name. */
function nameStroke({ key, target, ctrlKey, metaKey, altKey, timeStamp }: KeyboardEvent): void {
  const isTyping = target instanceof Element && target.matches("input:not([type=range]), textarea, select")
  const isElsewhere = isTyping || altKey || document.querySelector("dialog[open]") !== null
  stroke = ctrlKey || metaKey ? `mod ${key}` : isElsewhere ? "" : timeStamp < leadUntil ? `g ${key}` : key
  leadUntil = stroke === "g" ? timeStamp + SEQUENCE_MS : 0
}
addEventListener("keydown", nameStroke, { capture: true })

export function useKeys(actions: Readonly<Record<string, () => void>>): void {
  const latest = useRef(actions)
  latest.current = actions
  useEffect(() => {
    const act = (event: KeyboardEvent): void => {
      if (!Object.hasOwn(latest.current, stroke)) return
      event.preventDefault()
      latest.current[stroke]?.()
    }
    addEventListener("keydown", act)
    return () => removeEventListener("keydown", act)
  }, [])
}
