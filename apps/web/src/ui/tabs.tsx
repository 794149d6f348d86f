import type { ReactNode } from "react";
import { Link } from "./link.tsx";

interface TabsProps {
  readonly label: string;
  readonly tabs: readonly { readonly href: string; readonly label: string; readonly isCurrent: boolean }[];
}

/** The parts of one page, each with an address of its own. They scroll sideways where they do not fit. */
export function Tabs({ label, tabs }: TabsProps): ReactNode {
  return (
    <nav aria-label={label} className="flex gap-1 overflow-x-auto shadow-[inset_0_-1px_var(--color-line)]">
      {tabs.map((tab) => (
        <Link
          key={tab.href}
          href={tab.href}
          scroll={false}
          aria-current={tab.isCurrent ? "page" : undefined}
          className="group shrink-0 border-b-2 border-transparent pb-1.5 font-medium text-muted -outline-offset-2 aria-[current]:border-accent aria-[current]:text-ink"
        >
          <span className="block rounded-md px-2.5 py-1.5 transition-colors group-hover:bg-sunken group-hover:text-ink">
            {tab.label}
          </span>
        </Link>
      ))}
    </nav>
  );
}
