import type { ReactNode } from "react";

interface ChecksProps<Option> {
  readonly options: readonly Option[];
  /** In the order in which they were ticked. */
  readonly chosen: readonly Option[];
  readonly onChange: (chosen: Option[]) => void;
}

export function Checks<Option>({ options, chosen, onChange }: ChecksProps<Option>): ReactNode {
  return (
    <div className="flex max-h-32 flex-wrap gap-x-5 gap-y-1.5 overflow-y-auto">
      {options.map((option) => (
        <label key={String(option)} className="flex min-w-0 items-center gap-2 wrap-anywhere">
          <input
            type="checkbox"
            checked={chosen.includes(option)}
            onChange={({ target }) =>
              onChange(target.checked ? [...chosen, option] : chosen.filter((other) => other !== option))
            }
          />
          {String(option)}
        </label>
      ))}
    </div>
  );
}
