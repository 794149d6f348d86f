import type { PropsWithChildren, ReactNode } from "react";

/** Its children are a `thead` and a `tbody`. It scrolls both ways under its heading, also by keyboard. */
export function DataTable({ label, children }: PropsWithChildren<{ readonly label: string }>): ReactNode {
  return (
    // biome-ignore lint/a11y/noNoninteractiveTabindex: the keyboard can scroll only what it can focus.
    <section aria-label={label} tabIndex={0} className="relative max-h-128 overflow-auto -outline-offset-2">
      <table className="data-table">{children}</table>
    </section>
  );
}
