import type { ReactNode } from "react";
import { fullName, type Named, streamKey } from "../streams/selection.ts";
import { Select } from "../ui/form.tsx";

interface StreamSelectProps {
  readonly streams: readonly Named[];
  readonly value: Named | undefined;
  /** The label for choosing none, where that is offered. */
  readonly none?: string;
  readonly onChange: (stream: Named | undefined) => void;
}

export function StreamSelect({ streams, value, none, onChange }: StreamSelectProps): ReactNode {
  return (
    <div className="w-56 max-w-full">
      <Select
        aria-label="Stream"
        value={value ? streamKey(value) : ""}
        onChange={(key) => onChange(streams.find((stream) => streamKey(stream) === key))}
      >
        {none && <option value="">{none}</option>}
        {streams.map((stream) => (
          <option key={streamKey(stream)} value={streamKey(stream)}>
            {fullName(stream)}
          </option>
        ))}
      </Select>
    </div>
  );
}
