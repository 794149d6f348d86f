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
  /** Titles alone, for a choice that is made and should leave room. */
  readonly isCompact?: boolean;
  readonly value: string | undefined;
  readonly onChange: (value: string) => void;
}

export function ChoiceCards({ legend, choices, inPairs, isCompact, value, onChange }: ChoiceCardsProps): ReactNode {
  const group = useId();
  const columns = inPairs ? "@2xl:grid-cols-2" : "grid-cols-[repeat(auto-fit,minmax(min(16rem,100%),1fr))]";
  return (
    <fieldset className="min-w-0">
      <legend className="mb-2 font-medium">{legend}</legend>
      <div className={isCompact ? "flex flex-wrap gap-2 *:gap-2 *:px-3 *:py-1.5" : `grid gap-3 ${columns}`}>
        {choices.map((choice) => (
          <label
            key={choice.value}
            className="panel flex cursor-pointer items-center gap-3 p-3.5 transition-colors hover:border-edge has-checked:border-accent has-checked:bg-accent/5"
          >
            {isCompact ? <choice.icon className="size-4" /> : <IconTile icon={choice.icon} />}
            <span className="min-w-0 flex-1">
              <span className="block font-medium">{choice.title}</span>{" "}
              {!isCompact && <span className="block text-xs text-muted">{choice.description}</span>}
            </span>
            <input type="radio" name={group} checked={choice.value === value} onChange={() => onChange(choice.value)} />
          </label>
        ))}
      </div>
    </fieldset>
  );
}
