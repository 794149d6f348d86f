import { Check } from "lucide-react";
import type { ReactNode } from "react";

const STEPS = ["Source", "Destination", "Streams", "Settings"] as const;
export type Step = (typeof STEPS)[number];

export function Steps({
  current,
  onChange,
}: {
  readonly current: Step;
  readonly onChange: (step: Step) => void;
}): ReactNode {
  const reached = STEPS.indexOf(current);
  return (
    <ol aria-label="Steps" className="flex items-center gap-3 py-1">
      {STEPS.map((step, index) => (
        <li
          key={step}
          className="flex items-center gap-3 not-last:grow not-last:after:h-px not-last:after:grow not-last:after:bg-line"
        >
          <button
            type="button"
            disabled={index > reached}
            aria-current={step === current ? "step" : undefined}
            className="group flex items-center gap-2 rounded-full font-medium disabled:text-muted"
            onClick={() => onChange(step)}
          >
            <span
              aria-hidden
              className="grid size-6 place-items-center rounded-full border border-accent text-xs text-accent group-disabled:border-edge group-disabled:text-muted group-aria-[current]:bg-accent group-aria-[current]:text-on-accent"
            >
              {index < reached ? <Check className="size-3.5" /> : index + 1}
            </span>
            <span className={step === current ? "" : "max-sm:sr-only"}>{step}</span>
          </button>
        </li>
      ))}
    </ol>
  );
}
