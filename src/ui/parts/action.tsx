import type { IconNode } from "lucide"
import type { ComponentChildren, VNode } from "preact"
import { useState } from "preact/hooks"
import { messageOf } from "../../contract/thrown.ts"
import { Cell } from "../data/cell.ts"
import { useAt } from "../data/moment.ts"
import { Dialog } from "./dialog.tsx"
import { Icon } from "./icon.tsx"
import { Notice } from "./states.tsx"

/** What was last done, for the shell to announce. */
export const news = new Cell<{ readonly text: string } | undefined>(undefined)

interface ActionProps {
  readonly label: string
  readonly icon?: IconNode
  readonly title: string
  readonly isAllowed: boolean
  readonly children: (close: () => void) => ComponentChildren
}

/** A button that opens a form. It is off in the past, and for a user without the right. */
export function Action({ label, icon, title, isAllowed, children }: ActionProps): VNode {
  const [isOpen, setOpen] = useState(false)
  const isPast = useAt() !== undefined
  const hindrance = !isAllowed
    ? "You do not have the right to do this."
    : isPast
      ? "The past cannot be changed."
      : undefined
  const close = (): void => setOpen(false)
  return (
    <>
      <button
        type="button"
        class="button"
        disabled={hindrance !== undefined}
        title={hindrance}
        onClick={() => setOpen(true)}
      >
        {icon && <Icon of={icon} />}
        {label}
      </button>
      {isOpen && (
        <Dialog title={title} onClose={close}>
          {children(close)}
        </Dialog>
      )}
    </>
  )
}

interface FormProps {
  readonly verb: string
  /** Gives the sentence that says it is done. It is absent while there is nothing to do. */
  readonly perform: false | undefined | ((fields: FormData) => Promise<string>)
  readonly close: () => void
  readonly children: ComponentChildren
}

/** A refusal is shown in the form, which keeps what was typed. */
export function Form({ verb, perform, close, children }: FormProps): VNode {
  const [state, setState] = useState<{ isBusy?: true; error?: unknown }>({})
  async function send(form: HTMLFormElement): Promise<void> {
    if (!perform) return
    setState({ isBusy: true })
    try {
      news.set({ text: await perform(new FormData(form)) })
      close()
    } catch (error) {
      setState({ error })
    }
  }
  return (
    <form
      class="stack"
      onSubmit={(event) => {
        event.preventDefault()
        void send(event.currentTarget)
      }}
    >
      {children}
      {state.error !== undefined && <Notice tone="bad">{messageOf(state.error)}</Notice>}
      <footer>
        <button type="button" class="button" onClick={close}>
          Cancel
        </button>
        <button type="submit" class="button solid" disabled={!perform || state.isBusy}>
          {verb}
        </button>
      </footer>
    </form>
  )
}
