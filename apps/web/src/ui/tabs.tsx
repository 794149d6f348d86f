import { type ReactNode, useEffect, useRef } from "react";
import { Link } from "./link.tsx";

interface TabsProps {
  readonly label: string;
  readonly tabs: readonly { readonly href: string; readonly label: string; readonly isCurrent: boolean }[];
}

/** The parts of one page, each with an address of its own. They scroll sideways where they do not fit. */
export function Tabs({ label, tabs }: TabsProps): ReactNode {
  const bar = useRef<HTMLElement>(null);
  const currentIndex = tabs.findIndex(({ isCurrent }) => isCurrent);
  useEffect(() => {
    const nav = bar.current!;
    const tab = nav.children[currentIndex] as HTMLElement | undefined;
    // Unlike scrollIntoView, this never moves the page.
    if (tab) nav.scrollLeft = tab.offsetLeft - (nav.clientWidth - tab.offsetWidth) / 2;
  }, [currentIndex]);
  return (
    <nav
      ref={bar}
      aria-label={label}
      className="relative flex gap-1 overflow-x-auto shadow-[inset_0_-1px_var(--color-line)]"
    >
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
