import type { View } from "@rowtide/control/api-types";
import type { ReactNode } from "react";
import { formatLag } from "../format.ts";
import { LIVE_STATES } from "../live/states.ts";
import { Badge, type Tone } from "../ui/tone.tsx";
import type { ViewProps } from "./addresses.ts";

/** A view is only as live as the feeds that bring it its sources' changes. */
export function stateOf({ state, feeds, inputs }: View): { label: string; tone: Tone } {
  if (state === "paused") return { label: "Paused", tone: "bad" };
  if (inputs.some((input) => input.state === "stopped")) return { label: "Input stopped", tone: "bad" };
  const halted = feeds.map((feed) => LIVE_STATES[feed.state]).find(({ tone }) => tone === "warn" || tone === "neutral");
  if (halted) return halted;
  if (state === "live") return { label: "Live", tone: "good" };
  return { label: inputs.every((input) => input.state === "ready") ? "Building" : "Copying inputs", tone: "active" };
}

export function lagOf({ lag }: View): string | undefined {
  return lag ? formatLag(lag.seconds) : undefined;
}

export function ViewBadge({ view }: ViewProps): ReactNode {
  const { label, tone } = stateOf(view);
  return <Badge tone={tone}>{label}</Badge>;
}
