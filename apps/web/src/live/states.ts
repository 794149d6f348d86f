import type { ContinuousState, ContinuousStatus } from "@rowtide/control/api-types";
import { formatBytes } from "../format.ts";
import type { Tone } from "../ui/tone.tsx";

export const LIVE_STATES: Readonly<Record<ContinuousState, { label: string; tone: Tone }>> = {
  waiting: { label: "No worker", tone: "warn" },
  starting: { label: "Starting", tone: "active" },
  copying: { label: "Copying", tone: "active" },
  catching_up: { label: "Catching up", tone: "active" },
  streaming: { label: "Streaming", tone: "good" },
  retrying: { label: "Reconnecting", tone: "warn" },
  paused: { label: "Paused", tone: "neutral" },
};

export function isRunning({ state }: ContinuousStatus): boolean {
  return state !== "waiting" && state !== "retrying" && state !== "paused";
}

export function backlogOf({ lag }: ContinuousStatus): string {
  return typeof lag?.bytes === "number" ? `${formatBytes(lag.bytes)} of the source's log` : "Size not known";
}
