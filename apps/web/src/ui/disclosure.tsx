import { ChevronDown } from "lucide-react";
import type { ComponentProps, PropsWithChildren, ReactNode } from "react";

/** A panel that opens to say more than its summary. */
export function Disclosure({
  summary,
  more,
  children,
}: PropsWithChildren<{ readonly summary: ReactNode; readonly more: string }>): ReactNode {
  return (
    <details className="panel">
      <summary className="rounded-xl px-4 py-3">
        {summary} <span className="link">{more}</span>
      </summary>
      <div className="space-y-2 px-4 pb-4">{children}</div>
    </details>
  );
}

/** Opens something that lies elsewhere in its row. */
export function Expander({ children, ...button }: Omit<ComponentProps<"button">, "className">): ReactNode {
  return (
    <button
      type="button"
      className="group flex h-9 shrink-0 items-center gap-1 rounded-lg text-muted enabled:hover:text-ink disabled:opacity-50"
      {...button}
    >
      {children}
      <ChevronDown className="group-aria-expanded:rotate-180" />
    </button>
  );
}
