import { X } from "lucide"
import type { ComponentChildren, VNode } from "preact"
import { useLayoutEffect, useRef } from "preact/hooks"
import { IconButton } from "./icon.tsx"

interface Props {
  readonly title: string
  readonly kind?: "modal" | "drawer" | "palette"
  readonly onClose: () => void
  readonly children: ComponentChildren
}

/** The browser traps the focus, gives it back, and closes it on Escape. */
export function Dialog({ title, kind = "modal", onClose, children }: Props): VNode {
  const dialog = useRef<HTMLDialogElement>(null)
  useLayoutEffect(() => {
    const element = dialog.current
    element?.showModal()
    return () => element?.close()
  }, [])
  const close = (): void => dialog.current?.close()
  return (
    <dialog
      ref={dialog}
      class={kind}
      aria-label={title}
      onClose={({ currentTarget }) => currentTarget.isConnected && onClose()}
      onPointerDown={({ target }) => target === dialog.current && close()}
    >
      <div>
        {kind !== "palette" && (
          <header>
            <h2>{title}</h2>
            <IconButton of={X} label="Close" onClick={close} />
          </header>
        )}
        {children}
      </div>
    </dialog>
  )
}
