import type { Incident } from "@rowtide/control/api-types";
import { formatSpan } from "../format.ts";
import type { Tone } from "../ui/tone.tsx";

/** One that ended as it began, as a schema change does, was only noted. */
export function standingOf({ level, openedAt, resolvedAt }: Incident): { label: string; tone: Tone; lasted?: string } {
  if (!resolvedAt) return { label: "Open", tone: level === "critical" ? "bad" : "warn" };
  const seconds = (Date.parse(resolvedAt) - Date.parse(openedAt)) / 1000;
  return seconds > 0
    ? { label: "Resolved", tone: "neutral", lasted: formatSpan(seconds, "narrow") }
    : { label: "Noted", tone: "neutral" };
}
