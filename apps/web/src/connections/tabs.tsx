import { useSearchParams } from "next/navigation";
import type { ReactNode } from "react";
import { Tabs } from "../ui/tabs.tsx";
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

export function ConnectionTabs({ connectionId, tab }: { readonly connectionId: string; readonly tab: Tab }): ReactNode {
  const tabs = Object.entries(TABS).map(([name, label]) => ({
    href: connectionPage(connectionId, name),
    label,
    isCurrent: name === tab,
  }));
  return <Tabs label="Connection" tabs={tabs} />;
}
