import Link from "next/link";
import { useSearchParams } from "next/navigation";
import { type ReactNode, useEffect, useRef } from "react";
import { connectionPage } from "./addresses.ts";

const TABS = {
  overview: "Overview",
  timeline: "Timeline",
  logs: "Logs",
  tail: "Live tail",
  preview: "Preview",
  verification: "Verification",
  streams: "Streams",
  settings: "Settings",
};

export type Tab = keyof typeof TABS;

export function useTab(): Tab {
  const asked = useSearchParams().get("tab");
  return (Object.keys(TABS) as Tab[]).find((name) => name === asked) ?? "overview";
}

export function Tabs({ connectionId, tab }: { readonly connectionId: string; readonly tab: Tab }): ReactNode {
  const bar = useRef<HTMLElement>(null);
  const current = useRef<HTMLAnchorElement>(null);
  useEffect(() => {
    // A narrow screen shows only some of the tabs, and the current one should be among them.
    if (tab && current.current) bar.current?.scrollTo({ left: current.current.offsetLeft - 96 });
  }, [tab]);
  return (
    <nav
      ref={bar}
      aria-label="Connection"
      className="relative flex gap-5 overflow-x-auto shadow-[inset_0_-1px_var(--color-line)] [scrollbar-width:none] @3xl:gap-6"
    >
      {Object.entries(TABS).map(([name, label]) => (
        <Link
          key={name}
          ref={name === tab ? current : undefined}
          href={connectionPage(connectionId, name)}
          scroll={false}
          aria-current={name === tab ? "page" : undefined}
          className="shrink-0 border-b-2 border-transparent pt-1 pb-2.5 font-medium text-muted -outline-offset-2 hover:text-ink aria-[current]:border-accent aria-[current]:text-ink"
        >
          {label}
        </Link>
      ))}
    </nav>
  );
}
