import type { ViewShape } from "@rowtide/control/api-types";
import type { ReactNode } from "react";
import { Checks } from "../ui/checks.tsx";
import { Checkbox } from "../ui/form.tsx";
import { Prose } from "../ui/notice.tsx";

interface KeyFieldsProps {
  /** What the SQL yields, with the key that follows from it. */
  readonly shape: ViewShape | undefined;
  /** Undefined while the inferred key is used. */
  readonly chosen: readonly string[] | undefined;
  readonly onChange: (chosen: readonly string[] | undefined) => void;
}

function describeInferred(shape: ViewShape | undefined): string {
  if (!shape) return "The key is inferred once the SQL is valid.";
  if (shape.primaryKey.length > 0) return `Inferred: ${shape.primaryKey.map((name) => `\`${name}\``).join(", ")}`;
  return "No key follows from this SQL. Select the inputs' keys too, or choose columns that are unique together.";
}

export function KeyFields({ shape, chosen, onChange }: KeyFieldsProps): ReactNode {
  const columns = new Set([...(shape?.columns.map(({ name }) => name) ?? []), ...(chosen ?? [])]);
  return (
    <>
      <p role="status" className={shape?.primaryKey.length === 0 && !chosen ? "text-warn" : "text-muted"}>
        <Prose text={describeInferred(shape)} />
      </p>
      <Checkbox
        label="Choose the key myself"
        description="If two rows ever share it, the view pauses and names the value."
        checked={Boolean(chosen)}
        disabled={!shape && !chosen}
        onChange={(isOn) => onChange(isOn ? shape?.primaryKey : undefined)}
      />
      {chosen && (
        <fieldset aria-label="Key columns" className="ml-6 min-w-0">
          <Checks options={[...columns]} chosen={chosen} onChange={onChange} />
        </fieldset>
      )}
    </>
  );
}
