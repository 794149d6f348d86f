import { CircleCheck, CircleX, Info, type LucideIcon, TriangleAlert } from "lucide-react";
import type { PropsWithChildren, ReactNode } from "react";

export type Tone = "neutral" | "active" | "good" | "warn" | "bad";

export const TONES: Readonly<Record<Tone, { text: string; wash: string; icon: LucideIcon }>> = {
  neutral: { text: "text-muted", wash: "border-line bg-sunken", icon: Info },
  active: { text: "text-accent", wash: "border-accent/25 bg-accent/8", icon: Info },
  good: { text: "text-good", wash: "border-good/25 bg-good-wash", icon: CircleCheck },
  warn: { text: "text-warn", wash: "border-warn/25 bg-warn-wash", icon: TriangleAlert },
  bad: { text: "text-bad", wash: "border-bad/25 bg-bad-wash", icon: CircleX },
};

export function Badge({ tone, children }: PropsWithChildren<{ readonly tone: Tone }>): ReactNode {
  const { text, wash } = TONES[tone];
  return (
    <span
      className={`inline-flex w-fit shrink-0 items-center gap-1.5 rounded-full border px-2 py-px text-xs font-medium whitespace-nowrap ${text} ${wash}`}
    >
      <span className={`size-1.5 rounded-full bg-current ${tone === "active" ? "motion-safe:animate-pulse" : ""}`} />
      {children}
    </span>
  );
}
