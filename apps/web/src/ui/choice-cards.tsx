import type { LucideIcon } from "lucide-react";
import { type ReactNode, useId } from "react";
import { IconTile } from "./layout.tsx";

export interface Choice {
  readonly value: string;
  readonly title: string;
  readonly description: string;
  readonly icon: LucideIcon;
}

interface ChoiceCardsProps {
  readonly legend: string;
  readonly choices: readonly Choice[];
  /** Two to a row at most, for long descriptions. */
  readonly inPairs?: boolean;
  readonly value: string | undefined;
  readonly onChange: (value: string) => void;
}

export function ChoiceCards({ legend, choices, inPairs, value, onChange }: ChoiceCardsProps): ReactNode {
  const group = useId();
  return (
    <fieldset className="min-w-0">
      <legend className="mb-2 font-medium">{legend}</legend>
      <div
        className={`grid gap-3 ${inPairs ? "@2xl:grid-cols-2" : "grid-cols-[repeat(auto-fit,minmax(min(16rem,100%),1fr))]"}`}
      >
        {choices.map((choice) => (
          <label
            key={choice.value}
            className="panel flex cursor-pointer items-center gap-3 p-3.5 transition-colors hover:border-edge has-checked:border-accent has-checked:bg-accent/5"
          >
            <IconTile icon={choice.icon} />
            <span className="min-w-0 flex-1">
              <span className="block font-medium">{choice.title}</span>{" "}
              <span className="block text-xs text-muted">{choice.description}</span>
            </span>
            <input type="radio" name={group} checked={choice.value === value} onChange={() => onChange(choice.value)} />
          </label>
        ))}
      </div>
    </fieldset>
  );
}
