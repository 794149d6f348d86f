import type { ReactNode } from "react";
import { formatNumber } from "../format.ts";

interface SegmentedProps<Value> {
  readonly label: string;
  readonly options: readonly { readonly value: Value; readonly label: string; readonly count?: number }[];
  readonly value: Value;
  readonly onChange: (value: Value) => void;
}

/** One of a few filters or ranges, all in sight. */
export function Segmented<Value>({ label, options, value, onChange }: SegmentedProps<Value>): ReactNode {
  return (
    <fieldset aria-label={label} className="flex w-fit min-w-0 flex-wrap gap-0.5 rounded-lg bg-sunken p-0.5">
      {options.map((option) => (
        <button
          key={option.label}
          type="button"
          aria-pressed={option.value === value}
          className="h-7 rounded-md px-2.5 text-xs font-medium whitespace-nowrap text-muted outline-offset-0 hover:text-ink aria-pressed:bg-raised aria-pressed:text-ink aria-pressed:shadow-panel"
          onClick={() => onChange(option.value)}
        >
          {option.label}
          {option.count !== undefined && (
            <>
              {" "}
              <span className="ml-0.5 font-normal text-muted tabular-nums">{formatNumber(option.count)}</span>
            </>
          )}
        </button>
      ))}
    </fieldset>
  );
}
